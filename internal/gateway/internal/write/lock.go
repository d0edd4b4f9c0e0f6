package write

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// MaxBytes bounds the rows that one change holds.
const MaxBytes = 64 << 20

// target is the rows that an update or a delete is for.
type target interface {
	// selects returns the statements that find them.
	selects() []*expr.Select
	// lock returns them whole, and holds them against other writers.
	lock(*Tx) ([]schema.Row, error)
}

// byKey is the one row that a key names.
type byKey struct {
	view *scope.View
	key  *query.Key
}

func newByKey(v *scope.View, args []scope.Arg) (byKey, error) {
	key, err := query.NewKey(v, args)
	v.MaskUnreadable()
	return byKey{v, key}, err
}

func (t byKey) selects() []*expr.Select {
	return t.key.Selects(t.view.Refs(t.view.Columns), expr.ForUpdate)
}

func (t byKey) lock(tx *Tx) ([]schema.Row, error) {
	row, err := t.key.Find(tx.Call, t.view.Refs(t.view.Columns), expr.ForUpdate)
	if err == nil && t.view.HasReadIf() && !tx.Dialect.Traits().OneWriter { // its subqueries saw what was there before any wait
		_, err = t.key.Find(tx.Call, []expr.Expr{expr.Flag{Test: expr.Bool(true)}}, expr.NoLock)
	}
	if err != nil {
		return nil, err
	}
	tx.NoteOwn(t.view, row)
	return []schema.Row{row}, nil
}

// Many is what update_many and delete_many share.
type Many struct {
	Control
	query.Criteria
	// ExpectCount, unless nil, is how many rows must match.
	ExpectCount *int
}

func (m Many) lists() [][]scope.Arg { return [][]scope.Arg{whole(m.Criteria), whole(m.ExpectCount)} }

// byCondition is the rows that pass a list's conditions.
type byCondition struct {
	view   *scope.View
	rows   query.Picked
	expect *int
}

func newByCondition(v *scope.View, m Many) (byCondition, error) {
	rows, err := query.Pick(v, m.Criteria)
	rows.Columns, rows.OrderBy, rows.Limit = v.Refs(v.Identity), keyOrder(v), v.Access.Tool.MaxRows+1
	if v.Access.Dialect.Traits().OneWriter { // which has locked them all
		rows.Columns = v.Refs(v.Columns)
	}
	return byCondition{v, rows, m.ExpectCount}, err
}

func keyOrder(v *scope.View) (terms []expr.Term) {
	for _, column := range v.Identity {
		terms = append(terms, expr.Term{X: v.Ref(column)})
	}
	return terms
}

func (t byCondition) selects() []*expr.Select {
	if t.view.Access.Dialect.Traits().OneWriter {
		return []*expr.Select{&t.rows.Select}
	}
	return []*expr.Select{&t.rows.Select, lockOf(t.view, query.Placeholder(len(t.view.Identity)))}
}

// lock finds the rows first, and then locks them by their keys: so too many are refused with none locked, no joined
// table is locked, and every write takes its locks in one order.
func (t byCondition) lock(tx *Tx) ([]schema.Row, error) {
	v := t.view
	if err := tx.CheckTimes(); err != nil {
		return nil, err
	}
	rows, err := t.find(tx)
	if err == nil && len(rows) > 0 && !tx.Dialect.Traits().OneWriter {
		rows, err = t.lockMatching(tx, rows)
	}
	switch {
	case err != nil:
		return nil, err
	case t.expect != nil && *t.expect != len(rows):
		return nil, refusal.Conflict.Errorf("The conditions match %d rows of %s, and expect_count is %d. Nothing was written; list the rows to see why.", len(rows), v.Entity.Slug, *t.expect)
	}
	for _, row := range rows {
		tx.NoteOwn(v, row)
	}
	return rows, nil
}

func (t byCondition) find(tx *Tx) ([]schema.Row, error) {
	var held heldRows
	if err := t.rows.Each(tx.Call, held.add); err != nil || len(held.rows) < t.rows.Limit {
		return held.rows, err
	}
	return nil, refusal.TooLarge.Errorf("The conditions match more than %d rows of %s, which is the most that this tool changes at once. Nothing was written; narrow them.",
		t.rows.Limit-1, t.view.Entity.Slug)
}

