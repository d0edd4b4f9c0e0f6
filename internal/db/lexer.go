package db

import (
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// Syntax is as much of an engine's grammar as it takes to find the parameters of an Authored statement, and its end.
type Syntax struct {
	// Quotes each open and close a string or a name, in which a doubled one stands for itself.
	Quotes string
	// ParameterMarks start the engine's own parameters, which are refused. A colon counts before a digit.
	ParameterMarks string
	// NullTestCast follows a parameter before IS NULL, where nothing else would give it a type.
	NullTestCast string

	BracketNames     bool // [name]
	DollarQuotes     bool // $tag$text$tag$
	EscapeStrings    bool // E'text', with backslash escapes
	BackslashEscapes bool // in any string, or not, by a setting of the server

	HashComments       bool // # to the end of the line
	SpaceAfterDashes   bool // -- starts a comment only before a space
	ReturnEndsComment  bool // a carriage return does, as a line feed does
	NestedComments     bool
	ExecutableComments bool // /*! */, which are refused

	UserVariables bool // @name, which is refused
	IntoFile      bool // INTO OUTFILE, which is refused
	CallMayCommit bool // a procedure can end the transaction
}

// commonSyntax stands in for an engine that is not known.
var commonSyntax = Syntax{Quotes: "'\"`", ParameterMarks: "?$"}

type tokenKind uint8

const (
	otherToken tokenKind = iota
	blankToken           // space or a comment
	paramToken
)

// lexer knows only where an engine's strings, quoted names and comments end.
type lexer struct {
	*Syntax
	text     string
	at       int
	brackets int // open around a subscript
}

var dollarTag = lazy.Regexp(`^\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)

// continuation joins two parts of a string. The second has escapes if the first has.
var continuation = lazy.Regexp(`^'[ \t\f\v]*(?:--[^\n\r]*)?[\n\r](?:[\s\v]|--[^\n\r]*[\n\r])*'`)

func startsWord(c byte) bool { return c == '_' || c >= 0x80 || c|0x20 >= 'a' && c|0x20 <= 'z' }
func inWord(c byte) bool     { return startsWord(c) || c >= '0' && c <= '9' }

// peek returns the byte that is n ahead, or 0 outside the text.
func (l *lexer) peek(n int) byte {
	if at := l.at + n; at >= 0 && at < len(l.text) {
		return l.text[at]
	}
	return 0
}

// next moves past one token.
func (l *lexer) next() (tokenKind, error) {
	c, following, rest := l.peek(0), l.peek(1), l.text[l.at:]
	switch {
	case c <= ' ':
		l.at++
		return blankToken, nil
	case c == '-' && following == '-' && (!l.SpaceAfterDashes || l.peek(2) <= ' ' || l.peek(2) == 0x7f), c == '#' && l.HashComments:
		for l.peek(0) != 0 && l.peek(0) != '\n' && (!l.ReturnEndsComment || l.peek(0) != '\r') {
			l.at++
		}
		return blankToken, nil
	case l.ExecutableComments && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")):
		return 0, errors.New("has a comment that the server would run; write its SQL plainly")
	case c == '/' && following == '*':
		return blankToken, l.comment()
	case strings.IndexByte(l.Quotes, c) >= 0:
		return otherToken, l.quoted(false)
	case l.EscapeStrings && c|0x20 == 'e' && following == '\'':
		l.at++
		return otherToken, l.quoted(true)
	case l.BracketNames && c == '[':
		return otherToken, l.enclosed("[", "]")
	case l.DollarQuotes && c == '$' && dollarTag().MatchString(rest):
		tag := dollarTag().FindString(rest)
		return otherToken, l.enclosed(tag, tag)
	case strings.IndexByte(l.ParameterMarks, c) >= 0 && (c != ':' || following >= '0' && following <= '9'):
		return 0, fmt.Errorf("has a parameter that starts with %c and is not a name after a colon; write :name", c)
	case c == ':' && following == ':', c == '@' && following == '@':
		l.at += 2
	case l.UserVariables && c == '@':
		return 0, errors.New("uses a @variable, which would keep its value for the next caller; write :name for a parameter")
	case c == ':' && startsWord(following) && (l.brackets == 0 || !inWord(l.peek(-1))): // but a[1:n] is a slice
		for l.at++; inWord(l.peek(0)); {
			l.at++
		}
		return paramToken, nil
	case inWord(c):
		for inWord(l.peek(0)) || l.peek(0) == '$' {
			l.at++
		}
	case c == '[':
		l.brackets, l.at = l.brackets+1, l.at+1
	case c == ']':
		l.brackets, l.at = l.brackets-1, l.at+1
	default:
		l.at++
	}
	return otherToken, nil
}

func unclosed(opening string) error { return fmt.Errorf("has a %s that is never closed", opening) }

func (l *lexer) enclosed(opening, closing string) error {
	length := strings.Index(l.text[l.at+len(opening):], closing)
	if length < 0 {
		return unclosed(opening)
	}
	l.at += len(opening) + length + len(closing)
	return nil
}

func (l *lexer) comment() error {
	depth := 1
	for l.at += 2; depth > 0; l.at++ {
		switch c, following := l.peek(0), l.peek(1); {
		case c == 0:
			return unclosed("/*")
		case c == '*' && following == '/':
			depth, l.at = depth-1, l.at+1
		case c == '/' && following == '*' && l.NestedComments:
			depth, l.at = depth+1, l.at+1
		}
	}
	return nil
}

func (l *lexer) quoted(backslashes bool) error {
	mark := l.peek(0)
	bySetting := l.BackslashEscapes && mark != '`'
	for l.at++; ; l.at++ {
		switch c, following := l.peek(0), l.peek(1); {
		case c == 0:
			return unclosed(string(mark))
		case c == '\\' && following == mark && bySetting:
			return fmt.Errorf(`has \%c, which ends the string or not by the server's sql_mode; write %[1]c%[1]c for a quote`, mark)
		case c == '\\' && (backslashes || bySetting), c == mark && following == mark:
			l.at++
		case c == mark:
			if backslashes && continuation().MatchString(l.text[l.at:]) {
				l.at += len(continuation().FindString(l.text[l.at:])) - 1
				continue
			}
			l.at++
			return nil
		}
	}
}
