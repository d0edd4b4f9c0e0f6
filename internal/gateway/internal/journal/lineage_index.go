package journal

import (
	"encoding/json"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// An index of each entry's lineage lets a search judge each distinct one once, and go straight to the entries of those that pass.

// IndexesLineages reports whether the journal has that index. One of the first release does not, until it is migrated.
func (j *Journal) IndexesLineages() bool {
	live := j.catalog.Table(changeTable.Name)
	return live != nil && live.Column(changeTable.Late) != nil
}

// lineageText returns the JSON of the first lineage of a change's only row, or "" if there is no such thing that fits an index.
func (ch *Change) lineageText() string {
	if len(ch.Rows) != 1 || len(ch.Rows[0].Scope) == 0 {
		return ""
	}
	text, _ := json.Marshal(ch.Rows[0].Scope[0]) // values always marshal
	if len(text) > db.MaxShortText {
		return ""
	}
	return string(text)
}

// Lineages returns up to limit of the distinct texts in the index but "", each with the kind that stands for its entries.
func (j *Journal) Lineages(limit int) (texts []string, kinds []*Kind, err error) {
	s := j.sql(`WITH RECURSIVE found (lineage) AS (SELECT min(lineage) FROM postern_changes WHERE lineage > ''
UNION ALL SELECT (SELECT min(c.lineage) FROM postern_changes c WHERE c.lineage > found.lineage) FROM found WHERE found.lineage IS NOT NULL)
SELECT lineage FROM found WHERE lineage IS NOT NULL`).Limit(limit, 0)
	if j.c.Dialect.Traits().SeeksDistinct { // with a LIMIT, MariaDB may read the whole index instead
		s = j.sql("SELECT lineage FROM postern_changes WHERE lineage > '' GROUP BY lineage")
	}
	err = j.c.Conn.Query(j.c.Ctx, s, func(row []value.Value) error {
		if len(texts) == limit {
			return db.ErrStop
		}
		kind := &Kind{notes: `{"scope":[` + row[0].String() + `]}`} // with no Op, nothing is known of its entries
		if scope := kind.Scope(); len(scope) == 1 && len(scope[0]) > 0 {
			kind.Table, kind.Op = scope[0][0].Table, OpUpdate
		}
		texts, kinds = append(texts, row[0].String()), append(kinds, kind)
		return nil
	})
	return texts, kinds, err
}
