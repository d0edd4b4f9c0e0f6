package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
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

	other        *manifest.Entity
	ours, theirs []*catalog.Column
}

const (
	toOne  = "one"
	toMany = "many"
)

// Live is what only the database knows of an entity.
type Live struct {
	View      bool
	Relations []Relation
}

// Describe returns the live facts of an entity, as far as the caller's tools reach.
func (s *Session) Describe(ctx context.Context, e *manifest.Entity, relations bool) (live Live, err error) {
	err = s.connect(ctx, e.Connection, nil, reading, func(c *call) error {
		src, err := c.open(e)
		if err != nil {
			return err
		}
		if live.View = src.table.View; relations {
			live.Relations = src.relations()
		}
		return nil
	})
	return live, err
}

// relations returns those that the caller may follow: they can read the other table, and see the
// columns on both sides, since following a link tells its value.
func (src *source) relations() []Relation {
	var all []Relation
	for _, fk := range src.foreignKeys() {
		all = src.appendRelation(all, toOne, src.entityOf(fk.Parent), fk.Columns, fk.ParentColumns)
	}
	for _, e := range src.c.m.Entities {
		table := src.c.catalog.Table(e.Table)
		if e.Connection != src.entity.Connection || table == nil {
			continue
		}
		for _, fk := range (&source{c: src.c, entity: e, table: table}).foreignKeys() {
			if fk.Parent == src.table {
				all = src.appendRelation(all, toMany, e, fk.ParentColumns, fk.Columns)
			}
		}
	}
	nameRelations(all)
	return all
}

func (src *source) appendRelation(all []Relation, kind string, other *manifest.Entity, ours, theirs []*catalog.Column) []Relation {
	if other == nil || len(src.c.readers(other)) == 0 {
		return all
	}
	r := Relation{Resource: other.Slug, Kind: kind, other: other, ours: ours, theirs: theirs}
	for i := range ours {
		here, there := src.entity.Column(ours[i].Name), other.Column(theirs[i].Name)
		if !src.c.Sight(here).Clear || !src.c.Sight(there).Clear || here.Mask != manifest.MaskNone || there.Mask != manifest.MaskNone {
			return all
		}
		r.Fields, r.OtherFields = append(r.Fields, here.Wire), append(r.OtherFields, there.Wire)
	}
	return append(all, r)
}

// nameRelations names each relation after its other table. Where several lead to one table, the
// foreign key's field tells them apart: "billing_address", or "order_by_billing_address" going back.
func nameRelations(all []Relation) {
	for i := range all {
		r := &all[i]
		name := r.Resource
		if slices.ContainsFunc(all[:i], r.sameTable) || slices.ContainsFunc(all[i+1:], r.sameTable) {
			if r.Kind == toOne {
				name = cmp.Or(keyName(r.Fields), name)
			} else {
				name += "_by_" + keyName(r.OtherFields)
			}
		}
		r.Name = names.Unique(name, 64, func(name string) bool {
			return slices.ContainsFunc(all[:i], func(earlier Relation) bool { return earlier.Name == name })
		})
	}
}

func (r *Relation) sameTable(other Relation) bool { return r.other == other.other }

func keyName(fields []string) string {
	return strings.TrimSuffix(names.Snake(fields[len(fields)-1]), "_id")
}
