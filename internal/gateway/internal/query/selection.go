package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
)

// MaxDepth is the most relations that a call follows in a row, by a path or by nested conditions.
const MaxDepth = 4

// maxLinks is the most that it follows in all.
const maxLinks = 16

// selection is the FROM and WHERE of a question: a table, the parents joined to it, the caller's scope on each,
// and the agent's conditions.
type selection struct {
	*planner
	root       *scope.View
	via        *link // what leads to root; nil for the tool's own table
	joins      []*link
	all, oneOf []condition
}

// planner is what the selections of one call share.
type planner struct {
	faults refusal.Faults
	// depths holds, for each view that a relation led to, how many lie between it and the tool's own table.
	depths map[*scope.View]int
	links  int
	// notedNeverNull is set once the agent has been told of an is_null that cannot hold.
	notedNeverNull bool
}

func newSelection(v *scope.View) *selection { return &selection{planner: &planner{}, root: v} }

// link ties the rows of one view to those of another.
type link struct {
	*scope.Relation
	from, to *scope.View
}

func (l *link) on() expr.Expr {
	if l.ToMany() {
		return scope.OnShown(l.Key, l.from, l.to)
	}
	return scope.OnShown(l.Key, l.to, l.from)
}

// checkKey refuses a join whose parent side is no key.
func (l *link) checkKey() error {
	if l.Key.Parent.IsKey(l.Key.ParentColumns) {
		return nil
	}
	return refusal.Setup.Errorf("The relation %s rests on a column that is not unique, so it would repeat rows. Tell the user to run `postern lint`.", names.Quote(l.Name))
}

// step follows one relation. A parent is joined to the selection, once however often it is named.
func (sel *selection) step(from *scope.View, name string) (*link, error) {
	if at := slices.IndexFunc(sel.joins, func(l *link) bool { return l.from == from && l.Name == name }); at >= 0 {
		return sel.joins[at], nil
	}
	l, err := sel.open(from, name)
	if err != nil || l.ToMany() {
		return l, err
	}
	if err := l.checkKey(); err != nil {
		return nil, err
	}
	sel.joins = append(sel.joins, l)
	return l, nil
}

// open returns a link to the caller's view of a relation's other table.
func (sel *selection) open(from *scope.View, name string) (*link, error) {
	sel.links++
	r, err := from.Relation(name)
	switch {
	case err != nil:
		return nil, err
	case sel.depths[from] == MaxDepth:
		return nil, refusal.TooLarge.Errorf("A path may follow at most %d relations.", MaxDepth)
	case sel.links > maxLinks:
		return nil, refusal.TooLarge.Errorf("A call may follow at most %d relations in all. Split the question.", maxLinks)
	}
	to, err := from.Access.Open(r.Other.Entity)
	if err != nil {
		return nil, err
	}
	if err := to.CheckTeam(); err != nil {
		return nil, err
	}
	if sel.depths == nil {
		sel.depths = map[*scope.View]int{}
	}
	sel.depths[to] = sel.depths[from] + 1
	for _, column := range slices.Concat(r.Key.Columns, r.Key.ParentColumns) {
		if f := cmp.Or(from.FieldOf(column), to.FieldOf(column)); f != nil && f.Withheld {
			f.AuditRead()
		}
	}
	return &link{Relation: r, from: from, to: to}, nil
}

// follow walks a path through parents, up to its last name or through its first relation to children.
func (sel *selection) follow(v *scope.View, path string) (_ *scope.View, children *link, rest string, err error) {
	for {
		name, rest, more := strings.Cut(path, ".")
		if !more {
			return v, nil, path, nil
		}
		l, err := sel.step(v, name)
		if err != nil || l.ToMany() {
			return v, l, rest, err
		}
		v, path = l.to, rest
	}
}

// field returns the field at a path that leads only through parents, so that a row has one value of it.
func (sel *selection) field(v *scope.View, path string) (*scope.Field, error) {
	v, children, rest, err := sel.follow(v, path)
	switch {
	case err != nil:
		return nil, err
	case children != nil:
		return nil, refusal.Invalid.Errorf("%s leads to many rows of %s, so it works only in a condition. Use include, or ask %[2]s itself.", names.Quote(path), children.to.Entity.Slug)
	}
	return fieldAs(v, rest, path)
}

// fieldAs returns a field under the path by which the agent reached it.
func fieldAs(v *scope.View, name, path string) (*scope.Field, error) {
	f, err := v.Field(name)
	if err != nil || name == path {
		return f, err
	}
	reached := *f
	reached.Name = path
	return &reached, nil
}

// pick returns the fields at the paths, or all that the database still has if there are no paths.
func (sel *selection) pick(v *scope.View, paths []string) []*scope.Field {
	picked := make([]*scope.Field, 0, len(v.Fields))
	for i := range v.Fields {
		if f := &v.Fields[i]; len(paths) == 0 && f.Column != nil {
			picked = append(picked, f)
		}
	}
	if len(paths) == 0 {
		v.NoteDropped()
	}
	if len(paths)+len(picked) == 0 && len(v.Fields) > 0 {
		sel.faults.OK(v.Fields[0].Check())
	}
	for _, path := range paths {
		f, err := sel.field(v, path)
		if sel.faults.OK(err) && !slices.ContainsFunc(picked, func(other *scope.Field) bool { return other.Name == path }) {
			picked = append(picked, f)
		}
	}
	for _, f := range picked {
		f.AuditRead()
	}
	return picked
}

// statement returns the selection with no columns. A parent that the caller may not see joins as a missing one.
func (sel *selection) statement() expr.Select {
	s := expr.Select{From: sel.root.Range}
	for _, l := range sel.joins {
		s.Joins = append(s.Joins, expr.Join{Range: l.to.Range, On: expr.All(l.on(), l.to.Visible()), Outer: !sel.needs(l.to)})
	}
	sel.root.Known = testsOf(sel.all)
	tests := append([]expr.Expr{sel.root.Visible()}, sel.root.Known...)
	if len(sel.oneOf) > 0 {
		tests = append(tests, expr.Any(testsOf(sel.oneOf)...))
	}
	s.Where = expr.All(tests...)
	return s
}

// needs reports whether a condition can hold only for a row that has a joined parent. The database may then start from that.
func (sel *selection) needs(parent *scope.View) bool {
	return slices.ContainsFunc(sel.all, func(c condition) bool {
		return c.field != nil && c.field.View == parent && (c.op == expr.Eq || c.op == expr.In)
	}) || slices.ContainsFunc(sel.joins, func(l *link) bool { return l.from == parent && sel.needs(l.to) })
}
