package journal

import (
	"encoding/json"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// An index of each entry's lineage lets a search judge each distinct one once, and go straight to the entries of those that pass.

// IndexesLineages reports whether the journal has that index. One of the first release does not, until it is migrated.
func (j *Journal) IndexesLineages() bool {
	live := j.catalog.Table(changeTable.Name)
	return live != nil && live.Column(changeTable.Late) != nil
}

// indexedLineage returns what the index has of a change: the first lineage of its only row, or "".
func (ch *Change) indexedLineage() string {
	if len(ch.Rows) != 1 || len(ch.Rows[0].Scope) == 0 {
		return ""
	}
	return ch.Rows[0].Scope[0].text()
}

// text returns a lineage's JSON, or "" if that does not fit an index.
func (l Lineage) text() string {
	text, _ := json.Marshal(l) // values always marshal
	if len(text) > db.MaxShortText {
		return ""
	}
	return string(text)
}

// FillLineages puts entries that are older than the index into it. It looks at the newest n before an id, unless that is "". It returns the
// id to go on with, which is "" at the end, and how many it filled in.
func (j *Journal) FillLineages(before string, n int) (next string, filled int, err error) {
	if !j.IndexesLineages() {
		return "", 0, nil
	}
	next, err = j.Nth(Walk{}, Span{Before: before}, n)
	if err != nil {
		return "", 0, err
	}
	s := Walk{Index: []Match{{Column: ByLineage}}}.within(j.sql(Brief.firstRows()), Span{From: next, Before: before})
	ids := map[string][]string{}
	err = j.each(s.Add(" AND r.row_count = 1"), func(r *Record) error {
		if text := j.lineageOf(r); text != "" {
			ids[text], filled = append(ids[text], r.ID), filled+1
		}
		return nil
	})
	if err != nil {
		return "", 0, err
	}
	for text, all := range ids {
		for batch := range slices.Chunk(all, db.MaxBatchRows) {
			update := bindList(j.sql("UPDATE postern_changes SET lineage = ").BindText(text).Add(" WHERE id IN "), batch)
			if _, err := j.c.Conn.Exec(j.c.Ctx, update); err != nil {
				return "", 0, err
			}
		}
	}
	return next, filled, nil
}

// lineageOf is indexedLineage for an entry of one row. Of the row itself, it takes the columns that say whose it is today.
func (j *Journal) lineageOf(r *Record) string {
	if r.Unreadable != "" || !r.Op.IsOfRows() {
		return ""
	}
	l, own := r.Lineages()[0], Image{}
	if t := j.c.Schema.Table(r.Table); t != nil {
		for _, column := range t.ScopeColumns {
			if v, recorded := l[0].Row[column.Name]; recorded {
				own[column.Name] = v
			}
		}
	}
	l[0].Row = own
	return l.text()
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
