package schema

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// ForeignKey ties Columns of Child to ParentColumns of Parent.
type ForeignKey struct {
	Child, Parent          *Table
	Columns, ParentColumns []*catalog.Column
	OnDelete, OnUpdate     catalog.Action
	// Enforced is false for a key that only the manifest has. Postern alone keeps to it, and it restricts.
	Enforced bool
}

// enforced returns one of the database's own keys, and adds it to its parent's Children the first time.
func (s *Schema) enforced(live *catalog.ForeignKey, keys map[*catalog.ForeignKey]*ForeignKey) *ForeignKey {
	if keys[live] == nil {
		fk := &ForeignKey{
			Child: s.neighbour(live.Child), Parent: s.neighbour(live.Parent), Columns: live.Columns, ParentColumns: live.ParentColumns,
			OnDelete: live.OnDelete, OnUpdate: live.OnUpdate, Enforced: true,
		}
		keys[live], fk.Parent.Children = fk, append(fk.Parent.Children, fk)
	}
	return keys[live]
}

func (s *Schema) bindParents(t *Table, keys map[*catalog.ForeignKey]*ForeignKey) {
	for i, f := range t.Entity.Fields {
		if f.References == "" || t.FieldColumns[i] == nil {
			continue
		}
		parent := s.Catalog.Table(f.RefTable)
		if parent == nil || parent.Column(f.RefColumn) == nil {
			continue
		}
		columns, targets := t.FieldColumns[i:i+1], []*catalog.Column{parent.Column(f.RefColumn)}
		at := slices.IndexFunc(t.ForeignKeys, func(live *catalog.ForeignKey) bool {
			return live.Parent == parent && slices.Equal(live.Columns, columns) && slices.Equal(live.ParentColumns, targets)
		})
		fk := &ForeignKey{Child: t, Parent: s.neighbour(parent), Columns: columns, ParentColumns: targets, OnDelete: catalog.Restrict, OnUpdate: catalog.Restrict}
		if at >= 0 {
			fk = s.enforced(t.ForeignKeys[at], keys)
		} else {
			fk.Parent.Children = append(fk.Parent.Children, fk)
		}
		t.Parents = append(t.Parents, fk)
		if columns[0] == t.ViaColumn {
			t.ViaKeys = []*ForeignKey{fk}
		}
	}
	for _, live := range t.ForeignKeys {
		repeats := func(fk *ForeignKey) bool {
			return fk.Parent.Table == live.Parent && slices.Equal(fk.Columns, live.Columns)
		}
		if !slices.ContainsFunc(t.Parents, repeats) {
			t.Parents = append(t.Parents, s.enforced(live, keys))
		}
	}
}

// bindVia looks among the database's own keys, unless the field's "references" says which is meant.
func (t *Table) bindVia() {
	if t.ViaColumn == nil {
		return
	}
	if f := t.Entity.Column(t.ViaColumn.Name); f != nil && f.References != "" {
		return
	}
	for _, live := range KeysOn(t.Table, t.ViaColumn) {
		at := slices.IndexFunc(t.Parents, func(fk *ForeignKey) bool {
			return fk.Parent.Table == live.Parent && slices.Equal(fk.Columns, live.Columns)
		})
		t.ViaKeys = append(t.ViaKeys, t.Parents[at])
	}
}

// KeysOn returns the database's own keys that "via" may mean by a column: the shortest of those that it is in.
func KeysOn(t *catalog.Table, column *catalog.Column) (keys []*catalog.ForeignKey) {
	for _, fk := range t.ForeignKeys {
		repeats := func(other *catalog.ForeignKey) bool {
			return other.Parent == fk.Parent && slices.Equal(other.Columns, fk.Columns)
		}
		switch {
		case !slices.Contains(fk.Columns, column) || slices.ContainsFunc(keys, repeats):
		case len(keys) == 0 || len(fk.Columns) < len(keys[0].Columns):
			keys = []*catalog.ForeignKey{fk}
		case len(fk.Columns) == len(keys[0].Columns):
			keys = append(keys, fk)
		}
	}
	return keys
}

// ViaChain returns the table and those that "via" leads to from it, in order, as far as each has one key to follow.
// If that is a cycle, the last one is there twice.
func (t *Table) ViaChain() []*Table {
	chain := []*Table{t}
	for len(t.ViaKeys) == 1 && slices.Index(chain, t) == len(chain)-1 {
		t = t.ViaKeys[0].Parent
		chain = append(chain, t)
	}
	return chain
}

// Via returns the key to the parent whose scope the table's rows share, or a refusal if "via" names no single one.
func (t *Table) Via() (*ForeignKey, error) {
	const lint = " Tell the user to run `postern lint`."
	if t.ViaColumn == nil {
		_, err := t.Require(t.Entity.Scope.Via)
		return nil, err
	}
	switch chain := t.ViaChain(); {
	case len(t.ViaKeys) == 0 || len(chain)-1 > manifest.MaxVia || slices.Index(chain, chain[len(chain)-1]) < len(chain)-1:
		return nil, refusal.Setup.Errorf("The scope of %q goes through a column that is no foreign key, or in a circle."+lint, t.Entity.Table)
	case len(t.ViaKeys) > 1:
		return nil, refusal.Setup.Errorf("The scope of %q goes through a column that is in several foreign keys, so a row could have several owners."+lint, t.Entity.Table)
	case !t.ViaKeys[0].Parent.IsKey(t.ViaKeys[0].ParentColumns):
		return nil, refusal.Setup.Errorf("The scope of %q goes to a column that is not unique, so a row could have several owners."+lint, t.Entity.Table)
	}
	return t.ViaKeys[0], nil
}

// Dependents returns those of the Children whose rows can be left behind, which a view's cannot.
func (t *Table) Dependents() []*ForeignKey {
	return slices.DeleteFunc(slices.Clone(t.Children), func(fk *ForeignKey) bool { return fk.Child.View })
}

// Target returns the cells by which a row of Child names its parent, or nil if it names none.
func (fk *ForeignKey) Target(row Row) []value.Value {
	if target := Pick(row, fk.Columns); !value.AnyNull(target) {
		return target
	}
	return nil
}

// Targets is Target for each row.
func (fk *ForeignKey) Targets(rows []Row) [][]value.Value {
	targets := make([][]value.Value, len(rows))
	for i, row := range rows {
		targets[i] = fk.Target(row)
	}
	return targets
}
