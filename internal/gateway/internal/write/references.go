package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// reference names the parent that a foreign key leads to with some values.
type reference struct {
	key    *schema.ForeignKey
	target string
}

func referenceTo(fk *schema.ForeignKey, target []value.Value) reference {
	return reference{fk, value.ExactText(target)}
}

func (tx *Tx) noteVisible(fk *schema.ForeignKey, target []value.Value, visible bool) {
	if tx.visible == nil {
		tx.visible = map[reference]bool{}
	}
	tx.visible[referenceTo(fk, target)] = visible
}

// findParents notes which of a foreign key's targets the caller sees.
func (tx *Tx) findParents(fk *schema.ForeignKey, targets ...[]value.Value) (*scope.View, error) {
	parent, err := tx.Referenced(fk.Parent)
	if err != nil {
		return nil, err
	}
	found, err := tx.Find(query.Lookup{View: parent, By: fk.ParentColumns, Where: parent.Visible()}, targets)
	for _, target := range targets {
		tx.noteVisible(fk, target, found.First(target) != nil)
	}
	return parent, err
}

// findAllParents is findParents for each foreign key that some drafts set, so that many rows cost few statements.
func (tx *Tx) findAllParents(v *scope.View, drafts []*draft) error {
	for _, fk := range v.Parents {
		var targets [][]value.Value
		for _, d := range drafts {
			if !slices.ContainsFunc(fk.Columns, d.Has) {
				continue
			}
			if target := fk.Target(d.after()); target != nil && (d.before == nil || !slices.Equal(target, fk.Target(d.before))) {
				targets = append(targets, target)
			}
		}
		if len(targets) == 0 {
			continue
		}
		if _, err := tx.findParents(fk, targets...); err != nil {
			return err
		}
	}
	return nil
}

// faultsOf returns all that is wrong with a draft's arguments.
func (tx *Tx) faultsOf(d *draft) (refusal.Faults, error) {
	after, current := d.after(), d.before
	if current == nil {
		current = after
	}
	faults := d.faultsIn(current)
	err := tx.checkReferences(d, after, &faults)
	return faults, err
}

// checkReferences adds a fault for each foreign key that the agent points at a row which the caller
// cannot see, in the same words whether or not that row exists.
func (tx *Tx) checkReferences(d *draft, after schema.Row, faults *refusal.Faults) error {
	before := d.before
	for _, fk := range d.view.Parents {
		var chosen []string
		for _, f := range d.named {
			moved := before == nil || !f.IsPlain() || before[f.Column.Index] != after[f.Column.Index]
			if _, fixed := d.fixed[f.Column]; !fixed && moved && d.Has(f.Column) && slices.Contains(fk.Columns, f.Column) {
				chosen = append(chosen, f.Name)
			}
		}
		target := fk.Target(after)
		isNone := func(column *catalog.Column) bool {
			return !fk.Enforced && !after[column.Index].IsNull() && d.view.TypeOf(column).IsNone(after[column.Index])
		}
		if len(chosen) == 0 || slices.ContainsFunc(fk.Columns, isNone) || target != nil && tx.visible[referenceTo(fk, target)] {
			continue
		}
		if target == nil {
			// Such a key names no row, unless a default is about to complete it.
			if before == nil && slices.ContainsFunc(fk.Columns, func(column *catalog.Column) bool { return column.HasDefault && !d.Has(column) }) {
				faults.Add("%s is only part of a reference. Give its other fields too.", names.QuoteAll(chosen))
			}
			continue
		}
		switch parent, err := tx.findParents(fk, target); {
		case err != nil:
			return err
		case parent.InTeam() && tx.Team == nil:
			return parent.ErrNeedsTeam()
		case !tx.visible[referenceTo(fk, target)]:
			faults.Add("%s names a row of %s that was not found. Look the row up first.", names.QuoteAll(chosen), parent.Entity.Slug)
		}
	}
	return nil
}

