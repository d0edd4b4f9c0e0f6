package db

import (
	"context"
	"errors"
	"time"
)

// FaultKind is what went wrong, in terms that hold for every database.
type FaultKind uint8

// The kinds of fault.
const (
	Unknown FaultKind = iota
	Duplicate
	Reference // a foreign key
	NotNull
	Check
	BadValue
	Rejected // by a trigger or a rule
	Busy
	ReadOnly
	Forbidden // the account lacks a privilege
	Full
	Unavailable
	Damaged
	SchemaChanged
	Timeout
	Canceled
	Uncertain    // the connection or the disk failed during a commit
	WriteRefused // a write inside DB.ReadOnly
	BadStatement // an Authored statement that the database cannot run
	Incomputable // a subquery with several rows where one is meant, or a function that cannot take its values
	Yielded      // a long read, stopped so that a writer can commit
)

// Fault is an error from a database. Its Error holds the driver's text, which may quote SQL and
// row values: that is for a person at the terminal, never for an agent.
type Fault struct {
	Kind FaultKind
	// Columns and Constraint are set where the database names them.
	Columns    []string
	Constraint string
	// Hint is Postern's own words for the cause, safe to show.
	Hint string
	// StalePlan marks a SchemaChanged that only a prepared statement meets, so that a new connection will do.
	StalePlan bool
	// LostRace marks a Busy that ended the transaction for another's sake, as in a deadlock, so that a new one may do.
	LostRace bool
	Cause    error
}

func (f *Fault) Error() string { return f.Cause.Error() }
func (f *Fault) Unwrap() error { return f.Cause }

// Is reports whether err is a Fault of the kind.
func Is(err error, kind FaultKind) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.Kind == kind
}

// IsLostRace reports whether err is a Fault with LostRace.
func IsLostRace(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.LostRace
}

func (db *DB) fault(ctx context.Context, err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	fault := db.driver.Classify(err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		fault = &Fault{Kind: Canceled}
	case fault != nil && (fault.Kind == Busy || ctx.Err() == nil):
	case ctx.Err() != nil:
		fault = &Fault{Kind: Timeout}
	default:
		fault = &Fault{}
	}
	fault.Cause = err
	return fault
}

// MaxWriterWait is how long a read may keep a writer waiting, where reads block writes. Then it has Yielded.
const MaxWriterWait = time.Second
