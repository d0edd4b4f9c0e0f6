package schema

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Table is a live table with all that the manifest says of it.
type Table struct {
	*catalog.Table
	// Entity is never nil. Unless Listed, the manifest does not name the table, and Entity has only its name.
	Entity *manifest.Entity
	Listed bool
	// Twin, unless nil, is a second entity that is this table too, under another spelling.
	Twin *manifest.Entity
	// FieldColumns holds the column of each of the entity's Fields, or nil where the database has none.
	FieldColumns []*catalog.Column
	// Identity tells rows apart: the primary key, else the manifest's, else a unique index. It may be empty.
	Identity []*catalog.Column
	// Key is Identity if the database enforces that, and else empty.
	Key []*catalog.Column
	// ScopeColumns are those of the owner, unit and team columns that exist.
	ScopeColumns []*catalog.Column
	// SoftDelete, unless nil, marks deleted rows.
	SoftDelete *catalog.Column
	// Parents are the keys by which its rows name others: the manifest's references, and then the database's own.
	// Children are the keys that name its rows. Both are complete only if Listed.
	Parents, Children []*ForeignKey
	// ViaColumn is the column that "via" names, or nil. ViaKeys are the keys that it may mean, which should be one.
	ViaColumn *catalog.Column
	ViaKeys   []*ForeignKey
	// Lacks are the needs that the database does not meet.
	Lacks []Need
	// Unbound is set, by whoever binds the Schema, if one of its rules or values does not bind.
	Unbound bool

	types  []value.Type // by column
	misfit bool         // a field's form does not fit its column
}

func newTable(live *catalog.Table, e *manifest.Entity) *Table {
	t := &Table{Table: live, Entity: e, Listed: e != nil, Identity: live.Key, types: make([]value.Type, len(live.Columns))}
	if e == nil {
		t.Entity = &manifest.Entity{Table: live.Name, Slug: live.Name}
	}
	for i, column := range live.Columns {
		t.types[i] = column.Type
	}
	var key []*catalog.Column
	for _, f := range t.Entity.Fields {
		column := live.Column(f.Name)
		t.FieldColumns = append(t.FieldColumns, column)
		if column != nil && f.HasType() {
			t.types[column.Index] = f.Type
			t.misfit = t.misfit || f.Type.Form != nil && !f.Type.Form.Fits(column.Type, column.Loose)
		}
		if f.PK {
			key = append(key, column)
		}
	}
	if (len(live.Key) == 0 || live.KeyIsIndex) && len(key) > 0 && !slices.Contains(key, nil) {
		t.Identity = key
	}
	if live.IsKey(t.Identity) {
		t.Key = t.Identity
	}
	if scope := t.Entity.Scope; scope != nil {
		for _, name := range []string{scope.OwnerColumn, scope.UnitColumn, scope.TeamColumn} {
			if column := t.Named(name); column != nil {
				t.ScopeColumns = append(t.ScopeColumns, column)
			}
		}
		t.ViaColumn = t.Named(scope.Via)
	}
	if name, assumed := t.Entity.SoftDeleteColumn(); !assumed || live.Column(name) != nil {
		t.SoftDelete = t.Named(name)
	}
	return t
}

// Named returns the column that the manifest calls by its field's name or by its own, or nil.
func (t *Table) Named(name string) *catalog.Column {
	if name == "" {
		return nil
	}
	column := t.Column(name)
	if f := t.Entity.Field(name); f != nil && (column == nil || f.Wire == name) {
		return t.Column(f.Name)
	}
	return column
}

// Require is Named for a column without which a rule or a query would be dropped.
func (t *Table) Require(name string) (*catalog.Column, error) {
	column := t.Named(name)
	if column == nil {
		return nil, refusal.Setup.Errorf("The manifest names a column that %q does not have. Tell the user to run `postern lint`.", t.Entity.Table)
	}
	return column, nil
}

// Check returns a refusal if the table cannot be scoped for any caller.
func (t *Table) Check() error {
	if t.Twin != nil {
		return refusal.Setup.Errorf("The manifest has %q and %q, which are one table, so it could have two policies. Tell the user to run `postern lint`.", t.Entity.Table, t.Twin.Table)
	}
	if t.Unbound {
		return t.ErrUnbound()
	}
	if t.misfit {
		return refusal.Setup.Errorf("A field of %q has a stored_as or an enum that its column cannot hold. Tell the user to run `postern lint`.", t.Entity.Table)
	}
	for _, need := range t.Lacks {
		if _, err := t.Require(need.Name); need.Closes {
			return err
		}
	}
	return nil
}

