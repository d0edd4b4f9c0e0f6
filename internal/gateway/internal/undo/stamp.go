package undo

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// probes are two times, long past and far ahead, that every type of time can hold.
var probes = []time.Time{time.Date(2001, 9, 10, 0, 0, 0, 0, time.UTC), time.Date(2037, 1, 1, 0, 0, 0, 0, time.UTC)}

// areStamped reports whether the database keeps the time of a row's last update in each of the columns, so that what
// they hold is nobody's edit. Unless the catalog says so, it writes other times to them, sees whether a trigger
// puts the present in their place, and takes that back.
func (u *undoer) areStamped(v *scope.View, now schema.Row, columns []*catalog.Column) (stamped bool, err error) {
	columns = slices.DeleteFunc(columns, func(column *catalog.Column) bool { return column.Maintained })
	holdsNoTime := func(column *catalog.Column) bool {
		at, isTime := timeOf(now[column.Index])
		return !isTime || at.Before(probes[0])
	}
	if len(columns) == 0 || len(v.Triggers) == 0 || slices.ContainsFunc(columns, holdsNoTime) {
		return len(columns) == 0, nil
	}
	// A trigger that stamps one row may pass over another. But where one was not stamped, it is safe to take none for it.
	parts := []string{v.Name}
	for _, column := range columns {
		parts = append(parts, column.Name)
	}
	asked := strings.Join(parts, "\x00")
	if u.unstamped[asked] {
		return false, nil
	}
	failed, err := u.Conn.Rehearse(u.Ctx, func() error {
		for _, at := range probes {
			var set expr.Assignments
			for _, column := range columns {
				stored, unfit := write.StoreTime(v, column, at)
				if unfit != nil {
					return nil
				}
				set.Assign(column, stored)
			}
			updated, err := u.Update(v, write.Edit{Before: now, Assignments: set})
			if err != nil || slices.ContainsFunc(columns, func(column *catalog.Column) bool { return !isPresent(updated[0].After[column.Index]) }) {
				return err
			}
		}
		stamped = true
		return nil
	})
	if err == nil && refusal.Of(failed) == nil && !write.IsRowFault(failed) {
		err = failed
	}
	u.unstamped[asked] = !stamped
	return stamped, err
}

// timeOf reads a stored time, or a number as the seconds since 1970.
func timeOf(v value.Value) (time.Time, bool) {
	if seconds, err := strconv.ParseFloat(v.String(), 64); err == nil {
		return time.Unix(int64(seconds), 0), true
	}
	return value.StoredTime(v.String())
}

// isPresent allows for a date alone, in any time zone.
func isPresent(v value.Value) bool {
	at, isTime := timeOf(v)
	return isTime && time.Since(at).Abs() < 40*time.Hour
}
