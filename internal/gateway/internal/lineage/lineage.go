// Package lineage says whether a row is the caller's when it is not in its table, or not as it was. Such a row is
// judged by the same tree as one that is: the values that said whose it was are handed to the database as a table
// of their own.
package lineage

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Judge asks the database whose rows are, and remembers its answers for the length of one call.
type Judge struct {
	*query.Call
	Journal *journal.Journal
	// Lookups counts the recorded rows that were looked for as they are now.
	Lookups int

	own      map[*scope.View]map[string]Verdict // by the ExactText of the RuleColumns
	security map[*catalog.Table]*db.RowPolicy
}

// NewJudge returns the judge of a call.
func NewJudge(c *query.Call, j *journal.Journal) *Judge {
	return &Judge{Call: c, Journal: j, own: map[*scope.View]map[string]Verdict{}, security: map[*catalog.Table]*db.RowPolicy{}}
}

// Verdict is what a lineage says of the caller's scope. That on several is the least of them.
type Verdict uint8

// The verdicts.
const (
	OutOfScope Verdict = iota
	Unjudged           // it lacks a parent or a column that the scope has now
	InScope
)

func verdictOf(flag value.Value) Verdict {
	if flag.Int() == 1 {
		return InScope
	}
	return OutOfScope
}

// Columns returns all that a row's lineage depends on.
func Columns(v *scope.View) []*catalog.Column {
	if v.Parent == nil {
		return v.ScopeColumns
	}
	return slices.Concat(v.ScopeColumns, v.ViaKey.Columns)
}

// Trace returns the lineage that each row has now. With lock, its parents keep it until the commit.
func (j *Judge) Trace(v *scope.View, rows []schema.Row, lock bool) ([]journal.Lineage, error) {
	lineages := make([]journal.Lineage, len(rows))
	for i, row := range rows {
		own := journal.Ancestor{Table: v.Name}
		if row != nil {
			own.Row = make(journal.Image, len(v.ScopeColumns))
			for _, column := range v.ScopeColumns {
				own.Row[column.Name] = row[column.Index]
			}
		}
		lineages[i] = journal.Lineage{own}
	}
	if v.Parent == nil {
		return lineages, nil
	}
	parents, places, err := j.parentsOf(v, rows, lock)
	if err != nil {
		return nil, err
	}
	above, err := j.Trace(v.Parent, parents, lock)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		if row != nil {
			lineages[i][0].Via = v.ViaColumn.Name
			lineages[i] = append(lineages[i], above[places[i]]...)
		}
	}
	return lineages, nil
}

// parentsOf returns the rows' parents, with only the cells that Trace needs, and the place of each row's among
// them. The first is nil, for the rows that have none.
func (j *Judge) parentsOf(v *scope.View, rows []schema.Row, lock bool) (parents []schema.Row, places []int, err error) {
	parent, columns, targets := v.Parent, Columns(v.Parent), v.ViaKey.Targets(rows)
	lookup := query.Lookup{View: parent, By: v.ViaKey.ParentColumns, Select: append(parent.Refs(columns), expr.Flag{Test: parent.Own(parent.Range)})}
	if lock && parent.Filtered() {
		lookup.Lock = expr.ForShare
	}
	found, err := j.Find(lookup, targets)
	parents, places = []schema.Row{nil}, make([]int, len(rows))
	placeOf := map[string]int{}
	for i, target := range targets {
		text := value.ExactText(target)
		if cells := found.First(target); cells != nil && placeOf[text] == 0 {
			row := parent.NewRow(columns, cells)
			j.answers(parent)[value.ExactText(schema.Pick(row, parent.RuleColumns))] = verdictOf(cells[len(columns)])
			placeOf[text], parents = len(parents), append(parents, row)
		}
		places[i] = placeOf[text]
	}
	return parents, places, err
}

