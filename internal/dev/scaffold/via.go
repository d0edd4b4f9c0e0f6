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
	if isGuess(fk) {
		return fk.Columns[0] // which is in no other key
	}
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

// parentRank is lowest for the key that most plainly makes a row part of its parent: one that the database has first,
// then NOT NULL, then one that deletes the row with its parent.
func parentRank(fk *catalog.ForeignKey) (n int) {
	if isGuess(fk) {
		n += 4
	}
	if fk.OnDelete != catalog.Cascade {
		n++
	}
	if IsNullable(fk.Child, fk.Columns) {
		n += 2
	}
	return n
}

// Via returns the best key by which to scope t, or nil: the least loose, then the shortest way, then the first.
func (d Depths) Via(t *catalog.Table) *catalog.ForeignKey { return d.best(t.ForeignKeys) }

func (d Depths) best(keys []*catalog.ForeignKey) (best *catalog.ForeignKey) {
	cost := func(fk *catalog.ForeignKey) int { return parentRank(fk)*manifest.MaxVia + d[fk.Parent] }
	for _, fk := range keys {
		if depth, scoped := d[fk.Parent]; scoped && depth < manifest.MaxVia && viaColumn(fk) != nil && (best == nil || cost(fk) < cost(best)) {
			best = fk
		}
	}
	return best
}

// viaPlan says by which key each table is scoped. A table is only ever given a parent that was scoped before it,
// so there is no cycle.
type viaPlan struct {
	keys map[*catalog.Table]*catalog.ForeignKey
	// stranded holds the descendants of scoped rows that no key can scope.
	stranded map[*catalog.Table]bool
	inTeam   map[*catalog.Table]bool

	tables []*catalog.Table
	depths Depths
	usable map[*catalog.Table][]*catalog.ForeignKey
}

// planVias picks a key for each of the tables whose rows descend from a row with an owner or a team. teams may be nil.
func planVias(tables []*catalog.Table, app *Application, teams *tenancy) *viaPlan {
	p := &viaPlan{
		keys: map[*catalog.Table]*catalog.ForeignKey{}, stranded: map[*catalog.Table]bool{}, inTeam: map[*catalog.Table]bool{},
		tables: tables, depths: Depths{}, usable: map[*catalog.Table][]*catalog.ForeignKey{},
	}
	owned := p.those(func(t *catalog.Table) bool { return hasOwner(t) && !teams.isTenants(t) })
	teamed := p.those(func(t *catalog.Table) bool { return teams.column(t) != nil })
	p.chooseUsable(app, p.those(func(t *catalog.Table) bool { return owned[t] || teamed[t] }))

	// A team's rows keep the owner of their parent, and an owner's rows take the team of theirs.
	p.extend(func(t *catalog.Table) bool { return owned[t] && teamed[t] }, func(t *catalog.Table) bool { return !owned[t] && !teams.isTenants(t) })
	p.extend(func(t *catalog.Table) bool { return teamed[t] }, func(*catalog.Table) bool { return true })
	for t := range p.depths {
		p.inTeam[t] = true
	}
	strandedInTeam := maps.Clone(p.stranded)
	p.extend(func(t *catalog.Table) bool { return owned[t] && !strandedInTeam[t] }, func(t *catalog.Table) bool { return !strandedInTeam[t] })
	return p
}

func (p *viaPlan) those(test func(*catalog.Table) bool) map[*catalog.Table]bool {
	set := map[*catalog.Table]bool{}
	for _, t := range p.tables {
		if test(t) {
			set[t] = true
		}
	}
	return set
}

// chooseUsable lets a guess only take rows away. A table that the database's own keys can scope is scoped by those
// alone; any other would be exempt, or has a column of its own that holds as well.
func (p *viaPlan) chooseUsable(app *Application, roots map[*catalog.Table]bool) {
	for _, t := range p.tables {
		p.usable[t] = t.ForeignKeys
	}
	sure := p.descendants(slices.Collect(maps.Keys(roots)), func(t *catalog.Table) bool { return !roots[t] })
	for _, t := range p.tables {
		if sure[t] {
			p.usable[t] = slices.DeleteFunc(slices.Clone(t.ForeignKeys), func(fk *catalog.ForeignKey) bool { return !sure[fk.Parent] && !roots[fk.Parent] })
		} else {
			p.usable[t] = slices.Concat(t.ForeignKeys, app.guesses(t))
		}
	}
}

// descendants returns the tables that usable keys lead from to some others, through only those that pass a test.
func (p *viaPlan) descendants(of []*catalog.Table, test func(*catalog.Table) bool) map[*catalog.Table]bool {
	children, found := map[*catalog.Table][]*catalog.Table{}, map[*catalog.Table]bool{}
	for t, keys := range p.usable {
		for _, fk := range keys {
			children[fk.Parent] = append(children[fk.Parent], t)
		}
	}
	for queue := of; len(queue) > 0; queue = queue[1:] {
		for _, child := range children[queue[0]] {
			if !found[child] && test(child) {
				found[child], queue = true, append(queue, child)
			}
		}
	}
	return found
}

// extend takes some more tables as scoped by a column of their own, and then scopes those of their descendants that it may.
func (p *viaPlan) extend(isRoot, may func(*catalog.Table) bool) {
	isScoped := func(t *catalog.Table) bool { _, scoped := p.depths[t]; return scoped }
	for _, t := range p.tables {
		if !isScoped(t) && isRoot(t) {
			p.depths[t] = 0
		}
	}
	pending := p.descendants(slices.Collect(maps.Keys(p.depths)), func(t *catalog.Table) bool { return !isScoped(t) && may(t) })
	for {
		var ready, waiting []*catalog.ForeignKey
		for _, t := range p.tables {
			fk := p.depths.best(p.usable[t])
			mayDoBetter := func(other *catalog.ForeignKey) bool {
				return other.Parent != t && pending[other.Parent] && parentRank(other) < parentRank(fk)
			}
			switch {
			case !pending[t] || fk == nil:
			case slices.ContainsFunc(p.usable[t], mayDoBetter):
				waiting = append(waiting, fk)
			default:
				ready = append(ready, fk)
			}
		}
		if len(ready) == 0 && len(waiting) == 0 {
			maps.Copy(p.stranded, pending)
			maps.DeleteFunc(p.stranded, func(t *catalog.Table, _ bool) bool { return isScoped(t) })
			return
		} else if len(ready) == 0 {
			ready = waiting[:1]
		}
		for _, fk := range ready {
			p.keys[fk.Child], p.depths[fk.Child] = fk, p.depths[fk.Parent]+1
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
func (r *Resource) noteOwnedParents(app *Application) {
	var owned []string
	for _, fk := range slices.Concat(r.Table.ForeignKeys, app.guesses(r.Table)) {
		if hasOwner(fk.Parent) && !slices.Contains(owned, fk.Parent.Name) {
			owned = append(owned, fk.Parent.Name)
		}
	}
	if len(owned) > 0 {
		r.note("its parents in %s seem to have owners: scope those too, and give it \"via\"", strings.Join(owned, ", "))
	}
}
