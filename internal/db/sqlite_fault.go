package db

import (
	"os"
	"runtime"
)

// sqliteFile is the file that a connection has open. SQLite goes on using one that was deleted or
// replaced, and in WAL mode it acknowledges writes that nobody will ever read.
type sqliteFile struct {
	path   string
	opened os.FileInfo
}

// fileOf notes the file that d is about to open. It returns nil for a server, and on Windows, where an
// open file stays in its place.
func fileOf(d Dialect) *sqliteFile {
	lite, ok := d.(*sqliteDialect)
	if !ok || runtime.GOOS == "windows" {
		return nil
	}
	lite.opens.Add(1)
	f := &sqliteFile{path: lite.path}
	f.opened, _ = os.Stat(lite.path) // without it, the connection is used only once
	return f
}

// moved reports whether the path has stopped leading to the file.
func (f *sqliteFile) moved() bool {
	if f == nil {
		return false
	}
	now, err := os.Stat(f.path)
	return err != nil || !os.SameFile(f.opened, now)
}
