package gateway

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
)

// Limits on the relations that one call follows: in a row, and in all.
const (
	maxDepth = 4
	maxLinks = 16
)

// link ties the rows of one source to those of another.
type link struct {
	from, to     *source
	ours, theirs []*catalog.Column
	name         string // of the relation
	many         bool
}

// on appends the test that the two rows belong together.
func (l *link) on(s *db.SQL) *db.SQL {
	if l.many { // the parent's column first, since SQLite compares by the left one's collation
		return joinOn(s, l.from, l.ours, l.to, l.theirs)
	}
	return joinOn(s, l.to, l.theirs, l.from, l.ours)
}

// step follows one relation from src. A parent is joined to the selection, once however often it is named.
func (sel *selection) step(src *source, name string) (*link, error) {
	if at := slices.IndexFunc(sel.joins, func(l *link) bool { return l.from == src && l.name == name }); at >= 0 {
		return sel.joins[at], nil
	}
	r, err := src.relation(name)
	switch sel.c.links++; {
	case err != nil:
		return nil, err
	case src.depth == maxDepth:
		return nil, refuse("A path may follow at most %d relations.", maxDepth)
	case sel.c.links > maxLinks:
		return nil, refuse("A call may follow at most %d relations in all. Split the question.", maxLinks)
	}
	to, err := sel.c.open(r.other)
	if err != nil {
		return nil, err
	}
	if err := to.checkTeam(); err != nil {
		return nil, err
	}
	l := &link{from: src, to: to, ours: r.ours, theirs: r.theirs, name: name, many: r.Kind == toMany}
	if !l.many && !to.isKey(l.theirs) {
		return nil, l.repeats()
	}
	if to.depth, to.optional = src.depth+1, !l.many; !l.many {
		sel.joins = append(sel.joins, l)
	}
	return l, nil
}

// repeats refuses a join whose parent side is no key.
func (l *link) repeats() error {
	return refuse("The relation %s rests on a column that is not unique, so it would repeat rows. Tell the user to run `postern lint`.", names.Quote(l.name))
}

// isKey reports whether the columns name at most one row. A view has no keys, so there the manifest is trusted.
func (src *source) isKey(columns []*catalog.Column) bool {
	return src.table.View || columns[0].Unique || slices.Equal(src.identity(), columns) ||
		slices.ContainsFunc(src.table.Referrers, func(fk *catalog.ForeignKey) bool { return slices.Equal(fk.ParentColumns, columns) })
}

// relation returns the relation that an agent names. One that the caller may not follow is as unknown as
// one that does not exist.
func (src *source) relation(name string) (*Relation, error) {
	if src.related == nil {
		src.related = src.relations()
	}
	var known []string
	for i, r := range src.related {
		if r.Name == name {
			return &src.related[i], nil
		}
		known = append(known, r.Name)
	}
	hint := names.Hint(name, known)
	if hint == "" {
		hint = " Call describe_resource to see the relations."
	}
	return nil, refuse("%s has no relation %s.%s", src.entity.Slug, names.Quote(name), hint)
}

// follow walks a path from the selection's own table.
func (sel *selection) follow(path string) (_ *source, children *link, rest string, err error) {
	return sel.followFrom(sel.source, path)
}

// followFrom walks a path through parents, up to its last name or through its first relation to children.
func (sel *selection) followFrom(src *source, path string) (_ *source, children *link, rest string, err error) {
	for {
		name, rest, more := strings.Cut(path, ".")
		if !more {
			return src, nil, path, nil
		}
		l, err := sel.step(src, name)
		if err != nil || l.many {
			return src, l, rest, err
		}
		src, path = l.to, rest
	}
}

// fieldFrom returns the field at a path that leads only through parents, so that a row has one value of it.
func (sel *selection) fieldFrom(src *source, path string) (*field, error) {
	src, children, rest, err := sel.followFrom(src, path)
	switch {
	case err != nil:
		return nil, err
	case children != nil:
		return nil, refuse("%s leads to many rows of %s, so it works only in a condition. Use include, or ask %[2]s itself.", names.Quote(path), children.to.entity.Slug)
	}
	return src.fieldAs(rest, path)
}

// fieldAs returns a field under the path by which the agent reached it.
func (src *source) fieldAs(name, path string) (*field, error) {
	f, err := src.field(name)
	if err != nil || name == path {
		return f, err
	}
	reached := *f
	reached.name = path
	return &reached, nil
}
