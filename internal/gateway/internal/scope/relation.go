package scope

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// Relation is a way from one entity's rows to another's.
type Relation struct {
	Name     string `json:"name"`
	Resource string `json:"resource"`
	// Kind is "one" towards a parent and "many" towards children.
	Kind string `json:"kind"`
	// Fields here match OtherFields there.
	Fields      []string `json:"fields"`
	OtherFields []string `json:"other_fields"`

	Key   *schema.ForeignKey `json:"-"`
	Other *schema.Table      `json:"-"`
}

const toOne, toMany = "one", "many"

// ToMany reports whether the relation leads to children.
func (r *Relation) ToMany() bool { return r.Kind == toMany }

// Relations returns those that the caller may follow: they can read the other table, and see the columns on both
// sides, since following a link tells its value.
func (v *View) Relations() []Relation {
	var all []Relation
	add := func(kind string, fk *schema.ForeignKey, other *schema.Table, ours, theirs []*catalog.Column) {
		r := Relation{Resource: other.Entity.Slug, Kind: kind, Key: fk, Other: other}
		for i := range ours {
			here, there := v.Entity.Column(ours[i].Name), other.Entity.Column(theirs[i].Name)
			if !v.Access.Sight(here).Clear || !v.Access.Sight(there).Clear || here.Mask != manifest.MaskNone || there.Mask != manifest.MaskNone {
				return
			}
			r.Fields, r.OtherFields = append(r.Fields, here.Wire), append(r.OtherFields, there.Wire)
		}
		if len(v.Access.Readers(other.Entity)) > 0 {
			all = append(all, r)
		}
	}
	for _, fk := range v.Parents {
		add(toOne, fk, fk.Parent, fk.Columns, fk.ParentColumns)
	}
	for _, fk := range v.Children {
		if slices.Contains(fk.Child.Parents, fk) {
			add(toMany, fk, fk.Child, fk.ParentColumns, fk.Columns)
		}
	}
	nameRelations(all)
	return all
}

// Relation returns the relation that an agent names. One that the caller may not follow is as unknown as one
// that does not exist.
func (v *View) Relation(name string) (*Relation, error) {
	var known []string
	for _, r := range v.Relations() {
		if r.Name == name {
			return &r, nil
		}
		known = append(known, r.Name)
	}
	hint := cmp.Or(names.Hint(name, known), " Call describe_resource to see the relations.")
	return nil, refusal.Invalid.Errorf("%s has no relation %s.%s", v.Entity.Slug, names.Quote(name), hint)
}

// nameRelations names each relation after its other table. Where several lead to one table, the
// foreign key's field tells them apart: "billing_address", or "order_by_billing_address" going back.
func nameRelations(all []Relation) {
	keyName := func(fields []string) string { return strings.TrimSuffix(names.Snake(fields[len(fields)-1]), "_id") }
	for i := range all {
		r := &all[i]
		name := r.Resource
		sameTable := func(other Relation) bool { return r.Other == other.Other }
		switch shared := slices.ContainsFunc(all[:i], sameTable) || slices.ContainsFunc(all[i+1:], sameTable); {
		case shared && r.ToMany():
			name += "_by_" + keyName(r.OtherFields)
		case shared:
			name = cmp.Or(keyName(r.Fields), name)
		}
		r.Name = names.Unique(name, 64, func(name string) bool {
			return slices.ContainsFunc(all[:i], func(earlier Relation) bool { return earlier.Name == name })
		})
	}
}
