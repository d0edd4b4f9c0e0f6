package gateway

import (
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/state"
)

// source is an entity as one caller meets it in one statement.
type source struct {
	c      *call
	entity *manifest.Entity
	table  *catalog.Table
	alias  string
	fields []field // the visible ones
	reach
	// security is the database's own policy, once securityRead. It is nil if that hides nothing.
	security     *db.RowPolicy
	securityRead bool
	guessed      *field // the masked one of which an import has several values
	withheld     bool   // the caller has no tool that reads the rows
	unit         string // that new rows are stamped with in the call's team, once it is known
	lookups      int    // of recorded rows as they are now, which is how history counts its work

	depth    int        // the relations between it and the tool's own table
	optional bool       // a joined parent, any of whose columns may be NULL
	related  []Relation // once they are needed
}

// field is a visible field of a source.
type field struct {
	db.Operand // Column is nil if the database has lost the column
	policy.Sight
	spec *manifest.Field
	src  *source
	name string // on the wire
}

// open binds an entity to the live schema and to the caller's reach.
func (c *call) open(e *manifest.Entity) (*source, error) {
	table := c.catalog.Table(e.Table)
	switch {
	case table == nil:
		return nil, refuse("The database has no table %q. Tell the user to run `postern lint`.", e.Table)
	case table.Own:
		return nil, refuse("%q shows Postern's own records, which no tool may do.", e.Table)
	case table.Unreadable != "":
		return nil, refuse("%q cannot be read: %s. Tell the user.", e.Table, table.Unreadable)
	}
	src := c.bare(e, table)
	src.fields = make([]field, 0, len(e.Fields))
	for _, spec := range e.Fields {
		if sight := c.Sight(spec); sight.Visible {
			f := field{Sight: sight, spec: spec, src: src, name: spec.Wire}
			if column := table.Column(spec.Name); column != nil {
				f.Operand = db.Operand{Expr: src.alias + "." + column.SQL, Column: column, Type: spec.Type}
			}
			src.fields = append(src.fields, f)
		}
	}
	if err := src.bindReach(c.caller, policy.RowsOf(c.m, c.caller, e), 0); err != nil {
		return nil, err
	}
	if src.rows.Bypass {
		c.record(state.ScopeBypass, e.Table)
	}
	return src, nil
}

// bare returns a source with no fields and no filter, for checks whose rows the caller never sees.
// e may be nil.
func (c *call) bare(e *manifest.Entity, table *catalog.Table) *source {
	if e == nil {
		e = &manifest.Entity{Table: table.Name, Slug: table.Name}
	}
	c.aliases++
	return &source{c: c, entity: e, table: table, alias: "t" + strconv.Itoa(c.aliases)}
}

// entityOf returns the manifest's entity for a table on the same connection, or nil.
func (src *source) entityOf(table *catalog.Table) *manifest.Entity {
	if e := db.EntityOf(table, src.c.m, src.entity.Connection); e != nil && src.c.catalog.Table(e.Table) == table {
		return e
	}
	return nil
}

// entityNamed returns the manifest's entity for a table as the journal names it, or nil.
func (c *call) entityNamed(connection, table string) *manifest.Entity {
	if live := c.catalog.Table(table); live != nil {
		return db.EntityOf(live, c.m, connection)
	}
	return c.m.Entity(connection, table)
}

// from returns the source for a FROM or a JOIN.
func (src *source) from() string { return src.table.SQL + " " + src.alias }

// operand returns any column of the table, with the manifest's type if it lists the column.
func (src *source) operand(column *catalog.Column) db.Operand {
	x := db.Operand{Expr: src.alias + "." + column.SQL, Column: column, Type: column.Type}
	if spec := src.entity.Column(column.Name); spec != nil && spec.Declared != "" {
		x.Type = spec.Type
	}
	return x
}

func (src *source) operands(columns []*catalog.Column) []db.Operand {
	operands := make([]db.Operand, len(columns))
	for i, column := range columns {
		operands[i] = src.operand(column)
	}
	return operands
}

// column returns a column that the manifest names by its field's name or its own, visible or not.
func (src *source) column(name string) (db.Operand, error) {
	column := src.table.Column(name)
	if spec := src.entity.Field(name); spec != nil && (column == nil || spec.Wire == name) {
		column = src.table.Column(spec.Name)
	}
	if column == nil {
		return db.Operand{}, refuse("The manifest names a column that %q does not have. Tell the user to run `postern lint`.", src.entity.Table)
	}
	return src.operand(column), nil
}

// field returns the field that an agent names. A hidden field is as unknown as one that does not exist.
// others are further names that the agent may have meant.
func (src *source) field(name string, others ...string) (*field, error) {
	for i := range src.fields {
		if f := &src.fields[i]; f.name == name {
			return f, f.check()
		}
	}
	known := append([]string{}, others...)
	for i := range src.fields {
		known = append(known, src.fields[i].name)
	}
	hint := names.Hint(name, known)
	if hint == "" {
		hint = " Call describe_resource to see the fields."
	}
	return nil, refuse("%s has no field %s.%s", src.entity.Slug, names.Quote(name), hint)
}

// fieldOf returns the visible field of a column, or nil.
func (src *source) fieldOf(column *catalog.Column) *field {
	for i := range src.fields {
		if src.fields[i].Column == column {
			return &src.fields[i]
		}
	}
	return nil
}

func (f *field) check() error {
	if f.Column == nil {
		return refuse("The database no longer has the column of the field %q. Leave it out, and tell the user to run `postern lint`.", f.name)
	}
	return nil
}

// allow refuses a use that would tell the agent what a mask hides, or that not every database has.
func (f *field) allow(use string, equality bool) error {
	switch {
	case !f.Clear && (!equality || !f.Lookup):
		if f.Lookup {
			return refuse("%q is masked, so it can only be matched exactly, with =.", f.name)
		}
		return refuse("%q is masked, so you cannot %s by it.", f.name, use)
	case !f.Type.Kind.IsOrdered() && !equality:
		return refuse("%q holds %s, so you cannot %s by it.", f.name, f.Type.Kind, use)
	}
	f.read()
	return nil
}

// read notes that the caller is learning the field's values.
func (f *field) read() {
	if f.Clear && f.spec.Mask != manifest.MaskNone {
		f.src.c.record(state.ClearRead, f.src.entity.Table)
	}
}
