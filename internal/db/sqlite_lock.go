package db

import "time"

// setLockTimeout serves a commit outside WAL mode, which waits for the file's readers.
func (l *sqliteLink) setLockTimeout(limit time.Duration) (was time.Duration) {
	was, l.patience = l.patience, limit
	return was
}
