package gateway

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// reach is a caller's row rule, bound to a table's columns.
type reach struct {
	rows    policy.Rows
	anyOf   []match
	team    *match
	via     *link       // to the parent whose visibility a row shares
	deleted *db.Operand // the soft-delete column
	// judged holds what the database has said of whereOwn, by the exactText of the ruleColumns.
	judged map[string]verdict
}

type match struct {
	db.Operand
	ids []value.Value
}

// bindReach fails if a column that the rule needs is gone, so that a rule is never dropped.
// hops counts the children that led here through via.
func (src *source) bindReach(caller *policy.Caller, rows policy.Rows, hops int) error {
	if twin := src.twin(); twin != nil {
		return refuse("The manifest has %q and %q, which are one table, so it could have two policies. Tell the user to run `postern lint`.", src.entity.Table, twin.Table)
	}
	src.rows = rows
	for _, m := range rows.AnyOf {
		bound, err := src.bindMatch(m)
		if err != nil {
			return err
		}
		src.anyOf = append(src.anyOf, bound)
	}
	if rows.TeamColumn != "" {
		team, err := src.bindMatch(policy.Match{Column: rows.TeamColumn, IDs: src.c.teams})
		if err != nil {
			return err
		}
		src.team = &team
	}
	var soft manifest.SoftDelete
	if src.entity.Scope != nil {
		soft = src.entity.Scope.SoftDelete
	}
	if soft.Column == "" && !soft.Off && src.table.Column("deleted_at") != nil {
		soft.Column = "deleted_at"
	}
	if soft.Column != "" {
		x, err := src.column(soft.Column)
		if err != nil {
			return err
		}
		src.deleted = &x
	}
	if rows.Via == "" {
		return nil
	}
	return src.bindVia(caller, hops)
}

func (src *source) bindMatch(m policy.Match) (match, error) {
	x, err := src.column(m.Column)
	bound := match{Operand: x}
	for _, id := range m.IDs {
		// An id that is not of the column's type is no row's.
		if v, err := x.Type.Loose().Parse(id); err == nil {
			bound.ids = append(bound.ids, v)
		}
	}
	return bound, err
}

func (src *source) bindVia(caller *policy.Caller, hops int) error {
	if _, err := src.column(src.rows.Via); err != nil {
		return err
	}
	keys := scaffold.ViaKeys(src.entity, src.c.catalog)
	switch {
	case len(keys) == 0 || hops == manifest.MaxVia:
		return refuse("The scope of %q goes through a column that is no foreign key, or in a circle. Tell the user to run `postern lint`.", src.entity.Table)
	case len(keys) > 1:
		return refuse("The scope of %q goes through a column that is in several foreign keys, so a row could have several owners. Tell the user to run `postern lint`.", src.entity.Table)
	}
	fk := keys[0]
	parent := src.c.bare(src.entityOf(fk.Parent), fk.Parent)
	if !parent.isKey(fk.ParentColumns) {
		return refuse("The scope of %q goes to a column that is not unique, so a row could have several owners. Tell the user to run `postern lint`.", src.entity.Table)
	}
	if err := parent.bindReach(caller, policy.RowsOf(src.c.m, caller, parent.entity), hops+1); err != nil {
		return err
	}
	src.via = &link{from: src, to: parent, ours: fk.Columns, theirs: fk.ParentColumns}
	src.rows.Bypass = src.rows.Bypass || parent.rows.Bypass
	return nil
}

// twin returns another entity of the manifest that is the source's table, or nil.
func (src *source) twin() *manifest.Entity {
	for _, name := range src.table.Names() {
		if e := src.c.m.Entity(src.entity.Connection, name); e != nil && e != src.entity && src.c.catalog.Table(e.Table) == src.table {
			return e
		}
	}
	return nil
}

// filtered reports whether some rows may be out of the caller's scope.
func (r *reach) filtered() bool {
	return r.rows.Filtered() || r.via != nil && r.via.to.filtered()
}

// softDeletes reports whether a row can be hidden by a mark on it, or on a parent.
func (r *reach) softDeletes() bool { return r.deleted != nil || r.via != nil && r.via.to.softDeletes() }

// whereVisible appends the test for the rows that the caller may see. Every statement whose rows
// reach a caller has it, for every table in it.
func (src *source) whereVisible(s *db.SQL) *db.SQL {
	src.whereOwn(s)
	if x := src.deleted; x != nil {
		s.Add(" AND (", x.Expr, " IS NULL")
		if x.Type.Kind.IsFlag() {
			src.c.conn.Where(s.Add(" OR "), *x, expr.Eq, []value.Value{value.Int(0)})
		}
		s.Add(")")
	}
	switch via := src.via; {
	case via == nil:
	case via.to.filtered():
		via.to.whereVisible(via.toParent(s.Add(" AND EXISTS "))).Add(")")
	case via.to.softDeletes(): // who sees every parent also sees the rows that have none
		via.to.whereVisible(via.toParent(s.Add(" AND NOT EXISTS ")).Add("NOT (")).Add("))")
	}
	return s
}

// toParent opens a subquery of a row's parent, up to the place for one more test.
func (l *link) toParent(s *db.SQL) *db.SQL {
	return l.on(s.Add("(SELECT 1 FROM ", l.to.from(), " WHERE ")).Add(" AND ")
}

// whereInScope appends the test for the caller's rows, deleted or not.
func (src *source) whereInScope(s *db.SQL) *db.SQL {
	if src.whereOwn(s); src.via != nil && src.via.to.filtered() {
		src.via.to.whereInScope(src.via.toParent(s.Add(" AND EXISTS "))).Add(")")
	}
	return s
}

// whereOwn appends the part of the scope that a row's own columns decide.
func (src *source) whereOwn(s *db.SQL) {
	if src.team != nil {
		src.whereMatch(s, *src.team)
		s.Add(" AND ")
	}
	switch {
	case src.rows.Closed != "":
		s.Add("1 = 0")
	case len(src.anyOf) == 0:
		s.Add("1 = 1")
	default:
		s.Add("(")
		for i, m := range src.anyOf {
			src.whereMatch(s.Join(i, " OR "), m)
		}
		s.Add(")")
	}
}

func (src *source) whereMatch(s *db.SQL, m match) {
	switch len(m.ids) {
	case 0:
		s.Add("1 = 0")
	case 1:
		src.c.conn.Where(s, m.Operand, expr.Eq, m.ids)
	default:
		src.c.conn.Where(s, m.Operand, expr.In, m.ids)
	}
}

// underDeleted reports whether a whole row has a parent that is out of sight, as a soft delete leaves it.
func (src *source) underDeleted(row []value.Value) (bool, error) {
	via := src.via
	target := pickCells(row, via.ours)
	if !via.to.softDeletes() || slices.ContainsFunc(target, value.Value.IsNull) {
		return false, nil
	}
	s := via.to.whereVisible(src.c.sql("SELECT 1 FROM ", via.to.from(), " WHERE NOT (")).Add(") AND ")
	return src.c.exists(src.c.whereStored(s, via.to.operands(via.theirs), target))
}
