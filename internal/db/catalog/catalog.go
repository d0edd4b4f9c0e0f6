// Package catalog describes a schema as a database reports it. It opens nothing.
package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Catalog is a database's live schema. Nothing changes it once it is read. The zero Catalog is ready for Add.
type Catalog struct {
	Tables []*Table // by name
	// NothingDeferrable is set if no constraint or trigger of the database can wait for the commit.
	NothingDeferrable bool
	byName            map[string]*Table
}

// Table is a table or a view.
type Table struct {
	Name    string // as a manifest spells it: with its schema, unless that is the default one
	SQL     string // qualified and quoted
	Comment string
	View    bool
	// Own marks Postern's tables, and views of them.
	Own bool
	// Shadow marks a table in which an index keeps its data. It is Unwritable too.
	Shadow bool
	// Unreadable, unless "", says why the table cannot be used; Unwritable, why it cannot be written.
	Unreadable, Unwritable string
	Columns                []*Column
	// Key is the primary key or, if KeyIsIndex, the best unique index over NOT NULL columns.
	Key        []*Column
	KeyIsIndex bool
	// UniqueKeys are the columns of each unique index that covers every row and holds no expression. Key may be among them.
	UniqueKeys [][]*Column
	// RowID tells apart the rows of a table whose primary key is missing or Filled, where the database keeps such a number.
	RowID       *Column
	ForeignKeys []*ForeignKey
	Referrers   []*ForeignKey // the foreign keys, here or elsewhere, that name this table
	// HiddenReferrers, unless "", says why Referrers may lack a foreign key, and which GRANT mends that.
	HiddenReferrers string
	Triggers        []string // and rules
	// ChangesNewRows is set if a trigger can fill any column of a new row before its constraints are checked.
	ChangesNewRows bool
	// Replaced are the statements instead of which a rule always does something else.
	Replaced []Event
	Routing  Routing
	// OnConflict follows INSERT or UPDATE, to keep the table from settling a clash by deleting a row.
	OnConflict string
	// ShareLock ends a SELECT whose rows must not change until the commit. It is "" where the transaction
	// holds the whole database, or the account cannot lock these rows.
	ShareLock string
	// RowSecurity is set if the table has policies of the database's own, which may hide rows from the account.
	RowSecurity bool
	// Inherited is set if its rows include those of tables that inherit from it.
	Inherited bool
	// Home, unless nil, holds the ID of the table that a row is in: this one's, or that of one of the Heirs.
	Home  *Column
	ID    int64
	Heirs []Heir
	// Qualified is its name with its schema, where a manifest may also spell it so.
	Qualified string
	// Definition is a view's SQL, in lower case.
	Definition string
}

// Column is a column of a Table.
type Column struct {
	Name     string
	SQL      string // quoted
	Index    int    // in Table.Columns
	Comment  string
	Declared string // the type as a manifest should spell it
	Type     value.Type
	// Known is false for a type that Postern does not know, and reads as text.
	Known bool
	Enum  []string // in their order
	// Ordered is set for a type that is read as text, and has an order of its own.
	Ordered bool
	// TypeID tells such a type, or an enum, from another that looks the same. Collation is that of an enum's labels, if they have one.
	TypeID    int64
	Collation string
	// EqualArrays is set for an array whose elements the database can test for equality.
	EqualArrays bool
	// Loose is set if it may hold a value of any type.
	Loose      bool
	NotNull    bool
	HasDefault bool
	Unique     bool // an index on it alone keeps any two rows from sharing a value
	Indexed    bool // an index starts with it
	Auto       bool // the database numbers new rows
	AutoOnly   bool // and takes no other number, unless an INSERT has Traits.OverrideAuto
	Generated  bool // computed, so never written
	Filled     bool // by its text, a trigger fills it in a new row. That is a hint: no guard may rest on it
	Maintained bool // its definition stamps it with the time of every update
	// ChecksJSON is set where it is Loose, and a CHECK lets only JSON in.
	ChecksJSON bool
	// Default is the SQL of its default, where it is Loose.
	Default string
	// Geometry, unless nil, is the form of the shapes that it holds.
	Geometry *value.Form
	// Sample holds the distinct values of some rows, without NULL, where someone has asked for those.
	Sample []value.Value
	// Native is the engine's own description of the real type. Without one, the engine goes by Type.
	Native any
}

// HasOwnOrder reports whether the column is an enum, or Ordered.
func (c *Column) HasOwnOrder() bool { return c.Ordered || c.Enum != nil }

