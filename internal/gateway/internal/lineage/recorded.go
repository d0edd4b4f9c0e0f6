package lineage

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Sees reports, for each record of a view's table, whether the caller may see it: they could then, and the
// row has not left their scope.
func (j *Judge) Sees(v *scope.View, records []*journal.Record) ([]bool, error) {
	seen, err := j.CouldSee(v, records)
	if err != nil || !j.IsSecured(v) && !v.Filtered() {
		return seen, err
	}
	return seen, j.dropDeparted(v, records, seen)
}

// CouldSee is WasInScope for the rows that read_if, and the database's own row security, would show.
func (j *Judge) CouldSee(v *scope.View, records []*journal.Record) ([]bool, error) {
	security, err := j.rowPolicy(v)
	if err != nil {
		return nil, err
	}
	seen, err := j.WasInScope(v, records)
	if err == nil {
		err = j.DropUnreadable(v, records, seen)
	}
	if err != nil || security == nil {
		return seen, err
	}
	return seen, j.dropUnsecured(v, security, records, seen)
}

// IsSecured reports, after CouldSee, whether the database's own row security may hide some of a view's rows.
func (j *Judge) IsSecured(v *scope.View) bool { return j.security[v.Table.Table] != nil }

func (j *Judge) rowPolicy(v *scope.View) (*db.RowPolicy, error) {
	if security, read := j.security[v.Table.Table]; read {
		return security, nil
	}
	security, err := j.Conn.RowPolicy(j.Ctx, v.Table.Table)
	if err == nil {
		j.security[v.Table.Table] = security
	}
	return security, err
}

// WasInScope reports, for each record, whether its row was the caller's on both sides of the change. One that
// the journal cannot decide is so only for its author and for level all, and only if its parents are not
// someone else's by now.
func (j *Judge) WasInScope(v *scope.View, records []*journal.Record) ([]bool, error) {
	verdicts, err := j.recorded(v, records)
	if err != nil {
		return nil, err
	}
	secured, err := j.hasSecuredParent(v)
	if err != nil {
		return nil, err
	}
	was := make([]bool, len(records))
	for i, r := range records {
		trusted := r.IsBy(j.Caller) || j.seesUnjudged()
		switch {
		case r.Unreadable != "":
			was[i] = r.IsBy(j.Caller) || !v.Filtered()
		case verdicts[i] == Unjudged && trusted, verdicts[i] == InScope && secured:
			now, err := j.underPresentParents(v, r)
			if err != nil {
				return nil, err
			}
			was[i] = !slices.Contains(now, OutOfScope)
		default:
			was[i] = verdicts[i] == InScope
		}
	}
	return was, nil
}

// seesUnjudged reports whether the caller may see other people's records that the journal cannot decide.
func (j *Judge) seesUnjudged() bool { return policy.LevelOf(j.Manifest, j.Caller) == policy.LevelAll }

// SeesOnlyOwn reports whether, of the records with a lineage, the caller can see only those that they made. It lacks a parent, which
// no value of their rows makes up for.
func (j *Judge) SeesOnlyOwn(v *scope.View, l journal.Lineage) bool {
	return len(l) == 1 && v.ParentFiltered() && !j.seesUnjudged()
}

// recorded returns, for each record, the least verdict on its lineages.
func (j *Judge) recorded(v *scope.View, records []*journal.Record) ([]Verdict, error) {
	var all []journal.Lineage
	var owners []int
	for i, r := range records {
		for _, l := range r.Lineages() {
			all, owners = append(all, l), append(owners, i)
		}
	}
	each, err := j.Verdicts(v, all)
	verdicts := slices.Repeat([]Verdict{InScope}, len(records))
	for i, verdict := range each {
		verdicts[owners[i]] = min(verdicts[owners[i]], verdict)
	}
	return verdicts, err
}

// underPresentParents returns the verdicts on a record's sides. For its author, a parent that is gone decides nothing.
func (j *Judge) underPresentParents(v *scope.View, r *journal.Record) ([]Verdict, error) {
	j.Lookups++
	lineages, err := j.Trace(v, r.On(v).Sides(), false)
	if err != nil {
		return nil, err
	}
	for i, l := range lineages {
		l[0].Row = r.Sides()[i]
		if gone := slices.IndexFunc(l, func(a journal.Ancestor) bool { return a.Row == nil }); gone > 0 && r.IsBy(j.Caller) {
			lineages[i] = l[:gone]
		}
	}
	return j.Verdicts(v, lineages)
}

