package mysql

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

// schemaWatch turns the server's counts of DDL statements into a version. A statement is counted when it
// starts, not when it takes effect, so a version also expires: soon after a change, and then ever later.
type schemaWatch struct {
	mu               sync.Mutex
	counts           string
	changed, expires time.Time
	generation       int
}

const (
	minVersionLife = 250 * time.Millisecond
	maxVersionLife = 5 * time.Second
)

func (w *schemaWatch) version(counts string, now time.Time) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if counts != w.counts {
		w.counts, w.changed, w.expires = counts, now, now
	}
	if !now.Before(w.expires) {
		w.generation++
		w.expires = now.Add(min(max(now.Sub(w.changed), minVersionLife), maxVersionLife))
	}
	return strconv.Itoa(w.generation)
}

func (d *dialect) ExpireSchema() {
	d.watch.mu.Lock()
	defer d.watch.mu.Unlock()
	d.watch.expires = time.Time{}
}

const ddlCountsQuery = `SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_create_table', 'Com_alter_table',
	'Com_drop_table', 'Com_rename_table', 'Com_create_index', 'Com_drop_index', 'Com_create_view', 'Com_drop_view',
	'Com_create_trigger', 'Com_drop_trigger', 'Com_drop_db', 'Com_grant', 'Com_revoke')`

func (d *dialect) SchemaVersion(ctx context.Context, c *db.Conn) (string, error) {
	var counts strings.Builder
	err := c.Query(ctx, db.NewSQL(d, ddlCountsQuery), func(row []value.Value) error {
		counts.WriteString(row[1].String() + " ")
		return nil
	})
	return d.watch.version(counts.String(), time.Now()), err
}

func (d *dialect) ReadCatalog(ctx context.Context, c *db.Conn) (*catalog.Catalog, error) {
	return d.ReadPart(ctx, c, db.Reach{All: true, Referrers: true})
}

// ReadPart joins nothing large on the server: MariaDB would scan every database to do so.
func (d *dialect) ReadPart(ctx context.Context, c *db.Conn, reach db.Reach) (*catalog.Catalog, error) {
	r := &catalogReader{d: d, c: c, reach: reach, catalog: &catalog.Catalog{}}
	for _, read := range []func(context.Context) error{
		r.choose, r.tables, r.columns, r.labels, r.checks, r.keys, r.viewsAndTriggers, r.foreignKeys, r.hiddenReferrers, r.unreadReferrers,
	} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	d.constraints.Store(new(r.constraints))
	return r.catalog, nil
}

// catalogReader is a catalog being read.
type catalogReader struct {
	d     *dialect
	c     *db.Conn
	reach db.Reach
	// Unless all is in reach, named are the tables that are, and chosen those and what they need, as the server spells them.
	named, chosen []string
	catalog       *catalog.Catalog
	constraints   constraintColumns
}

// each runs a query whose first column names a table, and skips the rows of unknown ones.
func (r *catalogReader) each(ctx context.Context, s *db.SQL, f func(*catalog.Table, []value.Value)) error {
	return r.c.Query(ctx, s, func(row []value.Value) error {
		if t := r.catalog.Exact(row[0].String()); t != nil {
			f(t, row[1:])
		}
		return nil
	})
}

func (r *catalogReader) tables(ctx context.Context) error {
	rows, err := r.c.Rows(ctx, r.ofChosen("TABLE_NAME", `SELECT TABLE_NAME, TABLE_TYPE, TABLE_COMMENT, ENGINE,
		ENGINE IN (SELECT e.ENGINE FROM information_schema.ENGINES e WHERE e.TRANSACTIONS = 'YES')
		FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE NOT IN ('SEQUENCE', 'TEMPORARY')`))
	slices.SortFunc(rows, func(a, b []value.Value) int { return cmp.Compare(a[0].String(), b[0].String()) })
	for _, row := range rows {
		name := row[0].String()
		t := db.NewTable(name, r.d.Quote(name), strings.HasSuffix(row[1].String(), "VIEW"), "")
		switch comment := row[2].String(); {
		case t.View && strings.Contains(comment, "references invalid"):
			t.Unreadable = brokenView
		case !t.View:
			t.ShareLock = " LOCK IN SHARE MODE"
			t.Comment = comment
			if row[4].Int() != 1 {
				t.Unwritable = "its engine, " + row[3].String() + ", has no transactions, so a write could not be taken back"
			}
		}
		r.catalog.Add(t)
	}
	return err
}

const brokenView = "its definition needs a table, column or function that is missing, or that the account may not use"

