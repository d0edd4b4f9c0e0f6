package scaffold

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/schema"
)

// IsNullable reports whether a row may name no parent by the columns of a foreign key.
func IsNullable(child *catalog.Table, columns []*catalog.Column) bool {
	return slices.ContainsFunc(columns, func(c *catalog.Column) bool { return !c.NotNull && !slices.Contains(child.Key, c) })
}

func isSameKey(a, b *catalog.ForeignKey) bool {
	return a.Parent == b.Parent && slices.Equal(a.Columns, b.Columns)
}

// viaColumn returns a column that can mean only fk, or nil.
func viaColumn(fk *catalog.ForeignKey) *catalog.Column {
	for _, c := range slices.Backward(fk.Columns) {
		// Of several keys on one column, the field's "references" picks the first.
		if keys := schema.KeysOn(fk.Child, c); isSpellable(c.Name) && isSameKey(keys[0], fk) && (len(keys) == 1 || len(fk.Columns) == 1) {
			return c
		}
	}
	return nil
}

// Depths holds, for each scoped table, how many parents lie between it and an owner, unit or team column.
type Depths map[*catalog.Table]int

// ScopedParents returns those of t's parents that a manifest scopes without passing through t.
func ScopedParents(bound *schema.Schema, t *catalog.Table) Depths {
	depths := Depths{}
	for _, fk := range t.ForeignKeys {
		chain := bound.Of(fk.Parent).ViaChain()
		if slices.ContainsFunc(chain, func(step *schema.Table) bool { return step.Table == t }) {
			continue
		}
		if s := chain[len(chain)-1].Entity.Scope; s.Narrows() && s.Via == "" {
			depths[fk.Parent] = len(chain) - 1
		}
	}
	return depths
}

// parentRank is lowest for the key that most plainly makes a row part of its parent: NOT NULL first, then
// one that deletes the row with its parent.
func parentRank(fk *catalog.ForeignKey) (n int) {
	if fk.OnDelete != catalog.Cascade {
		n++
	}
	if IsNullable(fk.Child, fk.Columns) {
		n += 2
	}
	return n
}

// Via returns the best key by which to scope t, or nil: the least loose, then the shortest way, then the first.
func (d Depths) Via(t *catalog.Table) (best *catalog.ForeignKey) {
	cost := func(fk *catalog.ForeignKey) int { return parentRank(fk)*manifest.MaxVia + d[fk.Parent] }
	for _, fk := range t.ForeignKeys {
		if depth, scoped := d[fk.Parent]; scoped && depth < manifest.MaxVia && viaColumn(fk) != nil && (best == nil || cost(fk) < cost(best)) {
			best = fk
		}
	}
	return best
}

// planVias picks a key for each of the tables whose rows descend from a row with an owner. A table is
// only ever given a parent that was scoped before it, so there is no cycle. stranded holds the
// descendants that no key can scope.
func planVias(tables []*catalog.Table) (vias map[*catalog.Table]*catalog.ForeignKey, stranded map[*catalog.Table]bool) {
	vias, depths, pending := map[*catalog.Table]*catalog.ForeignKey{}, Depths{}, map[*catalog.Table]bool{}
	others := map[*catalog.Table]bool{}
	for _, t := range tables {
		if ownerOf(t) != nil {
			depths[t] = 0
		} else {
			others[t] = true
		}
	}
	for queue := slices.Collect(maps.Keys(depths)); len(queue) > 0; queue = queue[1:] {
		for _, fk := range queue[0].Referrers {
			if others[fk.Child] && !pending[fk.Child] {
				pending[fk.Child], queue = true, append(queue, fk.Child)
			}
		}
	}
	for {
		var ready, waiting []*catalog.ForeignKey
		for _, t := range tables {
			fk := depths.Via(t)
			mayDoBetter := func(other *catalog.ForeignKey) bool {
				return other.Parent != t && pending[other.Parent] && parentRank(other) < parentRank(fk)
			}
			switch {
			case !pending[t] || fk == nil:
			case slices.ContainsFunc(t.ForeignKeys, mayDoBetter):
				waiting = append(waiting, fk)
			default:
				ready = append(ready, fk)
			}
		}
		if len(ready) == 0 && len(waiting) == 0 {
			return vias, pending
		} else if len(ready) == 0 {
			ready = waiting[:1]
		}
		for _, fk := range ready {
			vias[fk.Child], depths[fk.Child] = fk, depths[fk.Parent]+1
			delete(pending, fk.Child)
		}
	}
}

// whyStranded says why a table whose rows have owners cannot be scoped through its parents.
var whyStranded = fmt.Sprintf("its rows descend from rows with owners, but through more than %d parents, or by no column that names one key alone", manifest.MaxVia)

func (r *Resource) scopeVia(fk *catalog.ForeignKey) {
	r.Scope.Via = viaColumn(fk).Name
	r.note("via: %s, so a user sees the rows whose parent in %s they see", r.Scope.Via, fk.Parent.Name)
	if IsNullable(fk.Child, fk.Columns) {
		r.note("%s may be NULL, and a row with no parent is nobody's", r.Scope.Via)
	}
}

// noteOwnedParents points out the parents that would scope an exempt table, if the manifest had them.
func (r *Resource) noteOwnedParents() {
	var owned []string
	for _, fk := range r.Table.ForeignKeys {
		if ownerOf(fk.Parent) != nil && !slices.Contains(owned, fk.Parent.Name) {
			owned = append(owned, fk.Parent.Name)
		}
	}
	if len(owned) > 0 {
		r.note("its parents in %s seem to have owners: scope those too, and give it \"via\"", strings.Join(owned, ", "))
	}
}
