package lineage

import (
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// A read_if may rest on any table, so no lineage can hold what it came to. It is tested on a row's own values, with
// every other table as it is now.

// PassReadIf reports whether the read_if of their table, and those of their parents, hold for all the rows.
func (j *Judge) PassReadIf(v *scope.View, rows ...schema.Row) (bool, error) {
	passes, err := j.EachPassesReadIf(v, rows)
	return err == nil && !slices.Contains(passes, false), err
}

// EachPassesReadIf is PassReadIf for each row. One that is nil passes no rule.
func (j *Judge) EachPassesReadIf(v *scope.View, rows []schema.Row) ([]bool, error) {
	if !v.HasReadIf() {
		return slices.Repeat([]bool{true}, len(rows)), nil
	}
	p := v.Probe(false)
	return j.Passes(p, rows, nil, expr.All(p.ReadIf(), p.ParentsReadIf()))
}

// DropUnreadable clears seen for other people's records, unless read_if holds on their values and the caller can read
// the row now. A record from before a delete of its key is of a row that is gone.
func (j *Judge) DropUnreadable(v *scope.View, records []*journal.Record, seen []bool) error {
	if !v.HasReadIf() {
		return nil
	}
	var others []*journal.Record
	var places, owners []int
	var sides []schema.Row
	var keys [][]value.Value
	for i, r := range records {
		if !seen[i] || r.IsBy(j.Caller) {
			continue
		}
		seen[i] = r.Unreadable == "" && len(v.Identity) > 0
		if seen[i] {
			row := r.On(v)
			others, places, keys = append(others, r), append(places, i), append(keys, schema.Pick(row.Latest(), v.Identity))
			for _, side := range row.Sides() {
				sides, owners = append(sides, side), append(owners, i)
			}
		}
	}
	j.Lookups += len(others)
	passes, err := j.EachPassesReadIf(v, sides)
	if err != nil {
		return err
	}
	for i, owner := range owners {
		seen[owner] = seen[owner] && passes[i]
	}
	readable, err := j.Find(query.Lookup{View: v, By: v.Identity, Where: v.Visible()}, keys)
	if err != nil {
		return err
	}
	deletes, err := j.deletesAfter(v, others)
	if err != nil {
		return err
	}
	undone, err := j.Journal.UndoneBy(others...)
	for i, r := range others {
		isThere := deletes[i] == nil && (r.After != nil || undone[r.ID] != "")
		seen[places[i]] = seen[places[i]] && isThere && readable.First(keys[i]) != nil
	}
	return err
}
