package scope

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// step is what one step of a batch has beside its Access.
type step struct {
	batch *Access
	// tables are those that the subqueries of its read rules name, and columns what those rules depend on.
	tables  []*schema.Table
	columns []*catalog.Column
}

// ForStep returns the access of one step of a batch, which has its own tool and notes. Its events are the batch's.
func (a *Access) ForStep(tool *manifest.Tool) *Access {
	a.Now()
	own := a.quiet(a.Caller, a.Teams)
	own.Tool, own.ToolName, own.step = tool, a.ToolName, &step{batch: a}
	if a.ToolName != "" && tool != nil {
		own.ToolName = tool.ID
	}
	return own
}

// IsStep reports whether it serves a step of a batch.
func (a *Access) IsStep() bool { return a.step != nil }

type guess struct {
	by    *step
	value value.Value
}

// Guess notes that a step looks for a value of a field, and goes on if it finds none. Where that is masked, it refuses
// a second value from a later step: a batch must not amount to the `in` that lookup refuses.
func (f *Field) Guess(v value.Value) error {
	s := f.View.Access.step
	if s == nil || f.Clear {
		return nil
	}
	first, made := s.batch.guesses[f.Column]
	switch {
	case made && first.by != s && first.value != v:
		return refusal.Denied.Errorf("%q is masked, so a batch can match it with only one value.", f.Name)
	case s.batch.guesses == nil:
		s.batch.guesses = map[*catalog.Column]guess{f.Column: {s, v}}
	case !made:
		s.batch.guesses[f.Column] = guess{s, v}
	}
	return nil
}

// noteReadRule notes what a rule on reading depends on. The row's own columns count only in a field's rule: a write
// reaches no row that the scope's rule hides.
func (a *Access) noteReadRule(p *Probe, test expr.Expr, ofField bool) {
	s := a.step
	if s == nil {
		return
	}
	s.tables = append(s.tables, p.Tables...)
	if ofField {
		s.columns = append(s.columns, p.Columns...)
	}
	expr.Walk(test, func(x expr.Expr) bool {
		if c, ok := x.(*expr.Column); ok && slices.ContainsFunc(p.Tables, func(t *schema.Table) bool { return slices.Contains(t.Columns, c.Column) }) {
			s.columns = append(s.columns, c.Column)
		}
		return true
	})
}

// SightRestsOn reports whether a change to a row could bear on what the views of a step show. It changed some
// columns or, if those are nil, the row came or went.
func (a *Access) SightRestsOn(t *schema.Table, changed []*catalog.Column) bool {
	s := a.step
	return slices.ContainsFunc(s.tables, func(read *schema.Table) bool { return read.View || read == t && changed == nil }) ||
		slices.ContainsFunc(changed, func(column *catalog.Column) bool { return slices.Contains(s.columns, column) })
}