// hasSecuredParent reports whether row security may hide a parent that the caller's scope goes through.
func (j *Judge) hasSecuredParent(v *scope.View) (bool, error) {
	for parent := v.Parent; parent != nil && parent.Filtered(); parent = parent.Parent {
		if security, err := j.rowPolicy(parent); err != nil || security != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// dropUnsecured clears seen for the records whose own values do not pass the database's policy.
func (j *Judge) dropUnsecured(v *scope.View, security *db.RowPolicy, records []*journal.Record, seen []bool) error {
	values := expr.Values{Like: v.Table.Table, Columns: security.Columns}
	var owners []int
	for i, r := range records {
		seen[i] = seen[i] && r.Unreadable == ""
		for _, side := range r.Sides() {
			cells, whole := side.Cells(security.Columns)
			seen[i] = seen[i] && whole
			if seen[i] {
				values.Rows, owners = append(values.Rows, cells), append(owners, i)
			}
		}
	}
	verdicts, err := j.test(values, func(rows *expr.Range) expr.Expr {
		rows.Alias = security.Alias
		return expr.Verbatim(security.Test)
	}, map[string]Verdict{})
	for i, verdict := range verdicts {
		seen[owners[i]] = seen[owners[i]] && verdict == InScope
	}
	return err
}

// dropDeparted clears seen for the records whose rows have left the caller's scope since. A row that was deleted
// is judged as it was then, so that the next row to have its key neither shows nor hides it. Under row security,
// a row that is not found may only be hidden.
func (j *Judge) dropDeparted(v *scope.View, records []*journal.Record, seen []bool) error {
	if len(v.Identity) == 0 {
		return nil
	}
	keys := make([][]value.Value, len(records))
	for i, r := range records {
		if seen[i] && r.After != nil {
			keys[i] = schema.Pick(r.After.Row(v.Table), v.Identity)
			j.Lookups++
		}
	}
	present, err := j.Find(query.Lookup{View: v, By: v.Identity, Select: []expr.Expr{expr.Flag{Test: v.Owned()}}}, keys)
	if err != nil {
		return err
	}
	var doubtful []*journal.Record
	var places []int
	for i, r := range records {
		if now := present.First(keys[i]); keys[i] != nil && (now == nil || verdictOf(now[0]) != InScope) {
			doubtful, places = append(doubtful, r), append(places, i)
		}
	}
	deletes, err := j.deletesAfter(v, doubtful)
	if err != nil {
		return err
	}
	verdicts, err := j.recorded(v, deletes)
	if err != nil {
		return err
	}
	for i, place := range places {
		gone := present.First(keys[place]) == nil
		if deletes[i] == nil {
			seen[place] = gone && !j.IsSecured(v)
		} else {
			seen[place] = verdicts[i] == InScope || verdicts[i] == Unjudged && gone
		}
	}
	return nil
}

// maxLaterDeletes bounds the search for the deletes of one batch of rows.
const maxLaterDeletes = 4 * db.MaxBatchRows

// deletesAfter returns, for each record, the first later one that deleted its row and was not undone, or nil.
func (j *Judge) deletesAfter(v *scope.View, records []*journal.Record) ([]*journal.Record, error) {
	deletes := make([]*journal.Record, len(records))
	if len(records) == 0 {
		return deletes, nil
	}
	keys, oldest := make([]string, len(records)), records[0].ID
	for i, r := range records {
		keys[i], oldest = r.RowKey, min(oldest, r.ID)
	}
	slices.Sort(keys)
	later, err := j.Journal.Later(journal.Later{Table: v.Table, Keys: slices.Compact(keys), After: oldest, OnlyDeletes: true, Limit: maxLaterDeletes})
	if err != nil {
		return nil, err
	}
	undone, err := j.Journal.UndoneBy(later...)
	for i, r := range records {
		at := slices.IndexFunc(later, func(d *journal.Record) bool {
			return d.RowKey == r.RowKey && d.ID > r.ID && undone[d.ID] == "" && d.Unreadable == ""
		})
		if at >= 0 {
			deletes[i] = later[at]
		}
	}
	return deletes, err
}
