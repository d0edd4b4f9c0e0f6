package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/dialect"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// Refusal is an error that the agent may read: sentences that name the cause and the next step,
// with no SQL, no driver's text and no hidden or masked value. Any other error is an internal fault.
type Refusal struct {
	Message string
	// Unreachable is set when the cause is the whole database, not this call.
	Unreachable bool
}

func (r *Refusal) Error() string { return r.Message }

func refuse(format string, args ...any) error {
	return &Refusal{Message: fmt.Sprintf(format, args...)}
}

// Fit cuts a refusal that is longer than size bytes, after a whole line if it can. It leaves any other error alone.
func Fit(err error, size int) error {
	r, ok := errors.AsType[*Refusal](err)
	if !ok || len(r.Message) <= size {
		return err
	}
	const mark = "\n[The rest does not fit max_result_bytes.]"
	text := r.Message[:size-len(mark)]
	if end := strings.LastIndexByte(text, '\n'); end > len(text)/2 {
		text = text[:end]
	}
	return &Refusal{Message: strings.ToValidUTF8(text, "") + mark, Unreachable: r.Unreachable}
}

// Faults gathers what is wrong with a call, so that the agent can mend it all at once.
type Faults []string

// Add notes a fault, which is a whole sentence.
func (f *Faults) Add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// maxFaults is the most faults that one refusal spells out.
const maxFaults = 50

// Err returns nil if there are no faults.
func (f Faults) Err() error {
	switch {
	case len(f) == 0:
		return nil
	case len(f) > maxFaults:
		return refuse("%s\nThere are %d more faults.", strings.Join(f[:maxFaults], "\n"), len(f)-maxFaults)
	}
	return refuse("%s", strings.Join(f, "\n"))
}

func quoteAll(list []string) string {
	quoted := make([]string, len(list))
	for i, name := range list {
		quoted[i] = names.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// explain is the one place where a database's errors become words.
func (s *Session) explain(err error, connection string, tool *manifest.Tool) error {
	fault, ok := errors.AsType[*dialect.Fault](err)
	if !ok {
		return err
	}
	subject := "a field that you cannot see"
	if fields := s.visibleNames(tool, fault.Columns); len(fields) > 0 {
		subject = quoteAll(fields)
	} else if len(fault.Columns) == 0 {
		subject = "a field"
	}
	switch fault.Kind {
	case dialect.Duplicate:
		return refuse("Another row already has this value of %s, which must be unique. Nothing was written; use another value.", subject)
	case dialect.Reference:
		return refuse("The write would break a link between rows: it names a row that does not exist, or other rows depend on this one. Nothing was written.")
	case dialect.NotNull:
		return refuse("The database needs a value for %s. Nothing was written.", subject)
	case dialect.Check:
		if fault.Constraint != "" {
			return refuse("The values break the database's rule %s. Nothing was written; change them and try again.", names.Quote(fault.Constraint))
		}
		return refuse("The values break the database's rule on %s. Nothing was written; change them and try again.", subject)
	case dialect.BadValue:
		if fault.Hint != "" {
			return refuse("The value of %s was refused: %s. Nothing was written.", subject, fault.Hint)
		}
		return refuse("The value of %s does not fit its column's type or range. Nothing was written; check it with describe_resource.", subject)
	case dialect.Rejected:
		return refuse("A trigger or rule in the database refused this write. Nothing was written; ask the user what the application allows.")
	case dialect.Timeout:
		// A wait for a lock ends so too, and says nothing against the call.
		return &Refusal{Unreachable: true, Message: fmt.Sprintf("The database took more than %d seconds, so the call was stopped and nothing was written. "+
			"Narrow the request or, as it may be locked by other work, try again shortly.", s.m.Settings.QueryTimeoutSeconds)}
	case dialect.Canceled:
		return context.Canceled
	case dialect.Unknown:
		return err
	default:
	}
	// The rest are for the person who runs the server to mend, and quote no row.
	s.log.Warn("a database call failed", "connection", connection, "error", err)
	return &Refusal{Message: fmt.Sprintf("The database %q %s", connection, trouble(fault)), Unreachable: true}
}

func trouble(fault *dialect.Fault) string {
	switch fault.Kind {
	case dialect.Busy:
		return "is locked by other work. Nothing was written; try again shortly."
	case dialect.Yielded:
		return fmt.Sprintf("had a write waiting, so this read was stopped after more than %v. Narrow the request, "+
			"or ask the user to put the SQLite file in WAL mode (PRAGMA journal_mode = WAL), where reads block no writes.", dialect.MaxWriterWait)
	case dialect.ReadOnly:
		return "is read-only. Nothing was written; tell the user."
	case dialect.Forbidden:
		return "does not let Postern's account do this. Nothing was written; tell the user."
	case dialect.Full:
		if fault.Hint != "" {
			return "cannot be written: " + fault.Hint + ". Nothing was written; tell the user."
		}
		return "has no space left. Nothing was written; tell the user."
	case dialect.Damaged:
		return "is damaged, or is not a database. Tell the user."
	case dialect.SchemaChanged:
		return "no longer has a table or column that this tool needs. Tell the user to run `postern lint`."
	case dialect.Uncertain:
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
