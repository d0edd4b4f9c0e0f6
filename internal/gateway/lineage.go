package gateway

import (
	"maps"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// A row that is not in its table, or not as it was, is judged by the same SQL as one that is: the values that said
// whose it was are handed to the database as a table of their own.

// lineage says whose a row was at one moment: the row itself, and then each parent that via led to.
type lineage []ancestor

// ancestor is one row of a lineage.
type ancestor struct {
	Table string `json:"table"`
	// Row holds the owner, unit and team columns. It is nil if there was no such row.
	Row image  `json:"row"`
	Via string `json:"via,omitempty"` // the column that led to the next
}

func (a ancestor) equal(b ancestor) bool {
	return a.Table == b.Table && a.Via == b.Via && (a.Row == nil) == (b.Row == nil) && maps.Equal(a.Row, b.Row)
}

// parentsDiffer reports whether two lineages of a row disagree on whose a parent is.
func (l lineage) parentsDiffer(other lineage) bool {
	for hop := 1; hop < min(len(l), len(other)) && l[hop].Table == other[hop].Table; hop++ {
		for name, was := range l[hop].Row {
			if now, known := other[hop].Row[name]; known && now != was {
				return true
			}
		}
	}
	return false
}

// scopeColumns returns the columns that say whose a row is, whoever the caller is.
func (src *source) scopeColumns() (columns []*catalog.Column) {
	if scope := src.entity.Scope; scope != nil {
		for _, name := range []string{scope.OwnerColumn, scope.UnitColumn, scope.TeamColumn} {
			if name == "" {
				continue
			}
			if x, err := src.column(name); err == nil {
				columns = append(columns, x.Column)
			}
		}
	}
	return columns
}

// trace returns the lineage that each whole row has now. With lock, its parents keep it until the commit.
func (src *source) trace(rows [][]value.Value, lock bool) ([]lineage, error) {
	lineages, columns := make([]lineage, len(rows)), src.scopeColumns()
	for i, row := range rows {
		own := ancestor{Table: src.table.Name}
		if row != nil {
			own.Row = make(image, len(columns))
			for _, column := range columns {
				own.Row[column.Name] = row[column.Index]
			}
		}
		lineages[i] = lineage{own}
	}
	if src.via == nil {
		return lineages, nil
	}
	parents, places, err := src.via.parentsOf(rows, lock)
	if err != nil {
		return nil, err
	}
	above, err := src.via.to.trace(parents, lock)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		if row != nil {
			lineages[i][0].Via = src.viaName()
			lineages[i] = append(lineages[i], above[places[i]]...)
		}
	}
	return lineages, nil
}

func (src *source) viaName() string {
	x, _ := src.column(src.rows.Via) // bindVia has found it
	return x.Column.Name
}

// parentsOf returns the rows' parents, with only the cells that trace needs, and the place of each row's among
// them. The first is nil, for the rows that have none.
func (l *link) parentsOf(rows [][]value.Value, lock bool) (parents [][]value.Value, places []int, err error) {
	parent, suffix := l.to, ""
	if lock && parent.filtered() {
		suffix = parent.table.ShareLock
	}
	columns := parent.scopeColumns()
	if parent.via != nil {
		columns = append(columns, parent.via.ours...)
	}
	targets := make([][]value.Value, len(rows))
	for i, row := range rows {
		if row != nil {
			targets[i] = pickCells(row, l.ours)
		}
	}
	found, err := parent.lookUp(l.theirs, targets, suffix, func(s *db.SQL) {
		parent.whereOwn(s.Add("CASE WHEN "))
		s.Add(" THEN 1 ELSE 0 END")
		for _, x := range parent.operands(columns) {
			s.Add(", ", parent.c.conn.Read(x))
		}
	})
	parents, places = [][]value.Value{nil}, make([]int, len(rows))
	placeOf := map[string]int{}
	for text, cells := range found {
		row := (&assignments{columns: columns, values: cells[1:]}).over(make([]value.Value, len(parent.table.Columns)))
		parent.noteOwn(row, cells[0].Int() == 1)
		placeOf[text], parents = len(parents), append(parents, row)
	}
	for i, target := range targets {
		places[i] = placeOf[exactText(target)]
	}
	return parents, places, err
}

// verdict is what a lineage says of the caller's scope. That on several is the least of them.
type verdict uint8

const (
	outOfScope verdict = iota
	unjudged           // it lacks a parent or a column that the scope has now
	inScope
)

