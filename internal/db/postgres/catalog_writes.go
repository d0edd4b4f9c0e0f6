package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// This file reads what comes between a write and its rows: inheritance, triggers and rules.

const (
	heirsQuery = `WITH RECURSIVE line (parent, heir) AS (
			SELECT inhparent, inhrelid FROM pg_inherits JOIN pg_class c ON c.oid = inhparent AND c.relkind = 'r'
			UNION SELECT parent, inhrelid FROM line JOIN pg_inherits ON inhparent = heir)
		SELECT parent, heir, has_table_privilege(heir, 'INSERT') AND has_schema_privilege(c.relnamespace, 'USAGE')
		FROM line JOIN pg_class c ON c.oid = heir ORDER BY 1, 2`

	// Of tgtype, 1 is FOR EACH ROW, 2 is BEFORE and 4 is INSERT.
	triggersQuery = `SELECT tgrelid, tgname, tgtype & 7 = 7, CASE WHEN tgtype & 7 = 7 THEN p.prosrc END, p.proname, tgargs
		FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal AND tgenabled <> 'D' ORDER BY 2`

	rulesQuery = `SELECT ev_class, rulename, CASE ev_type WHEN '2' THEN 'UPDATE' WHEN '3' THEN 'INSERT' ELSE 'DELETE' END,
			is_instead, ev_qual::text = '<>'
		FROM pg_rewrite WHERE ev_type <> '1' AND ev_enabled IN ('O', 'A') ORDER BY 2`
)

func (r *catalogReader) readHeir(row []value.Value) {
	parent, heir := r.tables[row[0].Int()], r.tables[row[1].Int()]
	if parent == nil || heir == nil {
		return
	}
	parent.Home = &catalog.Column{Name: "tableoid", SQL: "tableoid", Type: value.Type{Kind: value.Integer}, NotNull: true}
	parent.ID = row[0].Int()
	parent.Heirs = append(parent.Heirs, catalog.Heir{Table: heir.Table, ID: row[1].Int(), Insertable: row[2].Int() == 1})
	heir.ancestors = append(heir.ancestors, parent)
}

// fillers are the trigger functions that come with the server, and fill the column that their first argument names.
var fillers = []string{"tsvector_update_trigger", "tsvector_update_trigger_column", "autoinc", "insert_username"}

func (r *catalogReader) readTrigger(row []value.Value) {
	t := r.tables[row[0].Int()]
	if t == nil {
		return
	}
	for _, through := range append([]*relation{r.rootOf(t)}, t.ancestors...) {
		through.addTrigger(row[1].String())
	}
	if row[2].Int() != 1 {
		return
	}
	t = r.rootOf(t)
	t.NoteBeforeInsert(row[3].String())
	first, _, _ := strings.Cut(row[5].String(), "\x00")
	if c := t.Column(first); c != nil && slices.Contains(fillers, row[4].String()) {
		c.Filled = true
	}
	if t.Inherited {
		t.Routing = catalog.ByTrigger
	}
}

// readRule leaves a rule with a condition to be tried: a write that it turns aside reaches too few rows, and is taken back.
func (r *catalogReader) readRule(row []value.Value) {
	t := r.tables[row[0].Int()]
	if t == nil {
		return
	}
	t.addTrigger(row[1].String())
	switch event, instead, always := catalog.Event(row[2].String()), row[3].Int() == 1, row[4].Int() == 1; {
	case !instead:
	case event == catalog.Insert && (t.Inherited || !always):
		t.Routing = catalog.ByRule
	case always:
		t.Replaced = append(t.Replaced, event)
	}
}

func (t *relation) addTrigger(name string) {
	if !slices.Contains(t.Triggers, name) {
		t.Triggers = append(t.Triggers, name)
	}
}

// Defaults runs the column's own expression, as an INSERT by the same account would.
func (d *dialect) Defaults(ctx context.Context, c *db.Conn, t *catalog.Table, column *catalog.Column, n int) ([][]value.Value, error) {
	s := db.NewSQL(d, `SELECT 'CAST((' || CASE WHEN attidentity = '' THEN pg_get_expr(adbin, adrelid)
			ELSE 'nextval(' || quote_literal(pg_get_serial_sequence(attrelid::regclass::text, attname)) || ')' END
			|| ') AS ' || format_type(atttypid, atttypmod) || ')'
		FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attrelid = `).
		BindText(t.SQL).Add("::text::regclass AND attname = ").BindText(column.Name)
	expression, err := c.Value(ctx, s)
	if err != nil || expression.IsNull() {
		return nil, err
	}
	s = db.NewSQL(d, "SELECT ", d.Read(db.Operand{Expr: "drawn", Column: column, Type: column.Type}), " FROM (SELECT ", expression.String(), " AS drawn FROM generate_series(1, ")
	return c.Rows(ctx, s.Bind(value.Int(int64(n))).Add("::int)) defaults"))
}
