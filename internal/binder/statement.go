package binder

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

// Database is what an agent's query is bound against.
type Database struct {
	// Names are those of the resources. Open returns a new use of the one at a place among them.
	Names [][]string
	Open  func(place int) (*Resource, error)
	// Features are those that it has.
	Features []expr.Feature
	Now      time.Time
	// IsOdd, unless nil, reports whether a column can hold a text that its type cannot, such as a zero date.
	IsOdd func(*expr.Column, string) bool
}

// Resource is one use of a table, as the caller has it.
type Resource struct {
	Rows   *expr.Range // with only the caller's rows
	Fields []*Field
	// Key holds those that tell its rows apart, or nil if the caller cannot compare them all.
	Key []*Field
}

// Field is a column of a Resource.
type Field struct {
	Name   string
	X      expr.Expr
	Masked bool
	// UnmaskIf, unless nil, is the test for the rows in which its mask is lifted.
	UnmaskIf expr.Expr
	// Used is set once the query names it.
	Used bool
}

// masked is a field's value, which may only go out as it is.
type masked struct {
	field       *Field
	x, unmaskIf expr.Expr
}

func (m masked) Type() value.Type { return m.x.Type() }

// Statement is a bound query. Its Select has no Columns.
type Statement struct {
	Select  *expr.Select
	Outputs []Output
}

// Output is a column of a result.
type Output struct {
	Name string
	X    expr.Expr
	// Type is the one that it goes out as. That of a decimal which no column holds has the least places to show.
	Type value.Type
	// Column is nil unless X has its stored values.
	Column *catalog.Column
	// Masked, unless nil, is the field whose mask it takes, and UnmaskIf is then the field's.
	Masked   *Field
	UnmaskIf expr.Expr
	// Months is set for an interval, whose microseconds X is.
	Months expr.Expr
}

// TooComplex is the refusal for a query past a limit of size.
const TooComplex = "The SQL is too complex. Ask in parts, or name a value that it repeats in a WITH."

// maxTables is the most uses of tables in a query, with each query of a WITH counted wherever it is used.
const maxTables = 200

type statement struct {
	Database
	params []json.RawMessage
	opened int
}

// Query binds an agent's SELECT. An error is a *sqlparse.Error, unless it is Open's.
func Query(sql *sqlparse.Expr, params []json.RawMessage, in Database) (*Statement, error) {
	b := &binder{Env: Env{Now: in.Now}, sql: sql, statement: &statement{Database: in, params: params}}
	q := b.query(sql.Root.GetSelectStmt(), -1)
	if q == nil {
		return nil, b.err
	}
	if q.Distinct { // an order would have to repeat its columns, parameters and all
		q = over(b.derive(q), q)
	}
	if len(q.outputs) == 0 {
		b.fail(-1, "The SELECT has no columns.")
	}
	q.OrderBy = q.order()
	bound := &Statement{Select: q.Select}
	for _, c := range q.outputs {
		bound.Outputs = append(bound.Outputs, b.result(c))
	}
	_, err := b.finish()
	return bound, err
}

func (b *binder) result(c *column) Output {
	out := Output{Name: c.name, X: c.x}
	switch x := c.x.(type) {
	case masked:
		out.X, out.Masked, out.UnmaskIf = x.x, x.field, x.unmaskIf
	case interval:
		out.X, out.Months = expr.Plain{X: x.micros}, expr.Plain{X: x.months}
		return out
	}
	if column := ColumnBehind(out.X); column != nil {
		out.Type, out.Column = column.As, column.Column
		return out
	}
	out.X = expr.Plain{X: b.settle(out.X)}
	out.Type = out.X.Type()
	if s := b.shapeOf(out.X); out.Type.Kind == value.Decimal && s.whole {
		out.Type.Kind = value.Integer
	} else if out.Type.Kind == value.Decimal {
		out.Type.Scale = s.places
	}
	return out
}

// opened counts the uses of resources so far.
func (b *binder) opened() int {
	if b.statement == nil {
		return 0
	}
	return b.statement.opened
}

// openResource finds a resource by one of its names, in any letter case if none matches exactly.
func (b *binder) openResource(name string, at int32) *relation {
	var found []int
	for _, matches := range []func(all []string) bool{
		func(all []string) bool { return all[0] == name },
		func(all []string) bool { return slices.Contains(all, name) },
		func(all []string) bool {
			return slices.ContainsFunc(all, func(other string) bool { return strings.EqualFold(other, name) })
		},
	} {
		for i, all := range b.statement.Names {
			if matches(all) {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	b.statement.opened++
	switch {
	case found == nil:
		var known []string
		for _, all := range b.statement.Names {
			known = append(known, all[0])
		}
		b.fail(at, "There is no table %s.%s", names.Quote(name), cmp.Or(names.Hint(name, known), " Call describe_schema to see the tables."))
	case len(found) > 1:
		b.fail(at, "Two tables are named %s. Write one as describe_schema does, in double quotes.", names.Quote(name))
	case b.statement.opened > maxTables:
		b.tooComplex()
	}
	if b.err != nil {
		return nil
	}
	resource, err := b.statement.Open(found[0])
	if err != nil {
		b.err = err
		return nil
	}
	r := &relation{name: lastPart(name), title: b.statement.Names[found[0]][0], rows: resource.Rows}
	for _, f := range resource.Fields {
		c := &column{name: f.Name, x: f.X, field: f}
		if f.Masked {
			c.x = masked{field: f, x: f.X, unmaskIf: f.UnmaskIf}
		}
		r.columns = append(r.columns, c)
	}
	for _, f := range resource.Key {
		r.key = append(r.key, r.columns[slices.Index(resource.Fields, f)])
	}
	r.order = sync.OnceValue(func() (terms []expr.Term) {
		if r.key == nil {
			return b.orderByAll(r.columns)
		}
		for _, c := range r.key {
			terms = append(terms, expr.Term{X: c.x})
		}
		return terms
	})
	r.rows.Order = r.order()
	return r
}

// param returns the JSON of one of an agent's params.
func (b *binder) param(ref *ast.ParamRef) json.RawMessage {
	if ref.Number < 1 || int(ref.Number) > len(b.statement.params) {
		b.fail(ref.Location, "There is no value for $%d: params has %d.", ref.Number, len(b.statement.params))
		return nil
	}
	return b.statement.params[ref.Number-1]
}

// literal returns a JSON value as SQL would write it. An array or an object is its text.
func (b *binder) literal(raw json.RawMessage, at int32) expr.Expr {
	switch text := value.Literal(raw); {
	case value.IsAbsent(raw):
		return untyped{}
	case raw[0] == 't' || raw[0] == 'f':
		return expr.Bool(raw[0] == 't')
	case raw[0] != '"' && value.IsNumeral(text):
		return b.numeral(text, at)
	case strings.Contains(text, "\x00") || len(text) > sqlparse.MaxQueryBytes:
		return b.fail(at, "A parameter may have at most %d bytes, and no NUL.", sqlparse.MaxQueryBytes)
	default:
		b.size += len(text) / 64
		return untyped{text: value.String(text), literal: at}
	}
}
