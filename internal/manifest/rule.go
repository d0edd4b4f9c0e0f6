package manifest

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/sqlparse"
)

// Rule is conditions that must all be TRUE. It is written as one Clause, or as a list of them.
type Rule []*Clause

// Clause is one SQL expression of a rule. It is written as an object, or as its SQL alone.
type Clause struct {
	SQL     string `json:"sql"`
	Message string `json:"message"`

	Expr *sqlparse.Expr `json:"-"`
	// Key is the manifest's, such as update_if, and Path its place in the file.
	Key, Path string `json:"-"`
}

// Formula is a SQL expression for a field's value. It is written as a string, a number, true or false.
type Formula Clause

func (d *decoder) rule(v hujson.ValueTrimmed) (rule Rule) {
	key := d.steps[len(d.steps)-1].key
	list, ok := v.(*hujson.Array)
	if !ok {
		return Rule{d.clause(key, v)}
	}
	if len(list.Elements) == 0 && key == ApprovalIfKey {
		d.fault(`Expected at least one condition. To have every call wait, write "approval": "human".`)
	}
	for i := range list.Elements {
		d.push(step{index: i})
		rule = append(rule, d.clause(key, list.Elements[i].Value))
		d.pop()
	}
	return rule
}

func (d *decoder) clause(key string, v hujson.ValueTrimmed) *Clause {
	c := &Clause{Key: key, Path: d.path()}
	switch {
	case v.Kind() == '{':
		d.structure(v, reflect.ValueOf(c).Elem())
	case isScalar(v):
		c.SQL = textOf(v)
	default:
		d.mismatch(v, `SQL in a string, or an object with "sql" and "message"`)
		return c
	}
	var err error
	c.Expr, err = sqlparse.Parse(c.SQL)
	if err != nil {
		advice := ""
		if !strings.HasSuffix(key, "_if") && !strings.Contains(c.SQL, "'") {
			advice = " A value is SQL, in which a text goes in single quotes."
		}
		d.fault("%v%s", err, advice)
	}
	return c
}

func (d *decoder) formula(v hujson.ValueTrimmed) Formula {
	if !isScalar(v) {
		d.mismatch(v, "SQL in a string, a number, true or false")
		return Formula{}
	}
	return Formula(*d.clause(d.steps[len(d.steps)-1].key, v))
}

// Clauses yields every expression of an entity and of its crud tools, with its field or nil.
func (e *Entity) Clauses() iter.Seq2[*Clause, *Field] {
	return func(yield func(*Clause, *Field) bool) {
		all := func(f *Field, clauses ...*Clause) bool {
			return !slices.ContainsFunc(clauses, func(c *Clause) bool { return c != nil && !yield(c, f) })
		}
		if s := e.Scope; s != nil && !all(nil, slices.Concat(s.ReadIf, s.CreateIf, s.UpdateIf, s.DeleteIf)...) {
			return
		}
		for _, f := range e.Fields {
			if !all(f, slices.Concat(f.ReadIf, f.WriteIf, f.UnmaskIf)...) || !all(f, (*Clause)(f.OnCreate), (*Clause)(f.OnUpdate), (*Clause)(f.Default)) {
				return
			}
		}
		all(nil, e.approvalClauses()...)
	}
}

// HasRules reports whether an entity has any rule or value.
func (e *Entity) HasRules() bool {
	for range e.Clauses() {
		return true
	}
	return false
}

// CallerKeys are the names after "caller." that no attribute can have.
var CallerKeys = []string{"id", "login", "team_id", "role", "units"}

// Attributes returns each NAME of caller.NAME in a rule or a value, but for the CallerKeys, in order.
func (m *Manifest) Attributes() (used []string) {
	for _, e := range m.Entities {
		for c := range e.Clauses() {
			used = append(used, c.Expr.Attributes...)
		}
	}
	for _, t := range m.Tools {
		for _, c := range t.ApprovalIf {
			used = append(used, c.Expr.Attributes...)
		}
	}
	slices.Sort(used)
	return slices.DeleteFunc(slices.Compact(used), func(name string) bool { return slices.Contains(CallerKeys, name) })
}

