package db

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Authored is one statement that the manifest's author wrote, with :named parameters. It is safe for
// concurrent use.
type Authored struct {
	verb   string
	pieces []string // the text before, between and after the parameters
	params []string
}

// authoredVerbs begin the statements that read or change rows. Any other could end the transaction, or
// change a session that the next caller gets.
var authoredVerbs = []string{"SELECT", "WITH", "VALUES", "TABLE", "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "CALL"}

var nullTest = lazy.Regexp(`^(?i)[\s)]*IS\s+(?:NOT\s+)?NULL\b`)

// ParseAuthored reads a statement as engine, a dialect's Name, would. It needs no database. Its error
// completes a sentence that starts with "The statement".
func ParseAuthored(engine, text string) (*Authored, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("holds the character NUL")
	}
	a, l := &Authored{}, &lexer{engine: engine, text: text}
	from, to, ended, previous, cast := 0, 0, false, "", ""
	for l.at < len(text) {
		start := l.at
		kind, err := l.next()
		if err != nil {
			return nil, err
		}
		token := strings.ToUpper(text[start:l.at])
		switch {
		case kind == blankToken:
			continue
		case token == ";":
			ended = true
			continue
		case ended:
			return nil, errors.New("is more than one statement; give each its own string")
		case a.verb == "" && token != "(":
			if a.verb = token; !slices.Contains(authoredVerbs, token) {
				return nil, fmt.Errorf("starts with %s, but only one that reads or changes rows may run: %s",
					names.Quote(text[start:l.at]), strings.Join(authoredVerbs, ", "))
			}
		case engine == "mysql" && previous == "INTO" && (token == "OUTFILE" || token == "DUMPFILE"):
			return nil, errors.New("writes a file, which no transaction can refuse or take back")
		case kind == paramToken:
			piece := cast + text[from:start]
			if inWord(text[start-1]) || text[start-1] == '$' {
				piece += " " // LIMIT$1 would be one name
			}
			a.pieces, a.params = append(a.pieces, piece), append(a.params, text[start+1:l.at])
			if from, cast = l.at, ""; engine == "postgres" && nullTest().MatchString(text[l.at:]) {
				cast = "::text" // nothing else gives it a type
			}
		}
		to, previous = l.at, token
	}
	if a.verb == "" {
		return nil, errors.New("is empty")
	}
	a.pieces = append(a.pieces, cast+text[from:to])
	return a, nil
}

// Names returns the statement's parameters, each once, without their colons.
func (a *Authored) Names() []string {
	var list []string
	for _, name := range a.params {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// Verb returns the statement's first keyword, in upper case. On MySQL, what a CALL runs may commit.
func (a *Authored) Verb() string { return a.verb }

func (a *Authored) bind(d Dialect, args map[string]value.Value) (*SQL, error) {
	s := NewSQL(d, a.pieces[0])
	for i, name := range a.params {
		v, ok := args[name]
		if !ok {
			return nil, &Fault{Kind: BadStatement, cause: fmt.Errorf("the parameter :%s has no value", name)}
		}
		s.Bind(v).Add(a.pieces[i+1])
	}
	return s, nil
}
