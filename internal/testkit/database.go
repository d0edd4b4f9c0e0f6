package testkit

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the application's side of each test
)

// Engines lists the databases on which the contract holds.
var Engines = []string{"sqlite", "postgres", "mysql"}

// A Database is the application's own way into a test's database, around Postern.
type Database struct {
	Engine string
	DSN    string // as Postern takes it

	t    testing.TB
	pool *sql.DB
}

// portable spells, for each engine, what standard SQL has no common words for.
var portable = map[string]*strings.Replacer{
	"mysql":    mysqlTypes,
	"postgres": postgresTypes,
	"sqlite": strings.NewReplacer("{serial}", "INTEGER PRIMARY KEY", "{datetime}", "DATETIME", "{instant}", "TIMESTAMPTZ",
		"{blob}", "BLOB", "{double}", "REAL", "{json}", "JSON"),
}

// EachEngine runs test in parallel on an empty database of every engine. The project's commands get
// it as POSTERN_DB.
func EachEngine(t *testing.T, test func(t *testing.T, p *Project, db *Database)) {
	t.Helper()
	t.Parallel()
	for _, engine := range Engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			p := NewProject(t)
			test(t, p, p.Database(engine))
		})
	}
}

// Database makes an empty database, and gives it to the project's commands as POSTERN_DB.
func (p *Project) Database(engine string) *Database {
	p.t.Helper()
	var db *Database
	switch engine {
	case "sqlite":
		db = p.SQL("app.db", "PRAGMA user_version = 0")
	case "postgres":
		db = p.postgres()
	case "mysql":
		db = p.mysql()
	default:
		p.t.Fatalf("unknown engine %q", engine)
	}
	p.Env = append(p.Env, "POSTERN_DB="+db.DSN)
	return db
}

// SQL runs a script on a SQLite file in the project, which it creates if need be.
func (p *Project) SQL(file, script string) *Database {
	p.t.Helper()
	if err := os.MkdirAll(filepath.Dir(p.Path(file)), 0o755); err != nil {
		p.t.Fatal(err)
	}
	db := &Database{Engine: "sqlite", DSN: p.Path(file), t: p.t}
	db.open("sqlite", db.DSN+"?_pragma=busy_timeout(60000)&_pragma=synchronous(OFF)")
	db.Exec(script)
	return db
}

// Chinook makes the Chinook sample database in the project, and returns its file's name.
func (p *Project) Chinook() string {
	p.t.Helper()
	p.SQL("chinook.db", "PRAGMA user_version = 0").Chinook()
	return "chinook.db"
}

// Chinook loads the Chinook sample, from the engine's own script. Its names are like
// InvoiceLine.UnitPrice, but on PostgreSQL like invoice_line.unit_price.
func (db *Database) Chinook() {
	db.t.Helper()
	switch db.Engine {
	case "postgres":
		_, tables, _ := strings.Cut(db.chinookScript("PostgreSql"), `\c chinook_auto_increment;`)
		db.Exec(tables + ";ANALYZE")
	case "mysql":
		_, tables, _ := strings.Cut(db.chinookScript("MySql"), "USE `Chinook_AutoIncrement`;")
		db.Exec(strings.TrimSpace(tables))
	default:
		db.Exec("BEGIN;" + db.chinookScript("Sqlite") + ";COMMIT")
	}
}

func (db *Database) chinookScript(engine string) string {
	db.t.Helper()
	script, err := os.ReadFile(Shared(db.t, "data", "chinook", "Chinook_"+engine+"_AutoIncrementPKs.sql"))
	if err != nil {
		db.t.Fatal(err)
	}
	return strings.TrimPrefix(string(script), "\ufeff")
}

func (db *Database) open(driver, dsn string) {
	db.t.Helper()
	var err error
	db.pool, err = sql.Open(driver, dsn)
	if err != nil {
		db.t.Fatal(err)
	}
	db.pool.SetMaxOpenConns(1) // so that a transaction may span several calls to Exec
	db.t.Cleanup(func() { _ = db.pool.Close() })
}

// Exec runs a script. Names may be in double quotes on every engine, and the types {serial} (an integer
// key that the database assigns), {datetime}, {instant}, {blob}, {double} and {json} are spelled for it.
func (db *Database) Exec(script string) {
	db.t.Helper()
	if db.Engine == "postgres" && strings.Contains(script, "INSERT") {
		script += "\n;" + postgresCatchUp
	}
	if _, err := db.pool.Exec(portable[db.Engine].Replace(script)); err != nil {
		db.t.Fatalf("%v\nin %.300s", err, script)
	}
}

// Query returns a query's rows as lines of cells with | between them. NULL is "NULL".
func (db *Database) Query(query string) string {
	db.t.Helper()
	lines, err := db.lines(query)
	if err != nil {
		db.t.Fatalf("%v\nin %.300s", err, query)
	}
	return strings.Join(lines, "\n")
}

func (db *Database) lines(query string) (lines []string, err error) {
	if db.Engine == "postgres" {
		return db.postgresLines(query)
	}
	rows, err := db.pool.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		err = rows.Scan(targets...)
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = cell.String
			if !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	if err != nil {
		return nil, fmt.Errorf("reading rows: %w", err)
	}
	return lines, rows.Err()
}

// HasTable reports whether the database has a table.
func (db *Database) HasTable(name string) bool {
	_, err := db.lines("SELECT 1 FROM " + name + " WHERE 1 = 0")
	return err == nil
}
