package db

import (
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

type tokenKind uint8

const (
	otherToken tokenKind = iota
	blankToken           // space or a comment
	paramToken
)

// lexer knows only where an engine's strings, quoted names and comments end.
type lexer struct {
	engine, text string
	at           int
	brackets     int // open around a PostgreSQL subscript
}

var dollarTag = lazy.Regexp(`^\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)

// continuation joins two parts of a PostgreSQL string. The second has escapes if the first has.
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
	mysql, postgres, sqlite := l.engine == "mysql", l.engine == "postgres", l.engine == "sqlite"
	switch {
	case c <= ' ':
		l.at++
		return blankToken, nil
	case c == '-' && following == '-' && (!mysql || l.peek(2) <= ' ' || l.peek(2) == 0x7f), c == '#' && mysql:
		for l.peek(0) != 0 && l.peek(0) != '\n' && (!postgres || l.peek(0) != '\r') {
			l.at++
		}
		return blankToken, nil
	case mysql && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")):
		return 0, errors.New("has a comment that the server would run; write its SQL plainly")
	case c == '/' && following == '*':
		return blankToken, l.comment(postgres)
	case c == '\'', c == '"', c == '`' && !postgres:
		return otherToken, l.quoted(false)
	case postgres && c|0x20 == 'e' && following == '\'':
		l.at++
		return otherToken, l.quoted(true)
	case sqlite && c == '[':
		return otherToken, l.enclosed("[", "]")
	case postgres && c == '$' && dollarTag().MatchString(rest):
		tag := dollarTag().FindString(rest)
		return otherToken, l.enclosed(tag, tag)
	case c == '?' && !postgres, c == '$' && !mysql, sqlite && (c == '@' || c == '#' || c == ':' && inWord(following) && !startsWord(following)):
		return 0, fmt.Errorf("has a parameter that starts with %c and is not a name after a colon; write :name", c)
	case c == ':' && following == ':', c == '@' && following == '@':
		l.at += 2
	case mysql && c == '@':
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

func (l *lexer) comment(nests bool) error {
	depth := 1
	for l.at += 2; depth > 0; l.at++ {
		switch c, following := l.peek(0), l.peek(1); {
		case c == 0:
			return unclosed("/*")
		case c == '*' && following == '/':
			depth, l.at = depth-1, l.at+1
		case c == '/' && following == '*' && nests:
			depth, l.at = depth+1, l.at+1
		}
	}
	return nil
}

func (l *lexer) quoted(backslashes bool) error {
	mark := l.peek(0)
	mysql := l.engine == "mysql" && mark != '`'
	for l.at++; ; l.at++ {
		switch c, following := l.peek(0), l.peek(1); {
		case c == 0:
			return unclosed(string(mark))
		case c == '\\' && following == mark && mysql:
			return fmt.Errorf(`has \%c, which ends the string or not by the server's sql_mode; write %[1]c%[1]c for a quote`, mark)
		case c == '\\' && (backslashes || mysql), c == mark && following == mark:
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
