package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// catalogReader builds a catalog from the rows of those statements.
type catalogReader struct {
	d       *dialect
	catalog catalog.Catalog
	types   typeCatalog
	tables  map[int64]*relation
	keys    []*keyConstraint
	indexes []db.IndexPart
}

// relation is any table of the database, even one that the account cannot see.
type relation struct {
	*catalog.Table
	visible bool
	root    int64 // of a partition
	// ancestors are the tables from which it inherits.
	ancestors []*relation
}

// keyConstraint is a foreign key or, with no parent, a primary one.
type keyConstraint struct {
	oid                    int64
	child, parent          *relation
	columns, parentColumns []string
	onDelete, onUpdate     catalog.Action
}

func (d *dialect) ReadCatalog(ctx context.Context, c *db.Conn) (*catalog.Catalog, error) {
	r := &catalogReader{d: d, types: typeCatalog{byOID: map[int64]*typeRow{}}, tables: map[int64]*relation{}}
	for _, step := range []struct {
		query string
		read  func([]value.Value)
	}{
		{localeQuery, r.readLocale}, {typesQuery, r.readType}, {labelsQuery, r.readLabel}, {tablesQuery, r.readTable},
		{columnsQuery, r.readColumn}, {keysQuery, r.readKey}, {indexesQuery, r.readIndex}, {trigramsQuery, r.readTrigrams},
		{heirsQuery, r.readHeir}, {triggersQuery, r.readTrigger}, {rulesQuery, r.readRule}, {deferrableQuery, r.readDeferrable},
	} {
		err := c.Query(ctx, db.NewSQL(d, step.query), func(row []value.Value) error {
			step.read(row)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, key := range r.keys {
		r.addKey(key)
	}
	db.AddIndexes(r.indexes)
	slices.SortFunc(r.catalog.Tables, func(a, b *catalog.Table) int { return strings.Compare(a.Name, b.Name) })
	return &r.catalog, nil
}

func (r *catalogReader) readLocale(row []value.Value) {
	r.types.moneyScale = int(row[0].Int())
	if !row[1].IsNull() {
		r.types.foldCase = " COLLATE pg_catalog." + r.d.Quote(row[1].String())
		r.d.foldCase.Store(r.types.foldCase)
	}
}

func (r *catalogReader) readDeferrable(row []value.Value) {
	r.catalog.NothingDeferrable = row[0].Int() == 0
}

func (r *catalogReader) readType(row []value.Value) {
	r.types.byOID[row[0].Int()] = &typeRow{
		name: row[1].String(), kind: row[2].String(), base: row[3].Int(), elem: row[4].Int(),
		modifier: int(row[5].Int()), notNull: row[6].Int() == 1, filled: row[7].Int() == 1,
	}
}

func (r *catalogReader) readLabel(row []value.Value) {
	if t := r.types.byOID[row[0].Int()]; t != nil {
		t.labels = append(t.labels, row[1].String())
	}
}

func (r *catalogReader) readTable(row []value.Value) {
	schema, name, kind := row[1].String(), row[2].String(), row[3].String()
	onPath, populated, extension := row[4].Int() == 1, row[7].Int() == 1, row[9].Int() == 1
	t := &relation{visible: row[5].Int() == 1, root: row[6].Int()}
	t.Table = db.NewTable(name, r.d.Quote(schema)+"."+r.d.Quote(name), kind == "v" || kind == "m", "")
	t.Own, t.Comment = t.Own || row[8].Int() == 1, row[10].String()
	t.RowSecurity, t.Inherited = row[11].Int() == 1, row[12].Int() == 1
	// A lock takes the right to update, and passes over the rows that a policy would not let the account update.
	if row[13].Int() == 1 && (kind == "r" || kind == "p") {
		t.ShareLock = " FOR SHARE"
	}
	r.tables[row[0].Int()] = t
	if !onPath {
		t.Name = schema + "." + name
	}
	switch {
	case !populated:
		t.Unreadable = "it is a materialized view that has yet to be refreshed"
	case kind == "f":
		t.Unwritable = "it is a foreign table, so a write would not be in one transaction with its record"
	case t.root != 0:
		t.Unwritable = "it is a partition; write to the table that it is part of"
	}
	// An account may be allowed to add to Postern's tables but not to read them.
	if !t.visible && !t.Own || r.catalog.Exact(t.Name) != nil {
		return
	}
	t.Qualified = schema + "." + name
	if t.root != 0 || extension {
		r.catalog.AddUnlisted(t.Table)
	} else {
		r.catalog.Add(t.Table)
	}
}

func (r *catalogReader) readColumn(row []value.Value) {
	t := r.tables[row[0].Int()]
	if t == nil {
		return
	}
	if t.visible && row[9].Int() != 1 {
		t.Unwritable = "the account may not read all of its columns, so a write could not be recorded whole"
		return
	}
	identity := row[6].String()
	c := &catalog.Column{
		Name: row[1].String(), NotNull: row[4].Int() == 1, HasDefault: row[5].Int() == 1,
		AutoOnly: identity == "a", Generated: row[7].String() != "", Comment: row[10].String(),
	}
	db.AddColumn(r.d, t.Table, c)
	r.types.describe(c, row[2].Int(), int(row[3].Int()), false)
	c.Auto = identity != "" || row[8].Int() == 1 && c.Type.Kind.IsNumber()
}

var actions = map[string]string{"c": string(catalog.Cascade), "n": string(catalog.SetNull), "d": string(catalog.SetDefault)}

func (r *catalogReader) readKey(row []value.Value) {
	child, parent := r.tables[row[1].Int()], r.tables[row[2].Int()]
	if child == nil || parent == nil && row[2].Int() != 0 {
		return
	}
	if len(r.keys) == 0 || r.keys[len(r.keys)-1].oid != row[0].Int() {
		r.keys = append(r.keys, &keyConstraint{
			oid: row[0].Int(), child: child, parent: parent,
			onDelete: catalog.ParseAction(actions[row[3].String()]), onUpdate: catalog.ParseAction(actions[row[4].String()]),
		})
	}
	key := r.keys[len(r.keys)-1]
	key.columns, key.parentColumns = append(key.columns, row[5].String()), append(key.parentColumns, row[6].String())
}

func (r *catalogReader) addKey(key *keyConstraint) {
	columns := key.child.columns(key.columns)
	if key.parent == nil {
		key.child.Key = columns
		return
	}
	parent := r.rootOf(key.parent)
	fk := &catalog.ForeignKey{
		Child: key.child.Table, Columns: columns, Parent: parent.Table, ParentColumns: parent.columns(key.parentColumns),
		OnDelete: key.onDelete, OnUpdate: key.onUpdate,
	}
	switch {
	case !parent.visible || fk.ParentColumns == nil:
	case key.child.visible && columns != nil:
		fk.Register()
	case fk.OnDelete != catalog.Restrict || fk.OnUpdate != catalog.Restrict:
		// The server cascades whatever the account may see. So the check for such rows is still made, and
		// the server's refusal of it stops the write.
		fk.Columns = nil
		for _, name := range key.columns {
			fk.Columns = append(fk.Columns, &catalog.Column{Name: name, SQL: r.d.Quote(name)})
		}
		parent.Referrers = append(parent.Referrers, fk)
	}
}

// columns returns the named columns, or nil if the account cannot see them all.
func (t *relation) columns(list []string) (columns []*catalog.Column) {
	for _, name := range list {
		column := t.Column(name)
		if column == nil || column.Name != name {
			return nil
		}
		columns = append(columns, column)
	}
	return columns
}

// rootOf returns the table through which t is written.
func (r *catalogReader) rootOf(t *relation) *relation {
	if root := r.tables[t.root]; root != nil {
		return root
	}
	return t
}

func (r *catalogReader) readIndex(row []value.Value) {
	if t := r.tables[row[0].Int()]; t != nil {
		r.indexes = append(r.indexes, db.IndexPart{Table: t.Table, Index: row[1].String(), Column: t.Column(row[2].String()), Unique: row[3].Int() == 1})
	}
}