// SharesOrder reports whether two columns have an own order, and the same one.
func (c *Column) SharesOrder(other *Column) bool {
	return c.HasOwnOrder() && other.HasOwnOrder() && c.Declared == other.Declared && c.TypeID == other.TypeID && slices.Equal(c.Enum, other.Enum)
}

// ForeignKey ties Columns of Child to ParentColumns of Parent.
type ForeignKey struct {
	Child, Parent          *Table
	Columns, ParentColumns []*Column
	OnDelete, OnUpdate     Action
}

// Action is what a foreign key does to child rows when their parent goes or changes its key.
type Action string

// The actions. Restrict stands for NO ACTION too.
const (
	Restrict   Action = "RESTRICT"
	Cascade    Action = "CASCADE"
	SetNull    Action = "SET NULL"
	SetDefault Action = "SET DEFAULT"
	// HiddenAction may be any of the others. MariaDB hides it from an account that may only read the child.
	HiddenAction Action = "HIDDEN"
)

// ParseAction reads an action as SQL spells it.
func ParseAction(text string) Action {
	if action := Action(text); action == Cascade || action == SetNull || action == SetDefault {
		return action
	}
	return Restrict
}

// Table returns the table of that name, in any letter case if none matches exactly, or nil.
func (c *Catalog) Table(name string) *Table {
	if t := c.byName[name]; t != nil {
		return t
	}
	return c.byName[foldedKey(name)]
}

// Exact returns the table of just that name, or nil.
func (c *Catalog) Exact(name string) *Table { return c.byName[name] }

// Add appends a table.
func (c *Catalog) Add(t *Table) {
	c.Tables = append(c.Tables, t)
	c.AddUnlisted(t)
}

// AddUnlisted has a table found by its names, and leaves it out of Tables.
func (c *Catalog) AddUnlisted(t *Table) {
	if c.byName == nil {
		c.byName = map[string]*Table{}
	}
	c.byName[t.Name] = t
	if _, clash := c.byName[foldedKey(t.Name)]; clash {
		c.byName[foldedKey(t.Name)] = nil // ambiguous, so only the exact spelling finds either
	} else {
		c.byName[foldedKey(t.Name)] = t
	}
	if t.Qualified != "" && c.byName[t.Qualified] == nil {
		c.byName[t.Qualified] = t
		c.byName[foldedKey(t.Qualified)] = c.byName[foldedKey(t.Name)]
	}
}

// Add appends a column, and sets its Index.
func (t *Table) Add(c *Column) {
	c.Index = len(t.Columns)
	t.Columns = append(t.Columns, c)
}

// AddIndex notes an index by its columns, in which nil stands for an expression. A partial index is not unique.
func (t *Table) AddIndex(columns []*Column, unique bool) {
	if columns[0] != nil {
		columns[0].Indexed = true
	}
	if unique && !slices.Contains(columns, nil) {
		t.UniqueKeys = append(t.UniqueKeys, columns)
		columns[0].Unique = columns[0].Unique || len(columns) == 1
		t.offerKey(columns)
	}
}

func foldedKey(name string) string { return "\x00" + strings.ToLower(name) }

// Column returns the column of that name, in any letter case if none matches exactly, or nil.
func (t *Table) Column(name string) *Column {
	var folded *Column
	for _, c := range t.Columns {
		if c.Name == name {
			return c
		}
	}
	for _, c := range t.Columns {
		if strings.EqualFold(c.Name, name) {
			if folded != nil {
				return nil
			}
			folded = c
		}
	}
	return folded
}

// Register adds the key to the ForeignKeys of its child and the Referrers of its parent.
func (fk *ForeignKey) Register() {
	fk.Child.ForeignKeys = append(fk.Child.ForeignKeys, fk)
	fk.Parent.Referrers = append(fk.Parent.Referrers, fk)
}

// MarkOwnViews marks the views that name something of Postern's, however many views lie between.
func (c *Catalog) MarkOwnViews() { c.markOwnViews(names.OwnPrefix) }

func (c *Catalog) markOwnViews(pattern string) {
	mention := regexp.MustCompile(`(^|\W)` + pattern)
	for _, t := range c.Tables {
		if t.View && !t.Own && mention.MatchString(t.Definition) {
			t.Own = true
			c.markOwnViews(regexp.QuoteMeta(strings.ToLower(t.Name[strings.LastIndexByte(t.Name, '.')+1:])) + `(\W|$)`)
		}
	}
}
