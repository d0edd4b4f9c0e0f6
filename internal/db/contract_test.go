package db_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
)

// The contract that every engine keeps. It runs on real servers.

// engine is what the contract needs to know of one. Its name is one of testkit's Engines.
type engine struct {
	name string
	// slow runs for many seconds.
	slow string
	// deferrable ends a foreign key that waits for the commit, or is "" if none can.
	deferrable string
	// hiddenWrites write from inside what looks like a read, once setUp has run.
	setUp, hiddenWrites []string
}

var contracted = []engine{
	{
		name: "sqlite", deferrable: "DEFERRABLE INITIALLY DEFERRED",
		slow:         "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n",
		setUp:        []string{"PRAGMA journal_mode = WAL"},
		hiddenWrites: []string{"WITH x AS (SELECT 1) DELETE FROM t"},
	},
	{
		name: "postgres", deferrable: "DEFERRABLE INITIALLY DEFERRED", slow: "SELECT pg_sleep(30)",
		setUp:        []string{"CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING 1'"},
		hiddenWrites: []string{"WITH x AS (DELETE FROM t RETURNING id) SELECT * FROM x", "SELECT wipe()", "SELECT * INTO u FROM t"},
	},
	{
		name: "mysql", slow: "SELECT SLEEP(30)",
		setUp:        []string{"CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END", "CREATE PROCEDURE ddl() TRUNCATE TABLE t"},
		hiddenWrites: []string{"SELECT wipe()", "CALL ddl()"},
	},
}

func TestContract(t *testing.T) {
	if len(contracted) != len(testkit.Engines) {
		t.Errorf("the contract does not cover all of %v", testkit.Engines)
	}
	for _, e := range contracted {
		for name, clause := range map[string]func(*subject){
			"catalog": catalogClause, "values": valuesClause, "operators": operatorsClause, "aggregates": aggregatesClause,
			"functions": functionsClause, "clip": clipClause, "faults": faultsClause, "transactions": transactionsClause, "deferred": deferredClause,
			"read-only": readOnlyClause, "own tables": ownTablesClause, "time-outs": timeoutsClause, "authored": authoredClause,
			"values by hand": byHand(valuesClause), "operators by hand": byHand(operatorsClause), "aggregates by hand": byHand(aggregatesClause),
		} {
			t.Run(e.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				app := testkit.NewProject(t).Database(e.name)
				pool, err := db.Open(app.DSN)
				if err != nil {
					t.Fatal(err)
				}
				defer pool.Close()
				clause(&subject{T: t, engine: e, app: app, pool: pool})
			})
		}
	}
}

// subject is an empty database: as the application has it, and as Postern does.
type subject struct {
	*testing.T
	engine
	app    *testkit.Database
	pool   *db.DB
	byHand bool
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) want(what string, got any, want string) {
	s.Helper()
	if fmt.Sprint(got) != want {
		s.Errorf("%s:\n got %v\nwant %s", what, got, want)
	}
}

func (s *subject) wantFault(what string, err error, kind db.FaultKind) {
	s.Helper()
	if !db.Is(err, kind) {
		s.Errorf("%s: got %#v (%[2]v), want a fault of kind %d", what, err, kind)
	}
}

func (s *subject) table(name string) *catalog.Table {
	s.Helper()
	schema, err := s.pool.Schema(s.Context())
	s.must(err)
	return schema.Table(name)
}

// operand returns a column of the table t.
func (s *subject) operand(name string) db.Operand {
	column := s.table("t").Column(name)
	if s.byHand {
		column = &catalog.Column{Name: column.Name, SQL: column.SQL, Type: column.Type}
	}
	return db.Operand{Expr: column.SQL, Column: column, Type: column.Type}
}

func (s *subject) sql(parts ...string) *db.SQL { return db.NewSQL(s.pool, parts...) }

// cells returns a query's first column.
func (s *subject) cells(query *db.SQL) (cells []value.Value) {
	s.Helper()
	err := s.pool.With(s.Context(), func(c *db.Conn) error {
		return c.Query(s.Context(), query, func(row []value.Value) error {
			cells = append(cells, row[0])
			return nil
		})
	})
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	return cells
}

func (s *subject) write(statement *db.SQL) error {
	return s.pool.Write(s.Context(), func(c *db.Conn) error {
		_, err := c.Exec(s.Context(), statement)
		return err
	})
}

func (s *subject) ids() string { return fmt.Sprint(s.cells(s.sql("SELECT id FROM t ORDER BY id"))) }