// guardOrphans refuses to give rows a key that the rows of a via table name though it is no row's. Whoever's those
// were, they would become the caller's.
func (tx *Tx) guardOrphans(v *scope.View, rows ...expr.Assignments) error {
	for _, fk := range v.Children {
		if !v.Filtered() || !slices.Contains(fk.Child.ViaKeys, fk) {
			continue
		}
		var targets [][]value.Value
		for _, row := range rows {
			if !slices.ContainsFunc(fk.ParentColumns, func(column *catalog.Column) bool { return !row.Has(column) }) {
				targets = append(targets, schema.Pick(v.NewRow(row.Columns, row.Values), fk.ParentColumns))
			}
		}
		child := tx.Whole(fk.Child)
		orphaned := expr.Not{X: expr.Exists{Query: &expr.Select{From: v.Range, Where: scope.On(fk, v, child)}}}
		for batch := range db.Batches(targets) {
			found, err := tx.Exists(child, child.Among(fk.Columns, batch...), orphaned)
			if err != nil || found {
				return cmp.Or(err, refusal.Conflict.Errorf("That key is taken: rows of %q still name it, from a row that is gone. Nothing was written; use another value.", fk.Child.Name))
			}
		}
	}
	return nil
}

// GuardReferrers refuses a write that the database would pass on to other rows, which may be out of
// scope and would miss the journal, or that those rows forbid. The rows are all deleted, or none is.
func (tx *Tx) GuardReferrers(v *scope.View, intents ...Intent) error {
	var cascading, restricting []string
	var culprit schema.Row
	for _, fk := range v.Dependents() {
		action := fk.OnDelete
		var rows, going []schema.Row
		for _, in := range intents {
			if in.After != nil {
				action = fk.OnUpdate
			}
			if target := schema.Pick(in.Before, fk.ParentColumns); !value.AnyNull(target) && !slices.Equal(target, schema.Pick(in.After, fk.ParentColumns)) {
				rows = append(rows, in.Before)
			}
			if fk.Child == fk.Parent && (in.After == nil || len(intents) == 1) {
				going = append(going, in.Before)
			}
		}
		if culprit != nil { // the refusal is of one row
			rows = slices.DeleteFunc(rows, func(row schema.Row) bool { return v.KeyOf(row) != v.KeyOf(culprit) })
		}
		switch referred, err := tx.referred(fk, rows, going, 1); {
		case err != nil:
			return err
		case len(referred) > 0 && action == catalog.Restrict:
			restricting, culprit = append(restricting, fk.Child.Name), referred[0]
		case len(referred) > 0:
			cascading, culprit = append(cascading, fk.Child.Name), referred[0]
		}
	}
	var faults refusal.Faults
	if len(cascading) > 0 {
		faults.Add("The database would cascade this write to rows of %s, so it is refused. Delete or change those rows first.", names.QuoteAll(slices.Compact(cascading)))
	}
	if len(restricting) > 0 {
		faults.Add("Rows of %s depend on this one, so the write is refused. Delete or change those rows first.", names.QuoteAll(slices.Compact(restricting)))
	}
	return inRow(culprit, faults.Err())
}

// StillReferred returns up to limit of some rows that any row but those names through fk.
func (tx *Tx) StillReferred(fk *schema.ForeignKey, rows []schema.Row, limit int) ([]schema.Row, error) {
	if fk.Child == fk.Parent {
		return tx.referred(fk, rows, rows, limit)
	}
	return tx.referred(fk, rows, nil, limit)
}

// referred returns up to limit of the rows that any row, whoever's it is, names through fk, but for the children
// that go with them. It joins the two tables, so that the database compares as it would to enforce the key.
func (tx *Tx) referred(fk *schema.ForeignKey, rows, going []schema.Row, limit int) (found []schema.Row, err error) {
	parent, child := tx.Whole(fk.Parent), tx.Whole(fk.Child)
	key, goes := parent.Identity, map[string]bool{}
	s := expr.Select{Columns: parent.Refs(key), From: parent.Range, Joins: []expr.Join{{Range: child.Range, On: scope.On(fk, parent, child)}}, Limit: len(going) + db.MaxBatchRows}
	if len(going) > 0 {
		s.Columns = append(s.Columns, child.Refs(child.Identity)...)
	}
	for _, row := range going {
		goes[child.KeyOf(row)] = true
	}
	unlisted := make(map[string]schema.Row, len(rows))
	for _, row := range rows {
		unlisted[parent.KeyOf(row)] = row
	}
	for batch := range db.Batches(schema.PickAll(rows, key)) {
		s.Where = parent.Among(key, batch...)
		err := tx.Each(&s, func(pair []value.Value) error {
			text := value.ExactText(pair[:len(key)])
			if row, known := unlisted[text]; (row != nil || !known) && !goes[value.ExactText(pair[len(key):])] {
				found, unlisted[text] = append(found, row), nil
			}
			if len(found) == limit {
				return db.ErrStop
			}
			return nil
		})
		if err != nil || len(found) == limit {
			return found, err
		}
	}
	return found, nil
}
