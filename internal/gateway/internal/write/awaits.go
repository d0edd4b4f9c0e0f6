package write

import (
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
)

// ApprovalGuard returns a Guard that refuses nothing, and only finds whether the write waits for a person. own is the
// tool that makes the write, or whose write is undone. It may be nil.
func (tx *Tx) ApprovalGuard(own *manifest.Tool, v *scope.View, op journal.Op, intents ...Intent) *Guard {
	g := &Guard{tx: tx, view: v, op: op, intents: intents}
	for _, tool := range tx.governing(own, v.Entity, verbOf[op]) {
		if tool.Waits() {
			c := check{Probe: v.Probe(op == journal.OpUpdate), awaits: tool}
			c.test = expr.Negate(c.Test(tool.ApprovalIf...)) // so a row that cannot be tested waits
			g.checks = append(g.checks, c)
		}
	}
	return g
}

// governing returns the tools whose specs say if a kind of write to a table waits. What a cascade or an undo does
// beyond its own tool's verb answers to the table's tools for that, unless the caller has one that never waits.
func (tx *Tx) governing(own *manifest.Tool, e *manifest.Entity, verb manifest.Verb) []*manifest.Tool {
	if own != nil && own.Entity == e && own.Verb.Does(verb) {
		return []*manifest.Tool{own}
	}
	like := slices.DeleteFunc(slices.Clone(e.Tools), func(t *manifest.Tool) bool { return !t.Verb.Does(verb) })
	if slices.ContainsFunc(like, func(t *manifest.Tool) bool { return !t.Waits() && tx.May(t) }) {
		return nil
	}
	return like
}

// AwaitIfDue has the write wait for a person if a tool's call would that did this to some rows.
func (tx *Tx) AwaitIfDue(own *manifest.Tool, rows []*journal.Row) error {
	for run := range journal.Runs(rows) {
		op, intents := run[0].Op, make([]Intent, len(run))
		if op == journal.OpSoftDelete {
			op = journal.OpDelete
		}
		for i, row := range run {
			intents[i] = Intent{Before: row.Before, After: row.After}
		}
		if _, err := tx.ApprovalGuard(own, run[0].View, op, intents...).test(func(check, int) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

// AwaitForOutcome tests each step of a batch again, on its rows as the later steps leave them.
func (tx *Tx) AwaitForOutcome(batch *journal.Change) error {
	if !tx.Manifest.HasWaitingTools() {
		return nil
	}
	last := map[string]*journal.Row{}
	for _, row := range batch.Rows {
		last[row.Key()] = row
	}
	for _, step := range batch.Steps {
		var moved []*journal.Row
		for _, row := range step.Rows {
			if final := last[row.Key()]; final != row && len(row.View.Identity) > 0 && row.After != nil && final.After != nil {
				moved = append(moved, &journal.Row{View: row.View, Op: row.Op, Before: row.Before, After: final.After})
			}
		}
		if err := tx.AwaitIfDue(tx.Manifest.Tool(step.Tool), moved); err != nil {
			return err
		}
	}
	return nil
}
