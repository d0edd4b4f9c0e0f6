package sqlite

import (
	"errors"
	"strings"
	"unicode"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/db"
)

// statementError is a failure of a statement. The driver's own come from opening a connection.
type statementError struct {
	code    int
	message string
}

func (e *statementError) Error() string { return e.message }

func (e *statementError) Code() int { return e.code }

func (*dialect) Classify(err error) *db.Fault {
	failure, ok := errors.AsType[interface {
		error
		Code() int
	}](err)
	if !ok {
		return nil
	}
	_, detail, _ := strings.Cut(failure.Error(), " constraint failed: ")
	switch failure.Code() {
	case sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY, sqlite3.SQLITE_CONSTRAINT_ROWID:
		return &db.Fault{Kind: db.Duplicate, Columns: columnsIn(detail)}
	case sqlite3.SQLITE_CONSTRAINT_NOTNULL:
		return &db.Fault{Kind: db.NotNull, Columns: columnsIn(detail)}
	case sqlite3.SQLITE_CONSTRAINT_CHECK:
		// The detail is the constraint's name or, if it has none, its SQL.
		words := strings.FieldsFunc(detail, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if len(words) == 1 && words[0] == detail {
			return &db.Fault{Kind: db.Check, Constraint: detail}
		}
		return &db.Fault{Kind: db.Check, Columns: words}
	case sqlite3.SQLITE_IOERR_WRITE: // as at a quota; a commit that meets it is not kept
		return &db.Fault{Kind: db.Full, Hint: "its disk refused the write, and may be full"}
	case sqlite3.SQLITE_CONSTRAINT_DATATYPE:
		return &db.Fault{Kind: db.BadValue}
	}
	switch message := failure.Error(); failure.Code() & 0xff {
	case sqlite3.SQLITE_CONSTRAINT:
		if strings.Contains(message, "FOREIGN KEY constraint failed") {
			return &db.Fault{Kind: db.Reference}
		}
		return &db.Fault{Kind: db.Rejected}
	case sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return &db.Fault{Kind: db.BadValue}
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
		return &db.Fault{Kind: db.Busy}
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return &db.Fault{Kind: db.ReadOnly}
	case sqlite3.SQLITE_FULL:
		return &db.Fault{Kind: db.Full}
	case sqlite3.SQLITE_CANTOPEN:
		return &db.Fault{Kind: db.Unavailable, Hint: "its SQLite file cannot be opened"}
	case sqlite3.SQLITE_IOERR:
		return &db.Fault{Kind: db.Unavailable, Hint: "its disk reports an error, and may be full"}
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return &db.Fault{Kind: db.Damaged}
	case sqlite3.SQLITE_ERROR:
		if strings.Contains(message, computeFailed) || message == "integer overflow" {
			return &db.Fault{Kind: db.Incomputable}
		}
		if strings.Contains(message, "no such module") {
			return &db.Fault{Kind: db.SchemaChanged, Hint: "a virtual table whose module Postern lacks, perhaps through a trigger"}
		}
		if strings.Contains(message, "no such ") || strings.Contains(message, "has no column") ||
			strings.Contains(message, "foreign key mismatch") {
			return &db.Fault{Kind: db.SchemaChanged}
		}
	}
	return nil
}

// columnsIn reads "table.a, table.b".
func columnsIn(detail string) []string {
	var columns []string
	for item := range strings.SplitSeq(detail, ", ") {
		if _, column, ok := strings.Cut(item, "."); ok {
			columns = append(columns, column)
		}
	}
	return columns
}