// Verdicts returns the verdict on each lineage.
func (j *Judge) Verdicts(v *scope.View, lineages []journal.Lineage) ([]Verdict, error) {
	verdicts := slices.Repeat([]Verdict{InScope}, len(lineages))
	if !v.Filtered() {
		return verdicts, nil
	}
	var rows [][]value.Value
	var places []int
	for i, l := range lineages {
		if len(l) == 0 || j.Schema.Catalog.Table(l[0].Table) != v.Table.Table {
			verdicts[i] = Unjudged
			continue
		}
		switch cells, whole := l[0].Row.Cells(v.RuleColumns); {
		case l[0].Row == nil:
			verdicts[i] = OutOfScope
		case !whole:
			verdicts[i] = Unjudged
		default:
			rows, places = append(rows, cells), append(places, i)
		}
	}
	if !expr.Is(v.Own(v.Range), true) {
		own, err := j.test(expr.Values{Like: v.Table.Table, Columns: v.RuleColumns, Rows: rows}, v.Own, j.answers(v))
		if err != nil {
			return nil, err
		}
		for i, place := range places {
			verdicts[place] = own[i]
		}
	}
	if v.Parent == nil {
		return verdicts, nil
	}
	above := make([]journal.Lineage, len(places))
	for i, place := range places {
		if l := lineages[place]; verdicts[place] == InScope && l[0].Via == v.ViaColumn.Name {
			above[i] = l[1:]
		}
	}
	parents, err := j.Verdicts(v.Parent, above)
	for i, parent := range parents {
		verdicts[places[i]] = min(verdicts[places[i]], parent)
	}
	return verdicts, err
}

// AllInScope reports whether every lineage is in scope.
func (j *Judge) AllInScope(v *scope.View, lineages []journal.Lineage) (bool, error) {
	verdicts, err := j.Verdicts(v, lineages)
	return err == nil && slices.Min(append(verdicts, InScope)) == InScope, err
}

// WouldBeInScope reports whether every row, which the table need not have, would be the caller's as its parents are now.
func (j *Judge) WouldBeInScope(v *scope.View, rows ...schema.Row) (bool, error) {
	inScope, err := j.EachWouldBeInScope(v, rows)
	return err == nil && !slices.Contains(inScope, false), err
}

// EachWouldBeInScope is WouldBeInScope for each row.
func (j *Judge) EachWouldBeInScope(v *scope.View, rows []schema.Row) ([]bool, error) {
	inScope := slices.Repeat([]bool{true}, len(rows))
	if !v.Filtered() || len(rows) == 0 {
		return inScope, nil
	}
	lineages, err := j.Trace(v, rows, false)
	if err != nil {
		return nil, err
	}
	verdicts, err := j.Verdicts(v, lineages)
	for i, verdict := range verdicts {
		inScope[i] = verdict == InScope
	}
	return inScope, err
}

// NoteOwn notes that a row's own columns pass the rule, so that the database is not asked.
func (j *Judge) NoteOwn(v *scope.View, row schema.Row) {
	j.answers(v)[value.ExactText(schema.Pick(row, v.RuleColumns))] = InScope
}

func (j *Judge) answers(v *scope.View) map[string]Verdict {
	if j.own[v] == nil {
		j.own[v] = map[string]Verdict{}
	}
	return j.own[v]
}

// test has the database say whether each of some rows passes a test. known holds the earlier answers.
func (j *Judge) test(values expr.Values, test func(*expr.Range) expr.Expr, known map[string]Verdict) ([]Verdict, error) {
	texts := make([]string, len(values.Rows))
	var asked [][]value.Value
	for i, row := range values.Rows {
		texts[i] = value.ExactText(row)
		if _, answered := known[texts[i]]; !answered {
			asked, known[texts[i]] = append(asked, row), Unjudged
		}
	}
	rows := &expr.Range{}
	values.Rows = asked
	flags, err := j.OnValues(rows, values, expr.Flag{Test: test(rows)})
	if err != nil {
		return nil, err
	}
	for i, flag := range flags {
		if flag != nil {
			known[value.ExactText(asked[i])] = verdictOf(flag[0])
		}
	}
	verdicts := make([]Verdict, len(texts))
	for i, text := range texts {
		verdicts[i] = known[text]
	}
	return verdicts, nil
}
