// Package query plans and runs reads, and turns stored values into masked JSON. A request's arguments become a
// Plan with no database; running it renders its statements.
package query

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/render"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/value"
)

// Request is the decoded arguments of a tool that reads.
type Request interface {
	Plan(*scope.View) (Plan, error)
}

// Plan is a read that is ready to run.
type Plan interface {
	// Statements returns those that make its result, without any that only choose a way to the rows. A key that an earlier statement would find stands as 0.
	Statements() []expr.Statement
	// Run returns the tool's result.
	Run(*Call) ([]byte, error)
}

// Call is an Access with a connection. It runs nothing but trees.
type Call struct {
	*scope.Access
	Ctx  context.Context
	Conn *db.Conn
	// Writing is set inside a transaction that may write.
	Writing bool
}

// Each calls each for every row of a statement. The slice is reused, and each must not use the connection.
func (c *Call) Each(s expr.Statement, each func(row []value.Value) error) error {
	return c.Conn.Query(c.Ctx, render.Statement(c.Dialect, s), each)
}

// Rows returns all of a statement's rows.
func (c *Call) Rows(s expr.Statement) ([][]value.Value, error) {
	return c.Conn.Rows(c.Ctx, render.Statement(c.Dialect, s))
}

// Exec runs a statement that returns no rows.
func (c *Call) Exec(s expr.Statement) (db.Result, error) {
	return c.Conn.Exec(c.Ctx, render.Statement(c.Dialect, s))
}

// ExecSoon is [db.Conn.ExecSoon].
func (c *Call) ExecSoon(s expr.Statement, rows int) (db.Result, error) {
	return c.Conn.ExecSoon(c.Ctx, render.Statement(c.Dialect, s), rows)
}

// Exists reports whether a row of a view passes all the tests.
func (c *Call) Exists(v *scope.View, tests ...expr.Expr) (bool, error) {
	rows, err := c.Rows(&expr.Select{From: v.Range, Where: expr.All(tests...), Limit: 1})
	return len(rows) > 0, err
}

// Lookup asks for rows by the stored values of some of their columns.
type Lookup struct {
	View *scope.View
	By   []*catalog.Column
	// Where, unless nil, is a further test. Without one, the rows are anyone's.
	Where  expr.Expr
	Select []expr.Expr
	Lock   expr.Lock
}

// Statement returns the Select for some targets. Its first columns are By.
func (l Lookup) Statement(targets ...[]value.Value) *expr.Select {
	var where expr.Expr = l.View.Among(l.By, targets...)
	if l.Where != nil {
		where = expr.All(l.Where, where)
	}
	return &expr.Select{Columns: append(l.View.Refs(l.By), l.Select...), From: l.View.Range, Where: where, Lock: l.Lock}
}

// Found holds the cells that a Lookup selected of the rows with each target.
type Found map[string][][]value.Value

// First returns the cells of a row with the target, or nil if there is none.
func (f Found) First(target []value.Value) []value.Value {
	if rows := f[value.ExactText(target)]; len(rows) > 0 {
		return rows[0]
	}
	return nil
}

// distinct returns each of the targets that is not nil, once.
func (f Found) distinct(targets [][]value.Value) (distinct [][]value.Value) {
	for _, target := range targets {
		text := value.ExactText(target)
		if _, repeated := f[text]; !repeated && target != nil {
			distinct, f[text] = append(distinct, target), nil
		}
	}
	return distinct
}

// Find runs a lookup for many targets, in few statements. It passes over those that are nil.
func (c *Call) Find(l Lookup, targets [][]value.Value) (Found, error) {
	found := Found{}
	for batch := range db.Batches(found.distinct(targets)) {
		if err := c.find(l, batch, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// find asks again for the targets that the database may have spelled another way, until each is alone or has no row.
func (c *Call) find(l Lookup, batch [][]value.Value, found Found) error {
	rows, err := c.Rows(l.Statement(batch...))
	if err != nil || len(rows) == 0 {
		return err
	}
	texts, asked := make([]string, len(batch)), make(map[string]bool, len(batch))
	for i, target := range batch {
		texts[i] = value.ExactText(target)
		asked[texts[i]] = true
	}
	hasSpellings := func(v value.Value) bool { return v.Class() != value.ClassInt }
	respelled := false
	for _, row := range rows {
		key, text := row[:len(l.By)], texts[0]
		if len(batch) > 1 {
			text = value.ExactText(key)
		}
		if asked[text] {
			found[text] = append(found[text], row[len(l.By):])
		}
		respelled = respelled || slices.ContainsFunc(key, hasSpellings)
	}
	var missing [][]value.Value
	for i, target := range batch {
		if found[texts[i]] == nil && (respelled || slices.ContainsFunc(target, hasSpellings)) {
			missing = append(missing, target)
		}
	}
	for half := range slices.Chunk(missing, (len(batch)+1)/2) {
		if err := c.find(l, half, found); err != nil {
			return err
		}
	}
	return nil
}

// For returns the same call with another access, such as a view's.
func (c *Call) For(a *scope.Access) *Call {
	with := *c
	with.Access = a
	return &with
}

// Placeholder returns the key that stands, in a printed plan, for one that is yet to be found.
func Placeholder(columns int) []value.Value {
	return slices.Repeat([]value.Value{value.Int(0)}, columns)
}
