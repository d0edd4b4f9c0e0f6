package dialect

import (
	"os"
	"time"
)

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

// setLockTimeout serves a commit outside WAL mode, which waits for the file's readers.
func (l *sqliteLink) setLockTimeout(limit time.Duration) (was time.Duration) {
	was, l.patience = l.patience, limit
	return was
}
