package write

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
)

// This file writes to a table whose rows may lie in others that inherit from it.

// insertRouted runs an INSERT whose rows a trigger or a rule may put elsewhere. It then does not return them, so their
// keys are drawn first.
func (tx *Tx) insertRouted(v *scope.View, rows []expr.Assignments) (made []schema.Row, err error) {
	rows, err = tx.withKeys(v, rows)
	if err != nil {
		return nil, err
	}
	lacksKey := func(row expr.Assignments) bool {
		return len(v.Identity) == 0 || slices.ContainsFunc(v.Identity, func(column *catalog.Column) bool { return !row.Has(column) })
	}
	if !slices.ContainsFunc(rows, lacksKey) {
		return tx.insertByKeys(v, returningRows(v, &expr.Insert{Into: v.Range, Rows: rows}))
	}
	for i := range rows {
		one, err := tx.insertAndFind(v, returningRows(v, &expr.Insert{Into: v.Range, Rows: rows[i : i+1]}))
		if err != nil {
			return nil, err
		}
		made = append(made, one...)
	}
	return made, nil
}

// withKeys returns the rows with what the database would give them in their key, and in any column that it numbers.
func (tx *Tx) withKeys(v *scope.View, given []expr.Assignments) ([]expr.Assignments, error) {
	rows := make([]expr.Assignments, len(given))
	for i, row := range given {
		rows[i] = expr.Assignments{Columns: slices.Clone(row.Columns), Values: slices.Clone(row.Values)}
	}
	for _, column := range v.Columns {
		if !column.Auto && (!column.HasDefault || column.Generated || !slices.Contains(v.Identity, column)) {
			continue
		}
		var lacking []int
		for i := range rows {
			if !rows[i].Has(column) {
				lacking = append(lacking, i)
			}
		}
		drawn, err := tx.Conn.Defaults(tx.Ctx, v.Table.Table, column, len(lacking))
		if err != nil {
			return nil, err
		}
		for i, cells := range drawn {
			rows[lacking[i]].Assign(column, cells[0])
		}
	}
	return rows, nil
}

// insertByKeys refuses a key that is taken, since no index holds across the tables.
func (tx *Tx) insertByKeys(v *scope.View, insert *expr.Insert) ([]schema.Row, error) {
	rows := make([]schema.Row, len(insert.Rows))
	for i, row := range insert.Rows {
		rows[i] = v.NewRow(row.Columns, row.Values)
	}
	taken, err := tx.Find(query.Lookup{View: v, By: v.Identity}, schema.PickAll(rows, v.Identity))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(rows, func(row schema.Row) bool { return len(taken[v.KeyOf(row)]) > 0 }) {
		fault := &db.Fault{Kind: db.Duplicate}
		for _, column := range v.Identity {
			fault.Columns = append(fault.Columns, column.Name)
		}
		return nil, fault
	}
	returned, err := tx.Rows(insert)
	if err != nil {
		return nil, err
	}
	if len(returned) == len(rows) { // none went elsewhere, and a trigger may have chosen other keys
		rows = returned
	}
	return tx.rereadKept(v, rows)
}

// HomesOf returns the heir that holds each row. That is the zero Heir for a row of the table itself, or one that is gone.
func (tx *Tx) HomesOf(v *scope.View, rows []schema.Row) ([]catalog.Heir, error) {
	homes := make([]catalog.Heir, len(rows))
	if v.Home == nil {
		return homes, nil
	}
	keys := schema.PickAll(rows, v.Identity)
	found, err := tx.Find(query.Lookup{View: v, By: v.Identity, Select: []expr.Expr{v.Ref(v.Home)}}, keys)
	for i, key := range keys {
		cells := found.First(key)
		if cells == nil || cells[0].Int() == v.ID {
			continue
		}
		at := slices.IndexFunc(v.Heirs, func(heir catalog.Heir) bool { return heir.ID == cells[0].Int() })
		if at < 0 {
			return nil, &db.Fault{Kind: db.SchemaChanged}
		}
		homes[i] = v.Heirs[at]
	}
	return homes, err
}

// noteHomes records which table holds each row that is to be deleted. It refuses one that would take more with it than
// the journal keeps.
func (tx *Tx) noteHomes(run []*journal.Row) error {
	v := run[0].View
	homes, err := tx.HomesOf(v, journal.Pick(run, (*journal.Row).Earliest))
	for i, home := range homes {
		why := ""
		switch {
		case home.Table == nil:
			continue
		case home.Prevents() != "":
			why = "and " + home.Prevents()
		case slices.ContainsFunc(home.Columns, func(column *catalog.Column) bool { return !column.Generated && v.Column(column.Name) == nil }):
			why = "whose further columns would be lost"
		case slices.ContainsFunc(home.Referrers, func(fk *catalog.ForeignKey) bool { return fk.OnDelete != catalog.Restrict }):
			why = "from which the database would cascade the delete"
		default:
			run[i].Home = home.Name
			continue
		}
		return ErrIrreversible(OnRow(v, run[i].Before, "is in a table that inherits from this one, "+why))
	}
	return err
}

// InsertAt is Insert for rows that are to go straight into the heir of that name, if it is there and the account may. It
// then returns none.
func (tx *Tx) InsertAt(v *scope.View, home string, rows ...expr.Assignments) ([]schema.Row, error) {
	at := slices.IndexFunc(v.Heirs, func(heir catalog.Heir) bool {
		return heir.Name == home && heir.Insertable && heir.Routing == catalog.NotRouted
	})
	if at < 0 {
		return tx.Insert(v, rows...)
	}
	if err := checkEvent(v, v.Heirs[at].Table, catalog.Insert); err != nil {
		return nil, err
	}
	into := *v.Table.Table // whose columns the heir has too
	into.SQL = v.Heirs[at].SQL
	_, err := tx.Exec(&expr.Insert{Into: &expr.Range{Source: expr.Table{Table: &into}}, Rows: rows})
	return nil, err
}
