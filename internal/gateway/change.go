package gateway

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// change is all that one write did.
type change struct {
	id, undoes string
	op         Op
	// rows start with one of the tool's own table. New or deleted rows come after those that they refer to.
	rows []*rowChange
	// duplicates is an import's report, for its preview.
	duplicates duplicates
}

func single(rc *rowChange, err error) (*change, error) {
	if err != nil {
		return nil, err
	}
	return &change{op: rc.op, rows: []*rowChange{rc}}, nil
}

// rowChange is what happened to one row. before and after have a cell for each column of the table,
// and are nil where there was no row.
type rowChange struct {
	src           *source
	op            Op
	before, after []value.Value
	assigned      []*catalog.Column
	// unknown are the columns that the table has gained since the change was journaled.
	unknown []*catalog.Column
	// lost is set if the change took a value from a column that the table no longer has.
	lost bool
	// scope and loss are the journal's Scope and Loss.
	scope []lineage
	loss  string
}

// latest returns the row as it last was.
func (rc *rowChange) latest() []value.Value {
	if rc.after != nil {
		return rc.after
	}
	return rc.before
}

// sides returns the row before the change and after it, where there was one.
func (rc *rowChange) sides() [][]value.Value {
	return slices.DeleteFunc([][]value.Value{rc.before, rc.after}, func(row []value.Value) bool { return row == nil })
}

// traceAll adds to each row's scope the lineage of the side that pick returns, unless that is nil. The parents
// keep their owners until the commit.
func traceAll(rows []*rowChange, pick func(*rowChange) []value.Value) error {
	for run := range runs(rows) {
		sides := rowsOf(run, pick)
		lineages, err := run[0].src.trace(sides, true)
		if err != nil {
			return err
		}
		for i, rc := range run {
			if sides[i] != nil && (len(rc.scope) == 0 || !slices.EqualFunc(rc.scope[0], lineages[i], ancestor.equal)) {
				rc.scope = append(rc.scope, lineages[i])
			}
		}
	}
	return nil
}

func sideBefore(rc *rowChange) []value.Value {
	if rc.scope != nil { // a cascade traces its rows while their parents are there
		return nil
	}
	return rc.before
}

func sideAfter(rc *rowChange) []value.Value {
	// A row that keeps its owner and its parent has one lineage.
	src := rc.src
	columns := src.scopeColumns()
	if src.via != nil {
		columns = append(columns, src.via.ours...)
	}
	if rc.before != nil && rc.after != nil && slices.Equal(pickCells(rc.before, columns), pickCells(rc.after, columns)) {
		return nil
	}
	return rc.after
}

// checkKept notes whose each row was and is. It refuses a write that leaves one out of the caller's scope, as a
// default, a trigger, or a parent that has just changed hands can bring about. The parents are locked only now: a
// trigger that updates one would otherwise deadlock two writes under it.
func (ch *change) checkKept() error {
	if err := cmp.Or(traceAll(ch.rows, sideBefore), traceAll(ch.rows, sideAfter)); err != nil {
		return err
	}
	lead := ch.rows[0]
	for run := range runs(ch.rows) {
		src := run[0].src
		kept, err := src.allJudged(ch.lineagesOf(run))
		switch {
		case err != nil:
			return err
		case !kept && run[0] != lead:
			return refuse("The write would leave rows of %q out of your reach, so nothing was written.", src.table.Name)
		case !kept:
			return src.errNotKept()
		}
	}
	src := lead.src
	if src.via == nil || ch.op == OpUndo || ch.op == OpDelete {
		return nil
	}
	for _, rc := range ch.rows {
		if src.c.seen[seenKey(src.via.to.table, src.via.theirs, pickCells(rc.after, src.via.ours))] {
			continue
		}
		hidden, err := src.underDeleted(rc.after)
		if err != nil || hidden {
			return cmp.Or(err, src.errNotKept())
		}
	}
	return nil
}

// lineagesOf returns those that must be in a caller's scope for some of the change's rows to be theirs. A row
// that ON DELETE SET NULL leaves with no parent is nobody's, and that side of it does not count.
func (ch *change) lineagesOf(rows []*rowChange) (lineages []lineage) {
	for _, rc := range rows {
		detached := func(row []value.Value) bool {
			return rc != ch.rows[0] && len(rc.scope) > 1 && !slices.ContainsFunc(pickCells(row, rc.assigned), func(v value.Value) bool { return !v.IsNull() })
		}
		for i, l := range rc.scope {
			if !detached(rc.sides()[i]) {
				lineages = append(lineages, l)
			}
		}
	}
	return lineages
}

func (src *source) errNotKept() error {
	if src.via != nil {
		return refuse("The row would not belong to any %s that was found, so nothing was written.", src.via.to.entity.Slug)
	}
	return refuse("The database would give the row to someone else, so nothing was written. Tell the user.")
}
