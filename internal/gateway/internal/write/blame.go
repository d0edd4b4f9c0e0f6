package write

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// RowError is an error that one row of a write is the cause of. Row is as it was, or nil for a new one.
type RowError struct {
	Row schema.Row
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

func inRow(row schema.Row, err error) error {
	if err == nil {
		return nil
	}
	return &RowError{Row: row, Err: err}
}

// IsRowFault reports whether one row's values are the cause of an error.
func IsRowFault(err error) bool {
	fault, ok := errors.AsType[*db.Fault](err)
	return errors.Is(err, errNotOneRow) || errors.Is(err, errNotFoundAgain) ||
		ok && slices.Contains([]db.FaultKind{db.Duplicate, db.Reference, db.NotNull, db.Check, db.BadValue, db.Rejected}, fault.Kind)
}

// ClashesUnderMask reports whether an error is a taken value of a masked field. To say which of several rows or steps
// met it would confirm a guess in each.
func ClashesUnderMask(v *scope.View, err error) bool {
	isMasked := func(column string) bool {
		f := v.FieldOf(v.Column(column))
		return f != nil && !f.IsPlain()
	}
	fault, ok := errors.AsType[*db.Fault](err)
	return ok && fault.Kind == db.Duplicate && slices.ContainsFunc(fault.Columns, isMasked)
}

// InHalves makes a write to some rows together and, if the database refuses their values, to each half in turn. So an
// error is one row's, and rows that are taken only one after the other go through.
func (tx *Tx) InHalves(rows []schema.Row, write func(from, to int) error) error {
	var try func(from, to int) error
	try = func(from, to int) error {
		if to-from == 1 {
			return inRow(rows[from], write(from, to))
		}
		failed, err := tx.Conn.Try(tx.Ctx, func() error { return write(from, to) })
		if err != nil || !IsRowFault(failed) {
			return cmp.Or(err, failed)
		}
		if err := try(from, (from+to)/2); err != nil {
			return err
		}
		return try((from+to)/2, to)
	}
	if len(rows) == 0 {
		return nil
	}
	return try(0, len(rows))
}

// Located starts a refusal, or a fault in some values, with the place that it was met at. It leaves any other error alone.
func (tx *Tx) Located(place string, err error) error {
	if refusal.Of(err) == nil && !IsRowFault(err) {
		return err
	}
	refused := refusal.Of(tx.Explain(err))
	return refused.Code.Errorf("%s: %s", place, refused.Message)
}

// Blame names, by its key, the row that a write to many is refused for.
func (tx *Tx) Blame(v *scope.View, err error) error {
	if culprit, ok := errors.AsType[*RowError](err); ok && culprit.Row != nil && !ClashesUnderMask(v, err) {
		return tx.Located(nameOf(v, culprit.Row), err)
	}
	return err
}

// nameOf names a row as the caller may.
func nameOf(v *scope.View, row schema.Row) string {
	key, err := query.EncodeKey(v, row)
	if err != nil {
		key = []byte("null")
	}
	return fmt.Sprintf("The row %.200s of %s", key, v.Entity.Slug)
}

// OnRow returns a sentence that names a row, and ends in what.
func OnRow(v *scope.View, row schema.Row, what string) string {
	return nameOf(v, row) + " " + what + "."
}
