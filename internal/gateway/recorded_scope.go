package gateway

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// This file decides whether a row of the journal is the caller's.

// sees reports, for each record of the source's table, whether the caller may see it: they could then, and the
// row has not left their scope.
func (src *source) sees(records []*record) ([]bool, error) {
	seen, err := src.couldSee(records)
	if err != nil || src.security == nil && !src.filtered() {
		return seen, err
	}
	return seen, src.dropDeparted(records, seen, src.security != nil)
}

// couldSee is wasInScope for the rows that the database's own row security would show.
func (src *source) couldSee(records []*record) ([]bool, error) {
	security, err := src.rowPolicy()
	if err != nil {
		return nil, err
	}
	seen, err := src.wasInScope(records)
	if err != nil || security == nil {
		return seen, err
	}
	return seen, src.dropUnsecured(security, records, seen)
}

func (src *source) rowPolicy() (_ *db.RowPolicy, err error) {
	if !src.securityRead {
		src.security, err = src.c.conn.RowPolicy(src.c.ctx, src.table)
		src.securityRead = err == nil
	}
	return src.security, err
}

// wasInScope reports, for each record, whether its row was the caller's on both sides of the change. One that
// the journal cannot decide is so only for its author and for level all, and only if its parents are not
// someone else's by now.
func (src *source) wasInScope(records []*record) ([]bool, error) {
	c := src.c
	verdicts, err := src.judgeEach(records, func(r *record) ([]lineage, error) { return r.lineages(), nil })
	if err != nil {
		return nil, err
	}
	secured, err := src.hasSecuredParent()
	if err != nil {
		return nil, err
	}
	held := make([]bool, len(records))
	for i, r := range records {
		trusted := c.wrote(r) || policy.LevelOf(c.m, c.caller) == policy.LevelAll
		switch {
		case r.unreadable != "":
			held[i] = c.wrote(r) || !src.filtered()
		case verdicts[i] == unjudged && trusted, verdicts[i] == inScope && secured:
			now, err := src.judgeEach(records[i:i+1], src.lineagesNow)
			if err != nil {
				return nil, err
			}
			held[i] = now[0] != outOfScope
		default:
			held[i] = verdicts[i] == inScope
		}
	}
	return held, nil
}

// wrote reports whether the caller made a change.
func (c *call) wrote(r *record) bool {
	return c.caller.Login != "" && r.User == db.Clip(c.caller.Login)
}

// judgeEach returns, for each record, the least verdict on its lineages.
func (src *source) judgeEach(records []*record, lineagesOf func(*record) ([]lineage, error)) ([]verdict, error) {
	var all []lineage
	var owners []int
	for i, r := range records {
		lineages, err := lineagesOf(r)
		if err != nil {
			return nil, err
		}
		all, owners = append(all, lineages...), append(owners, slices.Repeat([]int{i}, len(lineages))...)
	}
	each, err := src.judge(all)
	verdicts := slices.Repeat([]verdict{inScope}, len(records))
	for i, v := range each {
		verdicts[owners[i]] = min(verdicts[owners[i]], v)
	}
	return verdicts, err
}

// lineagesNow returns a record's lineages under the parents of today. For its author, one that is gone decides nothing.
func (src *source) lineagesNow(r *record) ([]lineage, error) {
	src.lookups++
	lineages, err := src.trace(r.on(src).sides(), false)
	for i, l := range lineages {
		l[0].Row = r.sides()[i]
		if gone := slices.IndexFunc(l, func(a ancestor) bool { return a.Row == nil }); gone > 0 && src.c.wrote(r) {
			lineages[i] = l[:gone]
		}
	}
	return lineages, err
}

// hasSecuredParent reports whether row security may hide a parent that the caller's scope goes through.
func (src *source) hasSecuredParent() (bool, error) {
	if src.via == nil || !src.via.to.filtered() {
		return false, nil
	}
	security, err := src.via.to.rowPolicy()
	if err != nil || security != nil {
		return err == nil, err
	}
	return src.via.to.hasSecuredParent()
}

// dropUnsecured clears seen for the records whose own values do not pass the database's policy.
func (src *source) dropUnsecured(security *db.RowPolicy, records []*record, seen []bool) error {
	var rows [][]value.Value
	var owners []int
	for i, r := range records {
		seen[i] = seen[i] && r.unreadable == ""
		for _, side := range r.sides() {
			cells, whole := side.cells(security.Columns)
			if seen[i] = seen[i] && whole; seen[i] {
				rows, owners = append(rows, cells), append(owners, i)
			}
		}
	}
	verdicts, err := src.testRows(security.Alias, security.Columns, rows, map[string]verdict{}, func(s *db.SQL) { s.Add(security.Test) })
	for i, v := range verdicts {
		seen[owners[i]] = seen[owners[i]] && v == inScope
	}
	return err
}

// dropDeparted clears seen for the records whose rows have left the caller's scope since. A row that was deleted
// is judged as it was then, so that the next row to have its key neither shows nor hides it. With secured, a row
// that is not found may only be hidden.
func (src *source) dropDeparted(records []*record, seen []bool, secured bool) error {
	key := src.identity()
	if len(key) == 0 {
		return nil
	}
	keys := make([][]value.Value, len(records))
	for i, r := range records {
		if seen[i] && r.after != nil {
			keys[i], src.lookups = pickCells(r.after.row(src.table), key), src.lookups+1
		}
	}
	present, err := src.lookUp(key, keys, "", func(s *db.SQL) { src.whereInScope(s.Add("CASE WHEN ")).Add(" THEN 1 ELSE 0 END") })
	if err != nil {
		return err
	}
	var doubtful []*record
	var places []int
	for i, r := range records {
		if now := present[exactText(keys[i])]; keys[i] != nil && (now == nil || now[0].Int() != 1) {
			doubtful, places = append(doubtful, r), append(places, i)
		}
	}
	deletes, err := src.deletesAfter(doubtful)
	if err != nil {
		return err
	}
	verdicts, err := src.judgeEach(deletes, func(r *record) ([]lineage, error) { return r.lineages(), nil })
	if err != nil {
		return err
	}
	for i, place := range places {
		gone := present[exactText(keys[place])] == nil
		if deletes[i] == nil {
			seen[place] = gone && !secured
		} else {
			seen[place] = verdicts[i] == inScope || verdicts[i] == unjudged && gone
		}
	}
	return nil
}

// maxLaterDeletes bounds the search for the deletes of one batch of rows.
const maxLaterDeletes = 4 * maxBatch

// deletesAfter returns, for each record, the first later one that deleted its row and was not undone, or nil.
func (src *source) deletesAfter(records []*record) ([]*record, error) {
	deletes := make([]*record, len(records))
	if len(records) == 0 {
		return deletes, nil
	}
	keys, oldest := make([]string, len(records)), records[0].ID
	for i, r := range records {
		keys[i], oldest = r.rowKey, min(oldest, r.ID)
	}
	later, err := src.c.recordsOfRows(src.table, slices.Compact(slices.Sorted(slices.Values(keys))), oldest, " AND r.new_values = 'null'", maxLaterDeletes)
	if err != nil {
		return nil, err
	}
	undone, err := src.c.undoneBy(idsOf(later)...)
	for i, r := range records {
		at := slices.IndexFunc(later, func(d *record) bool {
			return d.rowKey == r.rowKey && d.ID > r.ID && undone[d.ID] == "" && d.unreadable == ""
		})
		if at >= 0 {
			deletes[i] = later[at]
		}
	}
	return deletes, err
}

func idsOf(records []*record) []string {
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	return ids
}
