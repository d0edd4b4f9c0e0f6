// Package dsn tells what a connection string names. It opens no database.
package dsn

import (
	"os"
	"strings"
)

// EngineOf returns the name of a DSN's engine, or "" if there is none.
func EngineOf(dsn string) string {
	switch scheme, _, found := strings.Cut(strings.ToLower(dsn), "://"); {
	case !found:
		return "sqlite"
	case scheme == "mysql" || scheme == "mariadb":
		return "mysql"
	case scheme == "postgres" || scheme == "postgresql":
		return "postgres"
	}
	return ""
}

// SQLitePath returns the file that a DSN names, or "" if it names a server.
func SQLitePath(dsn string) string {
	if strings.Contains(dsn, "://") {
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