// Need is a column that a table's guards rest on.
type Need struct {
	Name string // as the manifest has it
	As   string // such as "its owner column"
	// Closes is false for a scope that the settings switch off.
	Closes bool
	IsKey  bool
}

// findLacks sets Lacks. A deleted_at that the manifest lists is known to have marked deleted rows, which would show without it.
func (t *Table) findLacks(rowScope bool) {
	const itsKey = "its key"
	need := func(name, as string, closes bool) {
		if name != "" && t.Named(name) == nil {
			t.Lacks = append(t.Lacks, Need{Name: name, As: as, Closes: closes, IsKey: as == itsKey})
		}
	}
	for _, f := range t.Entity.Key {
		need(f.Wire, itsKey, true)
	}
	if s := t.Entity.Scope; s != nil {
		need(s.OwnerColumn, "its owner column", rowScope)
		need(s.UnitColumn, "its unit column", rowScope)
		need(s.TeamColumn, "its team column", rowScope)
		need(s.Via, "its via", rowScope)
	}
	if name, assumed := t.Entity.SoftDeleteColumn(); !assumed || t.Entity.Column(name) != nil {
		need(name, "the mark of its deleted rows", true)
	}
}

// ErrUnbound returns the refusal for a rule that does not fit the schema. It quotes none of the rule.
func (t *Table) ErrUnbound() error {
	return refusal.Setup.Errorf("A rule or a value of %q does not fit the database, so its tools are closed. Tell the user to run `postern lint`.", t.Entity.Table)
}

// TypeOf returns a column's type: the manifest's, which may be more exact, if it declares one.
func (t *Table) TypeOf(column *catalog.Column) value.Type {
	if column.Index < len(t.Columns) && t.Columns[column.Index] == column {
		return t.types[column.Index]
	}
	return column.Type // a row's number, or a column that the account cannot see
}

// IsKey reports whether the columns name at most one row. A view has no keys, so there the manifest is trusted.
func (t *Table) IsKey(columns []*catalog.Column) bool {
	return t.View || columns[0].Unique || slices.Equal(t.Identity, columns) ||
		slices.ContainsFunc(t.Referrers, func(fk *catalog.ForeignKey) bool { return slices.Equal(fk.ParentColumns, columns) })
}

// Row is a whole row: a stored value for each of its table's columns.
type Row = []value.Value

// NewRow returns a row of NULLs, but for some columns.
func (t *Table) NewRow(columns []*catalog.Column, cells []value.Value) Row {
	return With(make(Row, len(t.Columns)), columns, cells)
}

// KeyOf returns a text that tells a row from the table's others.
func (t *Table) KeyOf(row Row) string { return value.ExactText(Pick(row, t.Identity)) }

// With returns a copy of a row that has other cells in some columns.
func With(row Row, columns []*catalog.Column, cells []value.Value) Row {
	row = slices.Clone(row)
	for i, column := range columns {
		row[column.Index] = cells[i]
	}
	return row
}

// Pick returns a row's cells in some columns. A nil row has none.
func Pick(row Row, columns []*catalog.Column) []value.Value {
	if row == nil {
		return nil
	}
	cells := make([]value.Value, len(columns))
	for i, column := range columns {
		cells[i] = row[column.Index]
	}
	return cells
}

// PickAll is Pick for each row.
func PickAll(rows []Row, columns []*catalog.Column) [][]value.Value {
	picked := make([][]value.Value, len(rows))
	for i, row := range rows {
		picked[i] = Pick(row, columns)
	}
	return picked
}

// EventsOf returns the statements that a verb needs. A delete needs the one that would undo it too.
func EventsOf(verb manifest.Verb, softDeletes bool) (events []catalog.Event) {
	if verb.Deletes() && !softDeletes {
		events = append(events, catalog.Delete, catalog.Insert)
	}
	if verb.Creates() {
		events = append(events, catalog.Insert)
	}
	if verb.Updates() || verb.Deletes() && softDeletes {
		events = append(events, catalog.Update)
	}
	return events
}
