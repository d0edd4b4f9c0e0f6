package identity

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// The most that one query may return. A part of an answer is never used, since it could lack the group
// that denies a tool.
const (
	maxRows   = 10_000
	maxLogins = 100_000
	maxBytes  = 32 << 20
)

// Error is a fault of one key of the manifest's identity. It may quote SQL, so it is not for an agent.
type Error struct {
	Key string
	Err error
}

func (e *Error) Error() string { return "identity." + e.Key + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// query is one key of the manifest's identity.
type query struct {
	key, text string
	params    []string
	// required and optional name its columns. With neither, the first is read, whatever its name.
	required, optional []string
	most               int
	statement          *db.Authored // nil if the key is absent
}

type arguments = map[string]value.Value

func (q *query) fail(format string, args ...any) error {
	return &Error{Key: q.key, Err: fmt.Errorf(format, args...)}
}

func (q *query) parse(engine string) error {
	if q.text == "" {
		return nil
	}
	statement, err := db.ParseAuthored(engine, q.text)
	if err != nil {
		return q.fail("the query %w", err)
	}
	for _, name := range statement.Names() {
		if len(q.params) == 0 {
			return q.fail("the query uses :%s, but takes no parameters", name)
		} else if !slices.Contains(q.params, name) {
			return q.fail("the query uses :%s, but takes only :%s", name, strings.Join(q.params, " and :"))
		}
	}
	if q.key == "user" && len(statement.Names()) == 0 {
		return q.fail("the query does not use :login, so every login would be the same user")
	}
	q.statement = statement
	return nil
}

// table is a query's answer.
type table struct {
	columns []string // in lower case
	rows    [][]value.Value
}

// answers gives the outcome of a query that is not absent.
type answers func(q *query, args arguments) (*db.Outcome, error)

// answersOf runs each query as it is asked for.
func answersOf(ctx context.Context, c *db.Conn) answers {
	return func(q *query, args arguments) (*db.Outcome, error) {
		return c.RunAuthored(ctx, q.statement, args, q.bounds())
	}
}

func (q *query) bounds() db.Bounds { return db.Bounds{Rows: q.most, Bytes: maxBytes} }

// run returns no rows if the key is absent.
func (q *query) run(from answers, args arguments) (*table, error) {
	if q.statement == nil {
		return &table{}, nil
	}
	out, err := from(q, args)
	switch {
	case db.Is(err, db.WriteRefused):
		return nil, q.fail("the query may only read: %w", err)
	case db.Is(err, db.Timeout):
		return nil, q.fail("the query ran out of time: %w", err)
	case err != nil:
		return nil, q.fail("the query failed: %w", err)
	case out.More && len(out.Rows) < q.most:
		return nil, q.fail("the query returned more than %d MiB", maxBytes>>20)
	case out.More && q.most == 1:
		return nil, q.fail("the query returned more than one row")
	case out.More:
		return nil, q.fail("the query returned more than %d rows", q.most)
	case len(out.Columns) == 0:
		return nil, q.fail("the query returns no columns")
	}
	t := &table{rows: out.Rows}
	for _, column := range out.Columns {
		name := strings.ToLower(column.Name)
		if t.has(name) && q.reads(name) {
			return nil, q.fail("the query returns two columns named %s", names.Quote(name))
		}
		t.columns = append(t.columns, name)
	}
	for _, name := range q.required {
		if !t.has(name) {
			return nil, q.fail("the query returns no column %s; name one with AS %s", names.Quote(name), name)
		}
	}
	return t, nil
}

func (q *query) reads(column string) bool {
	return slices.Contains(q.required, column) || slices.Contains(q.optional, column)
}

func (t *table) has(column string) bool { return slices.Contains(t.columns, column) }

// cell returns NULL for a column that the table lacks.
func (t *table) cell(row []value.Value, column string) value.Value {
	if at := slices.Index(t.columns, column); at >= 0 {
		return row[at]
	}
	return value.Value{}
}

// list returns the first column in order, without repeats, NULLs or empty texts.
func (t *table) list(spell func(value.Value) string) []string {
	var list []string
	seen := map[string]bool{"": true}
	for _, row := range t.rows {
		if text := spell(row[0]); !seen[text] {
			seen[text], list = true, append(list, text)
		}
	}
	return list
}

// formatID returns an id as a manifest would write it.
func formatID(v value.Value) string {
	if v.Class() == value.ClassBytes {
		return base64.StdEncoding.EncodeToString([]byte(v.String()))
	}
	return v.String()
}

// asError gives key to an error that has none.
func asError(key string, err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Key: key, Err: err}
}