// checkRules refuses keys that contradict one another, and rules that rest on themselves.
func (l *loader) checkRules() {
	for _, login := range slices.Sorted(maps.Keys(l.m.Users)) {
		seen := map[string]bool{}
		for _, name := range slices.Sorted(maps.Keys(l.m.Users[login].Attributes)) {
			if seen[fold(name)] || slices.Contains(CallerKeys, fold(name)) {
				l.fail(JSONPath("users", login, "attributes", name), "caller.%s has a meaning already. Give the attribute another name.", fold(name))
			}
			seen[fold(name)] = true
		}
	}
	done := map[*Entity]bool{}
	for _, e := range l.m.Entities {
		l.checkCycle([]*Entity{e}, done)
		for _, f := range e.Fields {
			l.checkFieldRules(e, f)
		}
	}
}

func (l *loader) checkFieldRules(e *Entity, f *Field) {
	if f.ReadIf == nil && f.WriteIf == nil && f.UnmaskIf == nil && f.OnCreate == nil && f.OnUpdate == nil && f.Default == nil {
		return
	}
	scope, path := cmp.Or(e.Scope, &Scope{}), e.FieldPath(f)
	is := func(column string) bool { return column != "" && e.Field(column) == f }
	key := "default"
	if set := cmp.Or(f.OnCreate, f.OnUpdate); set != nil {
		key = set.Key
	}
	hasValue := f.IsServerSet() || f.Default != nil
	switch {
	case f.PK && f.ReadIf != nil:
		l.fail(path+".read_if", "A key names its row, so it cannot be withheld. Put read_if in the table's scope.")
	case f.PK && f.OnUpdate != nil:
		l.fail(path+".on_update", "A key cannot change.")
	case f.UnmaskIf != nil && f.Mask == MaskNone:
		l.fail(path+".unmask_if", `The field has no mask to lift. Add "mask", or use read_if to withhold it.`)
	case f.OnCreate != nil && f.Default != nil:
		l.fail(path+".default", "A field has either on_create, which no argument can replace, or a default.")
	case f.IsServerSet() && f.WriteIf != nil:
		l.fail(path+".write_if", "No argument can set a field that has %s, so write_if would do nothing.", key)
	case is(scope.TeamColumn) && f.WriteIf != nil:
		l.fail(path+".write_if", "A row never changes its team.")
	case hasValue && (is(scope.TeamColumn) || is(scope.OwnerColumn) || is(scope.UnitColumn)):
		l.fail(path+"."+key, "The column says whose the row is, so Postern sets it already.")
	}
}

// checkCycle follows, from the last of a path of entities, the tables on whose scope its own rests.
func (l *loader) checkCycle(path []*Entity, done map[*Entity]bool) {
	e := path[len(path)-1]
	if at := slices.Index(path, e); at < len(path)-1 {
		l.failCycle(path[at:])
		return
	}
	if done[e] || e.Scope == nil {
		return
	}
	next := l.m.Parents(e)
	next = next[:min(len(next), 1)]
	for _, c := range e.Scope.ReadIf {
		for _, table := range c.Expr.Readable {
			next = append(next, l.m.EntityNamed(e.Connection, table))
		}
	}
	for _, other := range next {
		if other != nil {
			l.checkCycle(append(path, other), done)
		}
	}
	done[e] = true
}

// failCycle leaves a circle of via alone to lint.
func (l *loader) failCycle(cycle []*Entity) {
	var tables []string
	for _, e := range cycle {
		tables = append(tables, names.Quote(e.Table))
	}
	for _, e := range cycle {
		for _, c := range e.Scope.ReadIf {
			if slices.ContainsFunc(c.Expr.Readable, func(table string) bool { return slices.Contains(cycle, l.m.EntityNamed(e.Connection, table)) }) {
				l.fail(c.Path, "readable() goes in a circle: %s. Use a subquery for one of the steps.", strings.Join(tables, " → "))
				return
			}
		}
	}
}

// RuleFor returns all that the rows which a verb writes must pass.
func (s *Scope) RuleFor(v Verb) (rule Rule) {
	if v.Creates() {
		rule = append(rule, s.CreateIf...)
	}
	if v.Updates() {
		rule = append(rule, s.UpdateIf...)
	}
	if v.Deletes() {
		rule = append(rule, s.DeleteIf...)
	}
	return rule
}
