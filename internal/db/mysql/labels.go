package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// wideCharsets have characters that the catalog lacks, since it is in utf8mb3.
var wideCharsets = []string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}

// inCatalog returns a label as the catalog spells it.
func inCatalog(label string) string {
	return strings.Map(func(r rune) rune {
		if r > 0xffff {
			return '?'
		}
		return r
	}, label)
}

// hasMember reports whether an ENUM or a SET has a label. Of those that it may have, the server refuses the wrong ones.
func (t *columnType) hasMember(label string) bool {
	return slices.Contains(t.members, label) || t.unspelled && slices.Contains(t.members, inCatalog(label))
}

// labels finds the labels in which the catalog has a question mark for a character such as an emoji. Only a column of the
// same type can tell them, when it is given each member's number. No row of the table is read.
func (r *catalogReader) labels(ctx context.Context) error {
	spell := r.labelsByCopy
	if r.d.mariaDB.Load() {
		spell = r.labelsByRecursion
	}
	for _, table := range r.catalog.Tables {
		for _, column := range table.Columns {
			t := typeOf(column)
			if !slices.Contains(wideCharsets, t.charset) || !strings.Contains(strings.Join(t.members, ""), "?") {
				continue
			}
			labels, err := spell(ctx, table, column)
			if err != nil {
				return err
			}
			t.unspelled = !slices.EqualFunc(labels, t.members, func(label, member string) bool { return inCatalog(label) == member })
			if !t.unspelled {
				t.members = labels
			}
			switch {
			case t.name != "enum":
			case t.unspelled:
				column.Declared, column.Type, column.Enum = "text", value.Type{Kind: value.Text}, nil
			default:
				column.Enum = labels
			}
		}
	}
	return nil
}

// memberNumber returns the SQL of the number that stands for a member, whose place counts from 0.
func (t *columnType) memberNumber(place string) string {
	if t.name == "set" {
		return "1 << " + place
	}
	return "1 + " + place
}

// labelsByRecursion rests on MariaDB's giving a recursive query the types of its first row.
func (r *catalogReader) labelsByRecursion(ctx context.Context, table *catalog.Table, column *catalog.Column) (labels []string, err error) {
	t := typeOf(column)
	s := db.NewSQL(r.d, "WITH RECURSIVE postern_labels (n, label) AS (SELECT CAST(0 AS SIGNED), t.", column.SQL, " FROM (SELECT 1) one LEFT JOIN ", table.SQL, " t ON 0",
		" UNION ALL SELECT n + 1, ", t.memberNumber("n"), " FROM postern_labels WHERE n < ", strconv.Itoa(len(t.members)),
		") SELECT label FROM postern_labels WHERE n > 0 ORDER BY n")
	_, err = r.c.Probe(ctx, s, func(row []value.Value) { labels = append(labels, row[0].String()) }, db.Forbidden, db.SchemaChanged, db.BadValue)
	return labels, err
}

// labelCache keeps what labelsByCopy found for a while. Its temporary table counts as DDL, and so would have
// each reading of the catalog call for the next.
type labelCache struct {
	mu      sync.Mutex
	labels  map[string][]string
	expires time.Time
}

const labelLife = time.Minute

// labelsByCopy returns nil if the account may not make a temporary table.
func (r *catalogReader) labelsByCopy(ctx context.Context, table *catalog.Table, column *catalog.Column) ([]string, error) {
	cache, key := &r.d.labels, fmt.Sprintf("%s.%s %q", table.SQL, column.SQL, typeOf(column).members)
	cache.mu.Lock()
	if time.Now().After(cache.expires) {
		cache.labels, cache.expires = map[string][]string{}, time.Now().Add(labelLife)
	}
	labels, known := cache.labels[key]
	cache.mu.Unlock()
	if known {
		return labels, nil
	}
	labels, err := r.d.copyLabels(ctx, table, column)
	if err != nil && ctx.Err() != nil {
		return nil, &db.Fault{Kind: db.Timeout, Cause: err}
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	cache.labels[key] = labels
	return labels, nil
}

// copyLabels uses a connection of its own, since the reader's may be in a transaction that refuses writes.
func (d *dialect) copyLabels(ctx context.Context, table *catalog.Table, column *catalog.Column) (labels []string, err error) {
	conn, err := d.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	t := typeOf(column)
	insert := db.NewSQL(d, "INSERT INTO postern_labels (n, label) VALUES ")
	for i := range t.members {
		insert.Join(i, ", ").Add("(", strconv.Itoa(i), ", ", t.memberNumber(strconv.Itoa(i)), ")")
	}
	create := db.NewSQL(d, "CREATE TEMPORARY TABLE postern_labels (PRIMARY KEY (n)) SELECT CAST(0 AS SIGNED) AS n, ", column.SQL, " AS label FROM ", table.SQL, " LIMIT 0")
	for _, s := range []*db.SQL{create, insert} {
		if _, err := conn.Exec(ctx, s); err != nil {
			return nil, err
		}
	}
	err = conn.Query(ctx, db.NewSQL(d, "SELECT label FROM postern_labels ORDER BY n"), func(row []value.Value) bool {
		labels = append(labels, row[0].String())
		return true
	})
	return labels, err
}