func catalogClause(s *subject) {
	s.app.Exec(`CREATE TABLE parent (id {serial}, code VARCHAR(9) NOT NULL UNIQUE, size INT DEFAULT 3, twice INT GENERATED ALWAYS AS (size * 2) STORED);
		CREATE TABLE child (n INT NOT NULL, parent_code VARCHAR(9) NOT NULL, PRIMARY KEY (parent_code, n),
			FOREIGN KEY (parent_code) REFERENCES parent (code) ON DELETE CASCADE);
		CREATE TABLE postern_x (id INT); CREATE VIEW codes AS SELECT code FROM parent; CREATE VIEW peek AS SELECT id FROM postern_x`)
	parent, child := s.table("PARENT"), s.table("child")
	var columns []string
	for _, c := range parent.Columns {
		columns = append(columns, fmt.Sprint(c.Index, c.Name, " ", c.Type.Kind.IsNumber(), c.NotNull, c.Auto, c.Generated))
	}
	s.want("columns", strings.Join(columns, ", "), "0id true true true false, 1code false true false false, 2size true false false false, 3twice true false false true")
	code, size := parent.Column("code"), parent.Column("size")
	s.want("length, unique and default", []any{code.Type.Length, code.Unique, size.Unique, code.HasDefault, size.HasDefault}, "[9 true false false true]")
	s.want("the key, in its own order", child.Key[0].Name+" "+child.Key[1].Name, "parent_code n")
	fk := child.ForeignKeys[0]
	s.want("the foreign key", []any{fk.Parent.Name, fk.Columns[0].Name, fk.ParentColumns[0].Name, fk.OnDelete, fk.OnUpdate, len(parent.Referrers), len(child.Referrers)},
		"[parent parent_code code CASCADE RESTRICT 1 0]")
	codes := s.table("codes")
	s.want("a view, and a table", []bool{codes.View, codes.Unwritable != "", parent.View, parent.Unwritable != ""}, "[true true false false]")
	s.want("whose they are", []bool{s.table("postern_x").Own, s.table("peek").Own, codes.Own, parent.Own}, "[true true false false]")
	s.app.Exec("ALTER TABLE child ADD COLUMN added INT")
	s.want("after a change, and before", []int{len(s.table("child").Columns), len(child.Columns)}, "[3 2]")

	s.app.Exec(`CREATE TABLE keyed (a INT, b INT, c INT, d INT); CREATE UNIQUE INDEX keyed_1 ON keyed (b, a);
		CREATE UNIQUE INDEX keyed_2 ON keyed (c); CREATE INDEX keyed_3 ON keyed (a, d)`)
	if s.name != "mysql" { // MariaDB has neither
		s.app.Exec("CREATE UNIQUE INDEX keyed_4 ON keyed (d) WHERE d > 0; CREATE UNIQUE INDEX keyed_5 ON keyed (a, (b + d))")
	}
	var keys, facts []string
	for _, key := range s.table("keyed").UniqueKeys {
		keys = append(keys, fmt.Sprint(len(key), key[0].Name, key[len(key)-1].Name))
	}
	for _, c := range s.table("keyed").Columns[:3] {
		facts = append(facts, fmt.Sprint(c.Name, c.Indexed, c.Unique))
	}
	s.want("unique keys", []any{keys, facts}, "[[2ba 1cc] [atrue false btrue false ctrue true]]")

	odd := s.pool.Quote("a\"b`c'; --")
	s.must(s.write(s.sql("CREATE TABLE ", odd, " (id INT)")))
	s.want("a quoted name", s.table("a\"b`c'; --") != nil, "true")
}

func faultsClause(s *subject) {
	s.app.Exec(`CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE, n INT, up INT,
		CONSTRAINT positive CHECK (n > 0), FOREIGN KEY (up) REFERENCES t (id)); INSERT INTO t VALUES (1, 'a', 1, NULL)`)
	insert := "INSERT INTO " + s.table("t").SQL + " VALUES "
	for _, c := range []struct {
		text  string
		kind  db.FaultKind
		names string
	}{
		{insert + "(2, 'a', 1, NULL)", db.Duplicate, "code"},
		{insert + "(2, NULL, 1, NULL)", db.NotNull, "code"},
		{insert + "(2, 'b', 0, NULL)", db.Check, "positive"},
		{insert + "(2, 'b', 1, 9)", db.Reference, ""},
		{"UPDATE t SET nope = 1", db.SchemaChanged, ""},
		{"DELETE FROM nope", db.SchemaChanged, ""},
		{"NOT SQL", db.Unknown, ""},
	} {
		err := s.write(s.sql(c.text))
		s.wantFault(c.text, err, c.kind)
		if fault, ok := errors.AsType[*db.Fault](err); ok {
			s.want(c.text, strings.Join(fault.Columns, " ")+fault.Constraint, c.names)
		}
	}
	s.want("what is left", s.ids(), "[1]")
}

