package e2e

import (
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/testkit"
)

// tenantKey names a row of one of worldTables.
type tenantKey struct {
	table int
	id    string
}

// tenantRow is a row as the application sees it. up is an org's tenant, and any other row's parent.
type tenantRow struct {
	up, body string
	hers     bool // it resolves to ana's tenant, which is 1
}

type tenantRows map[tenantKey]tenantRow

func readTenantRows(db *testkit.Database) tenantRows {
	rows := tenantRows{}
	for line := range strings.FieldsSeq(db.Query(`SELECT 0, id, up, body FROM org UNION ALL SELECT 1, id, up, body FROM doc
		UNION ALL SELECT 2, id, up, body FROM item ORDER BY 1`)) {
		cells := strings.Split(line, "|")
		table, up := int(line[0]-'0'), cells[2]
		rows[tenantKey{table, cells[1]}] = tenantRow{up, cells[3], table == 0 && up == "1" || rows[tenantKey{table - 1, up}].hers}
	}
	return rows
}

func (rows tenantRows) hers() tenantRows {
	kept := maps.Clone(rows)
	maps.DeleteFunc(kept, func(_ tenantKey, row tenantRow) bool { return !row.hers })
	return kept
}

// rowTrace follows one row of a change from then on.
type rowTrace struct {
	key        tenantKey
	wasHers    bool // before and after the change
	left, away bool // it has been someone else's since; it is now, or was when deleted
	ended      bool // deleted, so that the key's next row is another
	vanished   bool // deleted by the application, which leaves no record of whose it was
	restored   bool // an undo has brought back a row with its key
}

func (r *rowTrace) follow(before, after tenantRows, byPostern, byUndo bool) {
	_, existed := before[r.key]
	row, exists := after[r.key]
	if r.ended && byUndo && exists && !existed {
		r.ended, r.restored = false, true
	}
	switch {
	case r.ended:
	case !exists:
		r.ended, r.vanished = true, r.vanished || !byPostern
	default:
		r.away = !row.hers
		r.left = r.left || r.away
	}
}

// tenantChange is a write through Postern.
type tenantChange struct {
	id, user string
	rows     []*rowTrace
}

func newTenantChange(id, user string, before, after tenantRows) *tenantChange {
	c := &tenantChange{id: id, user: user}
	either := maps.Clone(before)
	maps.Copy(either, after)
	for key := range either {
		old, existed := before[key]
		next, exists := after[key]
		if old.up != next.up || old.body != next.body {
			c.rows = append(c.rows, &rowTrace{key: key, wasHers: (old.hers || !existed) && (next.hers || !exists), ended: !exists})
		}
	}
	return c
}

// mustShow and mustHide are both false where the contract leaves it open: for a row that came back or
// vanished, and for a change of which only some rows are hers.
func (c *tenantChange) mustShow() bool {
	return !slices.ContainsFunc(c.rows, func(r *rowTrace) bool { return !r.wasHers || r.left || r.vanished })
}

func (c *tenantChange) mustHide() bool {
	return !slices.ContainsFunc(c.rows, func(r *rowTrace) bool { return r.wasHers && (!r.away || r.restored || r.vanished) })
}
