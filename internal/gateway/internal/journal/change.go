package journal

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// Change is all that one write did.
type Change struct {
	ID, Undoes string
	Op         Op
	// View is that of the tool's own table, or of its first step's.
	View *scope.View
	// Rows are in the order in which an undo puts them back, but that it takes the last step first. New or deleted
	// rows come after those that they refer to. There may be none.
	Rows []*Row
	// Steps are a batch's, which has all their Rows. Each has the id of its Tool.
	Steps []*Change
	Tool  string
	// Keys are an upsert's: those of the rows that it was given, changed or not.
	Keys [][]value.Value
	// Duplicates are an import's, and are not recorded.
	Duplicates []Duplicate
}

// Duplicate is a row of an import that has the duplicate_key of an Earlier one, or of one in the table.
type Duplicate struct {
	Row, Earlier int
	Existing     []byte // the other row's key
}

// Parts returns a batch's steps, or any other change alone.
func (ch *Change) Parts() []*Change {
	if ch.Op == OpBatch {
		return ch.Steps
	}
	return []*Change{ch}
}

// Through returns the change as other accesses see it: accessOf returns one for each part. It drops the keys of
// duplicates, which may be out of their reach.
func (ch *Change) Through(accessOf func(part *Change) *scope.Access) (*Change, error) {
	seen := &Change{ID: ch.ID, Undoes: ch.Undoes, Op: ch.Op, Tool: ch.Tool, Keys: ch.Keys}
	for _, step := range ch.Steps {
		through, err := step.Through(accessOf)
		if err != nil {
			return nil, err
		}
		seen.AddStep(through)
	}
	if ch.Op == OpBatch {
		return seen, nil
	}
	for _, d := range ch.Duplicates {
		seen.Duplicates = append(seen.Duplicates, Duplicate{Row: d.Row, Earlier: d.Earlier})
	}
	a, views := accessOf(ch), map[*manifest.Entity]*scope.View{}
	for _, e := range ch.Entities() {
		v, err := a.Open(e)
		if err != nil {
			return nil, err
		}
		views[e] = v
	}
	seen.View = views[ch.View.Entity]
	for _, theirs := range ch.Rows {
		row := *theirs
		row.View = views[row.View.Entity]
		seen.Rows = append(seen.Rows, &row)
	}
	return seen, nil
}

// Entities returns the tool's own, and then those of the other rows.
func (ch *Change) Entities() []*manifest.Entity {
	entities := []*manifest.Entity{ch.View.Entity}
	for run := range Runs(ch.Rows) {
		if e := run[0].View.Entity; !slices.Contains(entities, e) {
			entities = append(entities, e)
		}
	}
	return entities
}

// AddStep makes a change the last step of a batch.
func (ch *Change) AddStep(step *Change) {
	ch.View, ch.Steps, ch.Rows = cmp.Or(ch.View, step.View), append(ch.Steps, step), append(ch.Rows, step.Rows...)
}
