package db

import (
	"cmp"
	"context"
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
	writes bool // as far as its verb tells
	syntax *Syntax
	verb   string
	pieces []string // the text before, between and after the parameters
	params []string
}

// authoredVerbs begin the statements that read or change rows. Any other could end the transaction, or
// change a session that the next caller gets.
var (
	writingVerbs  = []string{"INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "CALL"}
	authoredVerbs = append([]string{"SELECT", "WITH", "VALUES", "TABLE"}, writingVerbs...)
)

var nullTest = lazy.Regexp(`^(?i)[\s)]*IS\s+(?:NOT\s+)?NULL\b`)

// ParseAuthored reads a statement as the engine of that name would. It needs no database. Its error
// completes a sentence that starts with "The statement".
func ParseAuthored(engine, text string) (*Authored, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("holds the character NUL")
	}
	if len(engines) == 0 {
		return nil, errNoEngines
	}
	syntax := cmp.Or(engines[engine].Syntax, &commonSyntax)
	a, l := &Authored{syntax: syntax}, &lexer{Syntax: syntax, text: text}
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
			a.verb = token
			if !slices.Contains(authoredVerbs, token) {
				return nil, fmt.Errorf("starts with %s, but only one that reads or changes rows may run: %s",
					names.Quote(text[start:l.at]), strings.Join(authoredVerbs, ", "))
			}
		case syntax.IntoFile && previous == "INTO" && (token == "OUTFILE" || token == "DUMPFILE"):
			return nil, errors.New("writes a file, which no transaction can refuse or take back")
		case kind == paramToken:
			piece := cast + text[from:start]
			if inWord(text[start-1]) || text[start-1] == '$' {
				piece += " " // LIMIT$1 would be one name
			}
			a.pieces, a.params = append(a.pieces, piece), append(a.params, text[start+1:l.at])
			from, cast = l.at, ""
			if nullTest().MatchString(text[l.at:]) {
				cast = syntax.NullTestCast
			}
		}
		a.writes = a.writes || slices.Contains(writingVerbs, token) && (previous == "" || a.verb == "WITH" && previous == ")" && (token == "UPDATE" || token == "DELETE"))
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

// MayCommit reports whether what the statement runs can commit the open transaction.
func (a *Authored) MayCommit() bool { return a.syntax.CallMayCommit && a.verb == "CALL" }

// Bind returns the statement with a value for each of its Names.
func (a *Authored) Bind(d Dialect, args map[string]value.Value) (*SQL, error) {
	s := NewSQL(d, a.pieces[0])
	s.AsApplication = a.writes
	for i, name := range a.params {
		v, ok := args[name]
		if !ok {
			return nil, &Fault{Kind: BadStatement, Cause: fmt.Errorf("the parameter :%s has no value", name)}
		}
		s.Bind(v).Add(a.pieces[i+1])
	}
	return s, nil
}

// Outcome is what an authored statement gave.
type Outcome struct {
	// Columns is empty if the statement is of a kind that returns no rows.
	Columns []ResultColumn
	Rows    [][]value.Value
	// More is set if rows were left out to keep within the Bounds.
	More bool
	// Affected counts the rows that a statement with no Columns wrote.
	Affected int64
}

// ResultColumn is a column of an Outcome.
type ResultColumn struct {
	Name string
	// Type is set if Known. An expression may have none.
	Type  value.Type
	Known bool
}

// TypeOf returns the type by which to encode one of the column's cells.
func (c ResultColumn) TypeOf(cell value.Value) value.Type {
	switch {
	case c.Known:
		return c.Type
	case cell.Class() == value.ClassInt:
		return value.Type{Kind: value.Integer}
	case cell.Class() == value.ClassReal:
		return value.Type{Kind: value.Float}
	case cell.Class() == value.ClassBytes:
		return value.Type{Kind: value.Blob}
	}
	return value.Type{}
}

// Bounds are the most rows that an Outcome keeps, and about the most memory that they take.
type Bounds struct{ Rows, Bytes int }

// RunAuthored runs a statement with a value for each of its Names; NULL is the zero Value.
//
// A fault of the statement itself, such as its syntax or a missing table, is a BadStatement, which another
// attempt would only repeat. SchemaChanged means that a new connection will do.
func (c *Conn) RunAuthored(ctx context.Context, a *Authored, args map[string]value.Value, most Bounds) (*Outcome, error) {
	s, err := a.Bind(c, args)
	if err != nil {
		return nil, err
	}
	out, keep := newOutcome(most)
	if a.MayCommit() {
		c.discard = true // such a procedure may leave anything in its session
	}
	err = c.conn.QueryAuthored(ctx, s, out, keep)
	if err == nil {
		return out, nil
	}
	fault := c.fault(ctx, err)
	if fault.Kind == Unknown || fault.Kind == SchemaChanged && !fault.StalePlan {
		c.discard = c.discard || fault.Kind == SchemaChanged // its parameters may have been typed for an older schema
		fault.Kind = BadStatement
	}
	return nil, c.check(ctx, fault)
}

// QueueAuthored is RunAuthored for a connection that Pipelines. The outcome is whole once the transaction has ended.
func (c *Conn) QueueAuthored(a *Authored, args map[string]value.Value, most Bounds) (*Outcome, error) {
	s, err := a.Bind(c, args)
	if err != nil {
		return nil, err
	}
	out, keep := newOutcome(most)
	c.discard = c.discard || a.MayCommit()
	c.pipeline.QueueAuthored(s, out, keep)
	return out, nil
}

// newOutcome returns an outcome, and what adds a row to it within some bounds.
func newOutcome(most Bounds) (*Outcome, func([]value.Value) bool) {
	out := &Outcome{}
	return out, func(row []value.Value) bool {
		for _, cell := range row {
			most.Bytes -= cell.Size()
		}
		out.More = len(out.Rows) >= most.Rows || most.Bytes < 0
		if !out.More {
			out.Rows = append(out.Rows, slices.Clone(row))
		}
		return !out.More
	}
}

// NewResultColumn returns a column whose type is spelled as in a manifest, or is "".
func NewResultColumn(name, declared string) ResultColumn {
	t, known := value.ParseType(declared)
	return ResultColumn{Name: name, Type: t, Known: known && declared != ""}
}
