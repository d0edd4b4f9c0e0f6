package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
)

// The faults of an agent's SQL. The database's own words may quote a value, so none of them go out.
var (
	errNotComputed = refusal.Invalid.Errorf("A value could not be worked out for some row. Look for a division by zero (use nullif(x, 0)), a cast of text " +
		"that is not of that type, a subquery that gives several rows where one is meant, or a number, a time or a text that is too large.")
	errNotRun = refusal.Invalid.Errorf("This database cannot run the query in this form. Write it more simply, or ask in parts.")
)

// explain is the one place where a database's errors become words.
func (s *Session) explain(err error, connection string, tool *manifest.Tool) error {
	if errors.Is(err, db.ErrQueueFull) {
		return refusal.Unavailable.Errorf("Too many of your calls are waiting for the database %q, so this one was not started. "+
			"Wait for the others to end, and then send fewer at once.", connection)
	}
	fault, ok := errors.AsType[*db.Fault](err)
	if !ok {
		return err
	}
	if tool != nil && tool.Kind == manifest.KindSQL {
		switch fault.Kind {
		case db.BadValue, db.Incomputable:
			return errNotComputed
		case db.Unknown:
			s.log.Warn("a database could not run an agent's query", "connection", connection, "error", err)
			return errNotRun
		default:
		}
	}
	subject := "a field that you cannot see"
	if fields := s.visibleNames(tool, fault.Columns); len(fields) > 0 {
		subject = names.QuoteAll(fields)
	} else if len(fault.Columns) == 0 {
		subject = "a field"
	}
	switch fault.Kind {
	case db.Duplicate:
		return refusal.Conflict.Errorf("Another row already has this value of %s, which must be unique. Nothing was written; use another value.", subject)
	case db.Reference:
		return refusal.Conflict.Errorf("The write would break a link between rows: it names a row that does not exist, or other rows depend on this one. Nothing was written.")
	case db.NotNull:
		return refusal.Invalid.Errorf("The database needs a value for %s. Nothing was written.", subject)
	case db.Check:
		if fault.Constraint != "" {
			return refusal.Conflict.Errorf("The values break the database's rule %s. Nothing was written; change them and try again.", names.Quote(fault.Constraint))
		}
		return refusal.Conflict.Errorf("The values break the database's rule on %s. Nothing was written; change them and try again.", subject)
	case db.Incomputable:
		return query.ErrIncomputable
	case db.BadValue:
		if tool != nil && tool.Kind != manifest.KindCustom && !tool.Writes() && tool.Entity.HasRules() && fault.Hint == "" {
			return query.ErrIncomputable
		}
		if fault.Hint != "" {
			return refusal.Invalid.Errorf("The value of %s was refused: %s. Nothing was written.", subject, fault.Hint)
		}
		return refusal.Invalid.Errorf("The value of %s does not fit its column's type or range. Nothing was written; check it with describe_resource.", subject)
	case db.Rejected:
		return refusal.Conflict.Errorf("A trigger or rule in the database refused this write. Nothing was written; ask the user what the application allows.")
	case db.Timeout:
		// A wait for a lock ends so too, and says nothing against the call.
		return refusal.Unavailable.Errorf("The database took more than %d seconds, so the call was stopped and nothing was written. "+
			"Narrow the request or, as it may be locked by other work, try again shortly.", s.m.Settings.QueryTimeoutSeconds)
	case db.Canceled:
		return context.Canceled
	case db.Unknown:
		return err
	default:
	}
	// The rest are for the person who runs the server to mend, and quote no row.
	s.log.Warn("a database call failed", "connection", connection, "error", err)
	return refusal.Unavailable.Errorf("The database %q %s", connection, trouble(fault))
}

func trouble(fault *db.Fault) string {
	switch fault.Kind {
	case db.Busy:
		return "is locked by other work. Nothing was written; try again shortly."
	case db.Yielded:
		return fmt.Sprintf("had a write waiting, so this read was stopped after more than %v. Narrow the request, "+
			"or ask the user to put the SQLite file in WAL mode (PRAGMA journal_mode = WAL), where reads block no writes.", db.MaxWriterWait)
	case db.ReadOnly:
		return "is read-only. Nothing was written; tell the user."
	case db.Forbidden:
		return "does not let Postern's account do this. Nothing was written; tell the user."
	case db.Full:
		if fault.Hint != "" {
			return "cannot be written: " + fault.Hint + ". Nothing was written; tell the user."
		}
		return "has no space left. Nothing was written; tell the user."
	case db.Damaged:
		return "is damaged, or is not a database. Tell the user."
	case db.SchemaChanged:
		if fault.Hint != "" {
			return "needs, for this call, " + fault.Hint + ". Nothing was written; tell the user."
		}
		return "no longer has a table or column that this tool needs. Tell the user to run `postern lint`."
	case db.Uncertain:
		return "failed or went away while it was committing, so the write may or may not have been kept. Read the row before you try again."
	default:
	}
	if fault.Hint != "" {
		return "cannot be reached: " + fault.Hint + ". Nothing was written; tell the user."
	}
	return "cannot be reached. Nothing was written; try again later, or tell the user."
}

// visibleNames returns the wire names of those columns that the caller can see.
func (s *Session) visibleNames(tool *manifest.Tool, columns []string) []string {
	var visible []string
	for _, column := range columns {
		if tool == nil || tool.Entity == nil {
			break
		}
		if f := tool.Entity.Column(column); s.Sight(f).Visible && !slices.Contains(visible, f.Wire) {
			visible = append(visible, f.Wire)
		}
	}
	return visible
}