func transactionsClause(s *subject) {
	s.app.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	ctx, refused := s.Context(), errors.New("refused")
	insert := func(c *db.Conn, ids ...int64) (err error) {
		for _, id := range ids {
			_, failed := c.Exec(ctx, s.sql("INSERT INTO t VALUES (").Bind(value.Int(id)).Add(")"))
			err = cmp.Or(err, failed)
		}
		return err
	}
	s.must(s.pool.Write(ctx, func(c *db.Conn) error {
		s.must(insert(c, 1))
		failed, err := c.Try(ctx, func() error { return insert(c, 2, 1) })
		s.must(err)
		s.wantFault("a failed try", failed, db.Duplicate)
		s.must(errors.Join(c.Try(ctx, func() error { return insert(c, 3) })))
		s.must(errors.Join(c.Rehearse(ctx, func() error { return errors.Join(c.Try(ctx, func() error { return insert(c, 4) })) })))
		s.want("another connection, before the commit", s.ids(), "[]")
		result, err := c.Exec(ctx, s.sql("UPDATE t SET id = id"))
		s.want("rows that match, though none changes", result.Rows, "2")
		return err
	}))
	s.want("failed work", s.pool.Write(ctx, func(c *db.Conn) error { return cmp.Or(insert(c, 5), refused) }), "refused")
	s.want("a failed last check", s.pool.Write(ctx, func(c *db.Conn) error {
		c.BeforeCommit(func() error { return refused })
		return insert(c, 6)
	}), "refused")
	canceled, cancel := context.WithCancel(ctx)
	s.wantFault("canceled work", s.pool.Write(canceled, func(c *db.Conn) error {
		defer cancel()
		return insert(c, 7)
	}), db.Canceled)
	s.want("what is kept", s.ids(), "[1 3]")
}

func deferredClause(s *subject) {
	ctx := s.Context()
	check := func(statement string) (defers bool, err error) {
		s.must(s.pool.Write(ctx, func(c *db.Conn) error {
			_, failed := c.Catalog(ctx, 0)
			s.must(failed)
			defers = c.Defers()
			err, failed = c.Rehearse(ctx, func() error {
				s.must(c.Run(ctx, statement))
				return c.CheckDeferred(ctx)
			})
			return failed
		}))
		return defers, err
	}
	defers, err := check("SELECT 1")
	s.must(err)
	s.want("whether it defers", defers, fmt.Sprint(s.deferrable != ""))
	if defers {
		s.app.Exec("CREATE TABLE t (id INT PRIMARY KEY, up INT REFERENCES t (id) " + s.deferrable + ")")
		_, err = check("INSERT INTO t VALUES (1, 2)")
		s.wantFault("a constraint that is newer than the last catalog", err, db.Reference)
	}
}

func ownTablesClause(s *subject) {
	own := func(name string, columns ...db.OwnColumn) *db.OwnTable {
		return &db.OwnTable{Name: name, Columns: append(columns, db.OwnColumn{Name: "id"}), Key: "id", Indexes: []string{"id"}}
	}
	ctx, first := s.Context(), own("postern_a", db.OwnColumn{Name: "n", Type: db.Number}, db.OwnColumn{Name: "body", Type: db.Long})
	for _, want := range []string{"[postern_a]", "[]"} {
		created, err := s.pool.Ensure(ctx, []*db.OwnTable{first})
		s.must(err)
		s.want("created", created, want)
	}
	for _, id := range []string{"a", "A", "a ", db.ShortText(strings.Repeat("é", db.MaxShortText))} { // all differ
		s.must(s.write(s.sql("INSERT INTO postern_a VALUES (").Bind(value.Int(math.MaxInt64), value.String(strings.Repeat("x", 70000)), value.String(id)).Add(")")))
	}
	s.want("a long text", s.cells(s.sql("SELECT length(body) FROM postern_a WHERE id = 'a'")), "[70000]")
	_, err := s.pool.Ensure(ctx, []*db.OwnTable{own("postern_a", db.OwnColumn{Name: "other"})})
	s.want("a table of another shape", err, "the table postern_a has no column other, so it is not Postern's: rename or drop it")

	s.app.Exec("CREATE TABLE t (id INT)")
	s.want("a write that creates a table, and fails", s.pool.Write(ctx, func(c *db.Conn) error {
		schema, err := c.Catalog(ctx, 0)
		s.must(err)
		s.must(c.Run(ctx, "INSERT INTO t VALUES (1)"))
		s.must(c.Create(ctx, schema, own("postern_b")))
		s.must(c.Run(ctx, "INSERT INTO postern_b VALUES ('x')"))
		return errors.ErrUnsupported
	}), errors.ErrUnsupported.Error())
	s.want("what it kept", s.ids(), "[]")
}

func timeoutsClause(s *subject) {
	slow := func(ctx context.Context) error {
		return s.pool.With(ctx, func(c *db.Conn) error {
			ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			_, err := c.Rows(ctx, s.sql(s.slow))
			return err
		})
	}
	s.wantFault("past the deadline", slow(s.Context()), db.Timeout)
	canceled, cancel := context.WithCancel(s.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	s.wantFault("canceled", slow(canceled), db.Canceled)
	s.want("the next statement", s.cells(s.sql("SELECT 1")), "[1]")
}
