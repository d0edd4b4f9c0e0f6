// Package stamps finds the columns that a trigger stamps. It knows only the plainest forms, on purpose: undo
// overlooks a difference in such a column, so a wrong yes could lose an edit, and a wrong no only refuses.
package stamps

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
)

// The patterns match what plainSQL returns.
const presentTime = `(?:(?:current_timestamp|current_date|localtimestamp|utc_timestamp)(?: \( (?:\d )?\))?` +
	`|(?:now|sysdate|clock_timestamp|statement_timestamp|transaction_timestamp|unixepoch|unix_timestamp) \( (?:\d )?\)` +
	`|(?:datetime \(|date \(|unixepoch \(|strftime \( '[^']*' ,) 'now' (?:, '(?:localtime|utc|subsec)' )*\))`

var (
	isPresentTime = lazy.Regexp(`^(?:\( |timezone \( '[^']*' (?::: text )?, )?` + presentTime + `(?: at time zone '[^']*')?(?: \))?$`)
	assignment    = lazy.Regexp(`^(?:new \. )?(\S+) (?:: )?= (.*)$`)
	sqliteTrigger = lazy.Regexp(`^create trigger (?:if not exists )?\S+ after update on \S+ (?:for each row )?(begin .*)$`)
	sqliteUpdate  = lazy.Regexp(`^update (\S+) set (.*) where (.*)$`)
	sameRow       = lazy.Regexp(`^(?:\S+ \. )?(\S+) = (?:new|old) \. (\S+)$`)
	plainName     = lazy.Regexp("^[\"`\\[](\\w+)[\"`\\]]$")
)

// plainSQL returns source in lower case, with one space between tokens, and no comments or needless
// quotes. It returns "" if it cannot be sure where they end.
func plainSQL(syntax *db.Syntax, source string) string {
	var tokens []string
	for _, token := range syntax.Tokens(source) {
		token = plainName().ReplaceAllString(strings.ToLower(token), "$1")
		tokens = append(tokens, strings.Join(strings.Fields(token), "_")) // so that no text reads as several tokens
	}
	return strings.Join(tokens, " ")
}

// Mark marks the columns of t that the source of an unconditional row trigger on UPDATE sets to the
// present time. It reads no further than the first statement that is not a plain assignment. On SQLite the
// source is the whole CREATE TRIGGER; elsewhere it is the body of a BEFORE trigger.
func Mark(t *catalog.Table, engine db.Engine, source string) {
	body := plainSQL(engine.Syntax, source)
	if engine.Name == "sqlite" {
		match := sqliteTrigger().FindStringSubmatch(body)
		if match == nil {
			return
		}
		body = match[1]
	}
	tokens := strings.Fields(body)
	for statement := range strings.SplitSeq(strings.TrimPrefix(body, "begin "), " ; ") {
		list, ok := assignedBy(t, engine.Name, statement)
		if !ok {
			return
		}
		for _, item := range splitList(list) {
			match := assignment().FindStringSubmatch(item)
			if match == nil || !isPresentTime().MatchString(match[2]) || engine.Name != "sqlite" && !strings.HasPrefix(item, "new . ") {
				continue
			}
			// Named a second time, it may be given something else.
			if column := t.Column(match[1]); column != nil && !hasTwin(t, column) && !slices.Contains(tokens[slices.Index(tokens, match[1])+1:], match[1]) {
				column.Maintained = true
			}
		}
	}
}

// hasTwin reports whether another column's name differs only in letter case.
func hasTwin(t *catalog.Table, column *catalog.Column) bool {
	return slices.ContainsFunc(t.Columns, func(other *catalog.Column) bool { return other != column && strings.EqualFold(other.Name, column.Name) })
}

// assignedBy returns the assignments of a statement that does nothing but assign to the trigger's row.
func assignedBy(t *catalog.Table, engine, statement string) (list string, ok bool) {
	switch engine {
	case "postgres":
		return statement, strings.HasPrefix(statement, "new . ")
	case "mysql":
		return strings.CutPrefix(statement, "set ")
	}
	match := sqliteUpdate().FindStringSubmatch(statement)
	if match == nil || !strings.EqualFold(match[1], t.Name) {
		return "", false
	}
	for test := range strings.SplitSeq(match[3], " and ") {
		sides := sameRow().FindStringSubmatch(test)
		if sides == nil || sides[1] != sides[2] || sides[1] != "rowid" && !slices.Contains(t.Key, t.Column(sides[1])) {
			return "", false
		}
	}
	return match[2], true
}

// splitList splits at the commas outside parentheses.
func splitList(list string) (items []string) {
	tokens, from, depth := strings.Fields(list), 0, 0
	for i, token := range tokens {
		switch {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case token == "," && depth == 0:
			items, from = append(items, strings.Join(tokens[from:i], " ")), i+1
		}
	}
	return append(items, strings.Join(tokens[from:], " "))
}