// lockMatching locks the rows with some keys, and returns those that still match once the wait is over.
func (t byCondition) lockMatching(tx *Tx, keys [][]value.Value) ([]schema.Row, error) {
	rows, err := tx.lockKeys(t.view, keys)
	if err != nil {
		return nil, err
	}
	keys, err = t.find(tx)
	matches := make(map[string]bool, len(keys))
	for _, key := range keys {
		matches[value.ExactText(key)] = true
	}
	return slices.DeleteFunc(rows, func(row schema.Row) bool { return !matches[t.view.KeyOf(row)] }), err
}

func lockOf(v *scope.View, keys ...[]value.Value) *expr.Select {
	return &expr.Select{Columns: v.Refs(v.Columns), From: v.Range, Where: v.Among(v.Identity, keys...), OrderBy: keyOrder(v), Lock: expr.ForUpdate}
}

// lockKeys locks the rows with some keys, which are in order, and returns those that are there.
func (tx *Tx) lockKeys(v *scope.View, keys [][]value.Value) ([]schema.Row, error) {
	var held heldRows
	for batch := range db.Batches(keys) {
		if err := tx.Each(lockOf(v, batch...), held.add); err != nil {
			return nil, err
		}
	}
	if len(held.rows) > len(keys) {
		return nil, errNotOneRow
	}
	return held.rows, nil
}

// heldRows gathers rows, up to MaxBytes.
type heldRows struct {
	rows []schema.Row
	size int
}

func (h *heldRows) add(row []value.Value) error {
	h.rows = append(h.rows, slices.Clone(row))
	for _, cell := range row {
		h.size += cell.Size()
	}
	if h.size > MaxBytes {
		return refusal.TooLarge.Errorf("The rows take more than %d MiB, which is the most that one change holds. Nothing was written; change fewer at once.", MaxBytes>>20)
	}
	return nil
}

// Reread returns rows as they are now, after any triggers, held against other writers; nil for one that is gone.
func (tx *Tx) Reread(v *scope.View, rows []schema.Row) ([]schema.Row, error) {
	return tx.reread(v, rows, v.Columns)
}

// reread is Reread for only some of the cells.
func (tx *Tx) reread(v *scope.View, rows []schema.Row, columns []*catalog.Column) ([]schema.Row, error) {
	keys := schema.PickAll(rows, v.Identity)
	found, err := tx.Find(query.Lookup{View: v, By: v.Identity, Select: v.Refs(columns), Lock: expr.ForUpdate}, keys)
	if err != nil {
		return nil, err
	}
	now := make([]schema.Row, len(rows))
	for i, key := range keys {
		switch same := found[value.ExactText(key)]; {
		case len(same) > 1:
			return nil, inRow(rows[i], errNotOneRow)
		case len(same) == 1 && len(columns) == len(v.Columns):
			now[i] = same[0]
		case len(same) == 1:
			now[i] = schema.With(rows[i], columns, same[0])
		}
	}
	return now, nil
}

// Refresh gives the rows of a batch what the triggers of its later steps have made of them, which is no edit by others.
func (tx *Tx) Refresh(ch *journal.Change) error {
	if len(ch.Steps) < 2 || !slices.ContainsFunc(ch.Rows, func(row *journal.Row) bool { return len(row.View.Triggers) > 0 }) {
		return nil
	}
	net := ch.Net()
	stays := slices.DeleteFunc(slices.Clone(ch.Rows), func(row *journal.Row) bool { return net[row] == nil || row.After == nil || len(row.View.Identity) == 0 })
	for run := range journal.Runs(stays) {
		now, err := tx.Reread(run[0].View, journal.Pick(run, (*journal.Row).Outcome))
		if err != nil {
			return err
		}
		for i, row := range run {
			// A row that a trigger has removed, or given away, is no longer the change's to show.
			if columns := lineage.Columns(row.View); now[i] != nil && slices.Equal(schema.Pick(now[i], columns), schema.Pick(row.After, columns)) {
				row.After = now[i]
			}
		}
	}
	return nil
}