func (r *catalogReader) columns(ctx context.Context) error {
	err := r.each(ctx, r.ofChosen("TABLE_NAME", `SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, COLUMN_DEFAULT, EXTRA, COLUMN_COMMENT,
		NUMERIC_PRECISION, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION, -1), CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH,
		CHARACTER_SET_NAME, COLLATION_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE()`).
		Add(" ORDER BY ORDINAL_POSITION"), func(t *catalog.Table, row []value.Value) {
		extra := strings.ToLower(row[5].String())
		column := &catalog.Column{
			Name: row[0].String(), Comment: row[6].String(), NotNull: row[3].String() == "NO",
			// MariaDB spells a default as SQL, and so the lack of one as NULL.
			HasDefault: !row[4].IsNull() && (!r.d.mariaDB.Load() || row[4].String() != "NULL"),
			Auto:       strings.Contains(extra, "auto_increment"),
			Generated:  strings.Contains(extra, "virtual generated") || strings.Contains(extra, "stored generated"),
			Maintained: strings.Contains(extra, "on update "),
			Native: &columnType{
				name: row[1].String(), scale: int(row[8].Int()), chars: int(row[9].Int()), bytes: int(row[10].Int()),
				charset: row[11].String(), collation: row[12].String(),
			},
		}
		column.Declared = typeOf(column).declare(row[2].String(), int(row[7].Int()))
		if typeOf(column).name == "enum" {
			column.Enum, column.Collation = typeOf(column).members, typeOf(column).collation
		} else if slices.Contains(geometries, typeOf(column).name) {
			column.Geometry = value.MySQLGeometry
		}
		db.AddColumn(r.d, t, column)
	})
	for _, t := range r.catalog.Tables {
		if len(t.Columns) == 0 {
			t.Unreadable = brokenView
		}
	}
	return err
}

var quotedName = lazy.Regexp("`([^`]+)`|\"([^\"]+)\"")

// checks notes the columns of each check, and finds MariaDB's JSON, which is LONGTEXT with a check.
func (r *catalogReader) checks(ctx context.Context) error {
	const rest = ", CONSTRAINT_NAME, CHECK_CLAUSE FROM information_schema.CHECK_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = DATABASE()"
	s := db.NewSQL(r.d, "SELECT ''", rest)
	if r.d.mariaDB.Load() {
		s = r.ofChosen("TABLE_NAME", "SELECT TABLE_NAME"+rest)
	}
	r.constraints.checks = map[[2]string][]string{}
	// MySQL has no checks, and no such table, before 8.0.16.
	_, err := r.c.Probe(ctx, s, func(row []value.Value) {
		name, clause, t := [2]string{row[0].String(), row[1].String()}, row[2].String(), r.catalog.Exact(row[0].String())
		for _, match := range quotedName().FindAllStringSubmatch(clause, -1) {
			r.constraints.checks[name] = append(r.constraints.checks[name], match[1]+match[2])
			if t == nil || clause != "json_valid("+match[0]+")" {
				continue
			}
			if column := t.Column(match[1] + match[2]); column != nil && typeOf(column).class == classText {
				column.Declared, column.Type = "json", value.Type{Kind: value.JSON}
			}
		}
	}, db.SchemaChanged)
	return err
}

func (r *catalogReader) keys(ctx context.Context) error {
	unique := map[[2]string][]string{}
	var parts []db.IndexPart
	err := r.each(ctx, r.ofChosen("TABLE_NAME", `SELECT TABLE_NAME, INDEX_NAME, COLUMN_NAME, NON_UNIQUE FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = DATABASE()`).Add(" ORDER BY HEX(TABLE_NAME), HEX(INDEX_NAME), SEQ_IN_INDEX"), func(t *catalog.Table, row []value.Value) {
		part := db.IndexPart{Table: t, Index: row[0].String(), Column: t.Column(row[1].String()), Unique: row[2].Int() == 0}
		if part.Column == nil && strings.EqualFold(row[1].String(), "row_end") { // the end of a system-versioned row's life
			return
		}
		parts = append(parts, part)
		if index := [2]string{t.Name, part.Index}; part.Unique && part.Column != nil {
			unique[index] = append(unique[index], part.Column.Name)
		}
		if part.Index == "PRIMARY" && part.Column != nil {
			t.Key = append(t.Key, part.Column)
		}
	})
	db.AddIndexes(parts)
	r.constraints.unique = unique
	return err
}

func (r *catalogReader) viewsAndTriggers(ctx context.Context) error {
	database, err := r.c.Value(ctx, db.NewSQL(r.d, "SELECT DATABASE()"))
	if err != nil {
		return err
	}
	err = r.each(ctx, r.ofChosen("TABLE_NAME", viewsQuery),
		func(t *catalog.Table, row []value.Value) {
			// The server puts the database before every table, and its name may start as Postern's tables do.
			t.Definition = strings.ToLower(strings.NewReplacer(
				r.d.Quote(database.String())+".", "", db.QuoteWith(`"`, database.String())+".", "").Replace(row[0].String()))
		})
	if err != nil {
		return err
	}
	return r.each(ctx, r.ofChosen("EVENT_OBJECT_TABLE", `SELECT EVENT_OBJECT_TABLE, TRIGGER_NAME, ACTION_TIMING = 'BEFORE' AND EVENT_MANIPULATION = 'INSERT', ACTION_STATEMENT
		FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = DATABASE()`).Add(" ORDER BY 2"), func(t *catalog.Table, row []value.Value) {
		t.Triggers = append(t.Triggers, row[0].String())
		if row[1].Int() == 1 {
			t.NoteBeforeInsert(row[2].String())
		}
	})
}
