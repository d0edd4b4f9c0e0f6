package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// foreignKeys returns the keys by which the source's rows name others: the manifest's references,
// and the database's own.
func (src *source) foreignKeys() []*catalog.ForeignKey {
	var keys []*catalog.ForeignKey
	for _, spec := range src.entity.Fields {
		if spec.References == "" {
			continue
		}
		column, parent := src.table.Column(spec.Name), src.c.catalog.Table(spec.RefTable)
		if column != nil && parent != nil && parent.Column(spec.RefColumn) != nil {
			keys = append(keys, &catalog.ForeignKey{
				Child: src.table, Columns: []*catalog.Column{column},
				Parent: parent, ParentColumns: []*catalog.Column{parent.Column(spec.RefColumn)},
			})
		}
	}
	for _, live := range src.table.ForeignKeys {
		if !slices.ContainsFunc(keys, func(fk *catalog.ForeignKey) bool {
			return fk.Parent == live.Parent && slices.Equal(fk.Columns, live.Columns)
		}) {
			keys = append(keys, live)
		}
	}
	return keys
}

// referrers returns the keys by which rows name the source's: the database's own, and then those that only the
// manifest has, which nothing but Postern enforces.
func (src *source) referrers() []*catalog.ForeignKey {
	keys := slices.Clone(src.table.Referrers)
	for _, e := range src.c.m.Entities {
		names := func(f *manifest.Field) bool {
			return f.References != "" && src.c.catalog.Table(f.RefTable) == src.table
		}
		table := src.c.catalog.Table(e.Table)
		if e.Connection != src.entity.Connection || table == nil || table.View || !slices.ContainsFunc(e.Fields, names) {
			continue
		}
		for _, fk := range (&source{c: src.c, entity: e, table: table}).foreignKeys() {
			known := func(other *catalog.ForeignKey) bool {
				return other.Child == table && slices.Equal(other.Columns, fk.Columns)
			}
			if fk.Parent == src.table && !slices.ContainsFunc(keys, known) {
				fk.OnDelete, fk.OnUpdate = catalog.Restrict, catalog.Restrict
				keys = append(keys, fk)
			}
		}
	}
	return keys
}

// guardOrphans refuses to give rows a key that the rows of a via table name though it is no row's. Whoever's those
// were, they would become the caller's.
func (src *source) guardOrphans(rows ...assignments) error {
	c := src.c
	if !src.filtered() {
		return nil
	}
	var keys []*catalog.ForeignKey
	for _, e := range c.m.Entities {
		if e.Connection == src.entity.Connection && e.Scope != nil && e.Scope.Via != "" {
			keys = append(keys, scaffold.ViaKeys(e, c.catalog)...)
		}
	}
	for _, fk := range keys {
		var targets [][]value.Value
		for _, row := range rows {
			if fk.Parent == src.table && !slices.ContainsFunc(fk.ParentColumns, func(column *catalog.Column) bool { return !row.has(column) }) {
				targets = append(targets, pickCells(row.over(make([]value.Value, len(src.table.Columns))), fk.ParentColumns))
			}
		}
		child := c.bare(nil, fk.Child)
		for batch := range batches(targets) {
			s := c.whereAnyStored(c.sql("SELECT 1 FROM ", child.from(), " WHERE "), child.operands(fk.Columns), batch)
			joinOn(s.Add(" AND NOT EXISTS (SELECT 1 FROM ", src.from(), " WHERE "), src, fk.ParentColumns, child, fk.Columns)
			found, err := c.exists(s.Add(")"))
			if err != nil || found {
				return cmp.Or(err, refuse("That key is taken: rows of %q still name it, from a row that is gone. Nothing was written; use another value.", fk.Child.Name))
			}
		}
	}
	return nil
}

// openParent returns the table that a foreign key names, within the caller's reach. A table that the
// manifest never mentions has no scope to apply.
func (src *source) openParent(fk *catalog.ForeignKey) (*source, error) {
	parent := src.c.bare(src.entityOf(fk.Parent), fk.Parent)
	var rows policy.Rows
	if src.entityOf(fk.Parent) != nil {
		rows = policy.RowsOf(src.c.m, src.c.caller, parent.entity)
	}
	return parent, parent.bindReach(src.c.caller, rows, 0)
}

// checkReferences notes a fault for each foreign key that the agent points at a row which the caller
// cannot see, in the same words whether or not that row exists. before is nil for a new row.
func (d *draft) checkReferences(before, after []value.Value) error {
	for _, fk := range d.foreignKeys() {
		var chosen []string
		for _, f := range d.named {
			moved := before == nil || !f.Clear || before[f.Column.Index] != after[f.Column.Index]
			if _, fixed := d.fixed[f.Column]; !fixed && moved && d.has(f.Column) && slices.Contains(fk.Columns, f.Column) {
				chosen = append(chosen, f.name)
			}
		}
		if len(chosen) == 0 {
			continue
		}
		target := pickCells(after, fk.Columns)
		if slices.ContainsFunc(target, value.Value.IsNull) {
			// Such a key names no row, unless a default is about to complete it.
			for _, column := range fk.Columns {
				if before == nil && column.HasDefault && !d.has(column) {
					d.faults.Add("%s is only part of a reference. Give its other fields too.", quoteAll(chosen))
				}
			}
			continue
		}
		if d.c.seen[seenKey(fk.Parent, fk.ParentColumns, target)] {
			continue
		}
		parent, err := d.openParent(fk)
		if err != nil {
			return err
		}
		if parent.inTeam() && d.c.team == nil {
			return parent.needsTeam()
		}
		s := parent.whereVisible(d.c.sql("SELECT 1 FROM ", parent.from(), " WHERE ")).Add(" AND ")
		found, err := d.c.exists(d.c.whereStored(s, parent.operands(fk.ParentColumns), target))
		if err != nil {
			return err
		}
		if !found {
			d.faults.Add("%s names a row of %s that was not found. Look the row up first.", quoteAll(chosen), parent.entity.Slug)
		}
		d.c.see(fk, target, found)
	}
	return nil
}