// judge returns the verdict on each lineage.
func (src *source) judge(lineages []lineage) ([]verdict, error) {
	verdicts := slices.Repeat([]verdict{inScope}, len(lineages))
	if !src.filtered() {
		return verdicts, nil
	}
	var rows [][]value.Value
	var places []int
	for i, l := range lineages {
		if len(l) == 0 || src.c.catalog.Table(l[0].Table) != src.table {
			verdicts[i] = unjudged
			continue
		}
		cells, whole := l[0].Row.cells(src.ruleColumns())
		switch {
		case l[0].Row == nil:
			verdicts[i] = outOfScope
		case !whole:
			verdicts[i] = unjudged
		default:
			rows, places = append(rows, cells), append(places, i)
		}
	}
	own, err := src.areOwn(rows)
	if err != nil {
		return nil, err
	}
	above := make([]lineage, len(rows))
	for i, place := range places {
		verdicts[place] = own[i]
		if l := lineages[place]; own[i] == inScope && src.via != nil && l[0].Via == src.viaName() {
			above[i] = l[1:]
		}
	}
	if src.via == nil {
		return verdicts, nil
	}
	parents, err := src.via.to.judge(above)
	for i, parent := range parents {
		verdicts[places[i]] = min(verdicts[places[i]], parent)
	}
	return verdicts, err
}

// allInScope reports whether every whole row, which the table need not have, would be the caller's as its parents are now.
func (src *source) allInScope(rows [][]value.Value) (bool, error) {
	if !src.filtered() {
		return true, nil
	}
	lineages, err := src.trace(rows, false)
	if err != nil {
		return false, err
	}
	return src.allJudged(lineages)
}

// allJudged reports whether every lineage is in scope.
func (src *source) allJudged(lineages []lineage) (bool, error) {
	verdicts, err := src.judge(lineages)
	return err == nil && slices.Min(append(verdicts, inScope)) == inScope, err
}

// ruleColumns returns the columns that whereOwn reads.
func (r *reach) ruleColumns() (columns []*catalog.Column) {
	if r.team != nil {
		columns = append(columns, r.team.Column)
	}
	for _, m := range r.anyOf {
		if !slices.Contains(columns, m.Column) {
			columns = append(columns, m.Column)
		}
	}
	return columns
}

// noteOwn keeps what the database has said of a whole row's own columns, so that it is not asked again.
func (src *source) noteOwn(row []value.Value, own bool) {
	if src.judged == nil {
		src.judged = map[string]verdict{}
	}
	v := outOfScope
	if own {
		v = inScope
	}
	src.judged[exactText(pickCells(row, src.ruleColumns()))] = v
}

// areOwn returns the verdict of whereOwn on rows of the ruleColumns.
func (src *source) areOwn(rows [][]value.Value) ([]verdict, error) {
	if !src.rows.Filtered() {
		return slices.Repeat([]verdict{inScope}, len(rows)), nil
	}
	if src.judged == nil {
		src.judged = map[string]verdict{}
	}
	return src.testRows(src.alias, src.ruleColumns(), rows, src.judged, src.whereOwn)
}

// maxTestedRows keeps a UNION within what every database takes.
const maxTestedRows = 200

// testRows has the database say whether each row, of some of the table's columns, passes a test that names it as
// alias. known holds the earlier answers.
func (src *source) testRows(alias string, columns []*catalog.Column, rows [][]value.Value, known map[string]verdict, test func(*db.SQL)) ([]verdict, error) {
	texts := make([]string, len(rows))
	var asked [][]value.Value
	for i, row := range rows {
		texts[i] = exactText(row)
		if _, answered := known[texts[i]]; !answered {
			asked, known[texts[i]] = append(asked, row), unjudged
		}
	}
	var ask func(batch [][]value.Value) error
	ask = func(batch [][]value.Value) error {
		s := src.c.sql("SELECT postern_place, CASE WHEN ")
		test(s)
		src.valuesLike(s.Add(" THEN 1 ELSE 0 END FROM "), columns, batch).Add(" ", alias)
		err := src.c.conn.Query(src.c.ctx, s, func(row []value.Value) error {
			text := exactText(batch[row[0].Int()])
			if known[text] = outOfScope; row[1].Int() == 1 {
				known[text] = inScope
			}
			return nil
		})
		switch half := len(batch) / 2; {
		case !db.Is(err, db.BadValue):
			return err
		case half == 0: // its column has another type by now
			return nil
		default:
			if err := ask(batch[:half]); err != nil {
				return err
			}
			return ask(batch[half:])
		}
	}
	for batch := range slices.Chunk(asked, maxTestedRows) {
		if err := ask(batch); err != nil {
			return nil, err
		}
	}
	verdicts := make([]verdict, len(rows))
	for i, text := range texts {
		verdicts[i] = known[text]
	}
	return verdicts, nil
}

// valuesLike appends a derived table of rows, numbered in postern_place, whose columns have the names, types
// and collations of the table's own.
func (src *source) valuesLike(s *db.SQL, columns []*catalog.Column, rows [][]value.Value) *db.SQL {
	s.Add("(SELECT 0 AS postern_place")
	for _, column := range columns {
		s.Add(", ", column.SQL)
	}
	s.Add(" FROM ", src.table.SQL, " WHERE 1 = 0")
	for i, row := range rows {
		s.Add(" UNION ALL SELECT ", strconv.Itoa(i))
		for j, column := range columns {
			src.c.conn.Cell(s.Add(", "), src.operand(column), row[j])
		}
	}
	return s.Add(")")
}
