// Package dsn reads connection strings in the notations of the common drivers and frameworks, and gives each one
// normal form: a SQLite path, or a postgres:// or mysql:// URL with Postern's names for its options.
// It opens no database, and its errors quote no password.
package dsn

import (
	"errors"
	"os"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// The engines, by the names under which they register.
const (
	SQLite   = "sqlite"
	Postgres = "postgres"
	MySQL    = "mysql"
)

// schemes gives the engine of each scheme, which is without "jdbc:" and without a driver's name after a plus.
var schemes = map[string]string{
	"postgres": Postgres, "postgresql": Postgres, "postgis": Postgres, "pgsql": Postgres, "psql": Postgres, "pgx": Postgres, "pgx5": Postgres,
	"mysql": MySQL, "mariadb": MySQL, "mysql2": MySQL, "trilogy": MySQL, "mysqlgis": MySQL, "mysql-connector": MySQL,
	"sqlite": SQLite, "sqlite3": SQLite, "file": SQLite,
}

// ErrUnknown is the error for a text in no notation that this package reads.
var ErrUnknown = errors.New("it names no SQLite file, and no PostgreSQL or MySQL server")

// Resolve returns a DSN in normal form. Relative paths start from dir. A server's DSN that has a fault is returned as it
// is, so that it fails its own connection and no other: [Parse] then tells the fault.
func Resolve(text, dir string) (string, error) {
	switch w := recognize(text); w.engine {
	case "":
		return "", ErrUnknown
	case SQLite:
		return w.resolveFile(dir)
	}
	s, err := Parse(text)
	if err != nil {
		return text, nil
	}
	s.locateFiles(dir)
	return s.String(), nil
}

// EngineOf returns the name of the engine that a DSN asks for, or "" if there is none. No DSN at all counts as SQLite's.
func EngineOf(dsn string) string {
	if dsn == "" {
		return SQLite
	}
	return recognize(dsn).engine
}

// SQLitePath returns the file that a DSN in normal form names, or "" if it names a server.
func SQLitePath(dsn string) string {
	if EngineOf(dsn) != SQLite {
		return ""
	}
	path, _, _ := strings.Cut(strings.TrimPrefix(dsn, "file:"), "?")
	return path
}

// SameFile reports whether two DSNs name one SQLite file, and so share its locks.
func SameFile(a, b string) bool {
	a, b = SQLitePath(a), SQLitePath(b)
	if a == "" || b == "" || a == b {
		return a == b && a != ""
	}
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// serverLike matches what names a server in any notation, known or not. Taken for a SQLite path, it would be
// printed, password and all, as a file that is missing.
var serverLike = lazy.Regexp(`(?i)://|^(jdbc|r2dbc):|@\w*\(.*\)/|:.*@/|^[^/\\:]+:[^/\\]*@|(^|[\s;:])(host|server|password|pwd)\s*=`)

// LooksLikeServer reports whether a text may be a server's DSN, and so is unfit to be printed.
func LooksLikeServer(text string) bool { return serverLike().MatchString(text) }

// secretName matches an option that may hold a credential.
var secretName = lazy.Regexp(`(?i)pass|pwd|secret|token`)

// MayHoldSecret reports whether a DSN in normal form is unfit to be written to a file or printed.
func MayHoldSecret(dsn string) bool {
	if path := SQLitePath(dsn); path != "" {
		return secretName().MatchString(strings.TrimPrefix(dsn, path))
	}
	s, err := Parse(dsn)
	return err != nil || s.Password != "" || s.OptionsMayHoldSecret()
}
