package manifest

import (
	"slices"
	"strings"
)

// reach fills in Reached.
func (m *Manifest) reach() {
	m.Reached = map[string][]string{}
	for _, e := range m.Entities {
		tables := []string{e.Table}
		for _, f := range e.Fields {
			if f.RefTable != "" {
				tables = append(tables, f.RefTable)
			}
		}
		for _, clause := range e.clauses() {
			if clause != nil && clause.Expr != nil {
				tables = append(tables, clause.Expr.Tables()...)
			}
		}
		for _, table := range tables {
			m.Reached[e.Connection] = append(m.Reached[e.Connection], strings.ToLower(table))
		}
	}
	for connection, tables := range m.Reached {
		slices.Sort(tables)
		m.Reached[connection] = slices.Compact(tables)
	}
}

// clauses returns all of an entity's SQL expressions, with nil for each formula that a field lacks.
func (e *Entity) clauses() (all []*Clause) {
	if s := e.Scope; s != nil {
		all = slices.Concat(s.ReadIf, s.CreateIf, s.UpdateIf, s.DeleteIf)
	}
	for _, f := range e.Fields {
		all = append(all, slices.Concat(f.ReadIf, f.WriteIf, f.UnmaskIf)...)
		all = append(all, (*Clause)(f.OnCreate), (*Clause)(f.OnUpdate), (*Clause)(f.Default))
	}
	return append(all, e.approvalClauses()...)
}