// seenKey names the row of a table that has the target in some of its columns.
func seenKey(table *catalog.Table, columns []*catalog.Column, target []value.Value) string {
	parts := append(make([]string, 0, len(columns)+2), table.Name)
	for _, column := range columns {
		parts = append(parts, column.Name)
	}
	return strings.Join(append(parts, exactText(target)), "\x00")
}

// see notes whether the caller sees the row that a foreign key names, so that it is looked up once.
func (c *call) see(fk *catalog.ForeignKey, target []value.Value, visible bool) {
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	c.seen[seenKey(fk.Parent, fk.ParentColumns, target)] = visible
}

// seeParents looks up many targets of a foreign key at once.
func (src *source) seeParents(fk *catalog.ForeignKey, targets [][]value.Value) error {
	if !slices.ContainsFunc(targets, func(target []value.Value) bool { return !slices.ContainsFunc(target, value.Value.IsNull) }) {
		return nil
	}
	parent, err := src.openParent(fk)
	if err != nil {
		return err
	}
	found, err := parent.among(fk.ParentColumns, targets, parent.whereVisible)
	for _, target := range targets {
		src.c.see(fk, target, found[exactText(target)])
	}
	return err
}

// guardReferrers refuses a write that the database would pass on to other rows, which may be out of
// scope and would miss the journal, or that those rows forbid. after is nil for a delete.
func (src *source) guardReferrers(before, after []value.Value) error {
	var cascading, restricting []string
	for _, fk := range src.referrers() {
		action, target := fk.OnDelete, pickCells(before, fk.ParentColumns)
		if after != nil {
			action = fk.OnUpdate
		}
		if slices.ContainsFunc(target, value.Value.IsNull) || after != nil && slices.Equal(target, pickCells(after, fk.ParentColumns)) {
			continue
		}
		referred, err := src.referred(fk, [][]value.Value{before}, src, [][]value.Value{before}, 1)
		switch found := len(referred) > 0; {
		case err != nil:
			return err
		case found && action == catalog.Restrict:
			restricting = append(restricting, fk.Child.Name)
		case found:
			cascading = append(cascading, fk.Child.Name)
		}
	}
	var faults refusal.Faults
	if len(cascading) > 0 {
		faults.Add("The database would cascade this write to rows of %s, so it is refused. Delete or change those rows first.", quoteAll(slices.Compact(cascading)))
	}
	if len(restricting) > 0 {
		faults.Add("Rows of %s depend on this one, so the write is refused. Delete or change those rows first.", quoteAll(slices.Compact(restricting)))
	}
	return faults.Err()
}

// referred returns up to limit of the rows that any row, whoever's it is, names through fk, but for the rows of
// another source that go with them. It joins the two tables, parent first, so that the database compares as it
// would to enforce the key.
func (src *source) referred(fk *catalog.ForeignKey, rows [][]value.Value, other *source, going [][]value.Value, limit int) (found [][]value.Value, err error) {
	c, key := src.c, src.identity()
	child, operands, goes := c.bare(nil, fk.Child), src.operands(key), map[string]bool{}
	if other != nil && other.table == fk.Child {
		operands = append(operands, child.operands(other.identity())...)
		for _, row := range going {
			goes[other.keyOf(row)] = true
		}
	}
	byKey, listed := make(map[string][]value.Value, len(rows)), map[string]bool{}
	for _, row := range rows {
		byKey[src.keyOf(row)] = row
	}
	for batch := range batches(pickAll(rows, key)) {
		s := c.selectList(c.sql("SELECT "), operands).Add(" FROM ", src.from(), " JOIN ", child.from(), " ON ")
		c.whereAnyStored(joinOn(s, src, fk.ParentColumns, child, fk.Columns).Add(" WHERE "), operands[:len(key)], batch)
		err := c.conn.Query(c.ctx, s.Limit(len(goes)+maxBatch, 0), func(pair []value.Value) error {
			if parent := exactText(pair[:len(key)]); !listed[parent] && !goes[exactText(pair[len(key):])] {
				found, listed[parent] = append(found, byKey[parent]), true
			}
			if len(found) == limit {
				return db.ErrStop
			}
			return nil
		})
		if err != nil || len(found) == limit {
			return found, err
		}
	}
	return found, nil
}

// joinOn appends the test that the columns of two sources match.
func joinOn(s *db.SQL, a *source, ours []*catalog.Column, b *source, theirs []*catalog.Column) *db.SQL {
	for i := range ours {
		s.Join(i, " AND ").Add(a.alias, ".", ours[i].SQL, " = ", b.alias, ".", theirs[i].SQL)
	}
	return s
}
