// Package dsn tells what a connection string names. It opens no database.
package dsn

import (
	"os"
	"strings"
)

// aliases are the schemes that are not their engine's name. A SQLite DSN is a path, with no scheme.
var aliases = map[string]string{"mariadb": "mysql", "postgresql": "postgres", "sqlite": ""}

// EngineOf returns the name of the engine that a DSN asks for, which may not exist.
func EngineOf(dsn string) string {
	scheme, _, found := strings.Cut(strings.ToLower(dsn), "://")
	if !found {
		return "sqlite"
	}
	if name, ok := aliases[scheme]; ok {
		return name
	}
	return scheme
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
