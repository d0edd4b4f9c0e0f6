package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/undo"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/value"
)

// MaxUndone is the most changes that UndoAll takes back on one connection.
const MaxUndone = 2000

// UndoFilter picks all that one user did in a time.
type UndoFilter struct {
	User string
	// Client, unless "", keeps what was done through one assistant.
	Client string
	// Since is included. Until is not, and may be zero.
	Since, Until time.Time
}

// Undoing is what UndoAll comes to on one connection.
type Undoing struct {
	Connection string `json:"connection"`
	// Changes are those that are taken back, newest first.
	Changes []Undone `json:"changes"`
	// Left are those that no undo can take back: a custom tool's calls, new tables, and undos.
	Left []Undone `json:"left,omitempty"`
	// Refusal, unless "", says why nothing is taken back here.
	Refusal string `json:"refusal,omitempty"`
}

// Undone is one change of an Undoing.
type Undone struct {
	ID     string `json:"change_id"`
	At     string `json:"at"`
	Client string `json:"client"`
	Tool   string `json:"tool"`
	Op     Op     `json:"op"`
	Rows   int    `json:"rows,omitempty"`
	// UndoneBy is the id of its undo, once that is kept.
	UndoneBy string `json:"undone_by,omitempty"`
}

// PreviewUndoAll takes back, for a person, every change that a filter picks, and keeps nothing. It has an item for each
// connection that has any.
func (s *Session) PreviewUndoAll(ctx context.Context, tool string, f UndoFilter) (all []Undoing, err error) {
	if f.User != s.caller.Login && !s.caller.IsAdmin(s.m) {
		return nil, refusal.Denied.Errorf("Only an admin may undo what another user did.")
	}
	span := journal.Span{From: serial.Floor(f.Since)}
	if !f.Until.IsZero() {
		span.Before = serial.Floor(f.Until)
	}
	for _, connection := range s.databases() {
		u := Undoing{Connection: connection}
		err := s.connect(ctx, connection, nil, readingFresh, func(c *call) (err error) {
			u.Changes, u.Left, err = c.standing(f, span)
			return err
		})
		if err == nil && len(u.Changes) > 0 {
			_, err = s.undoAll(ctx, tool, u, false)
		}
		if refused := refusal.Of(err); refused != nil {
			u.Refusal = refused.Message
		} else if err != nil {
			return nil, err
		}
		if f.User != s.caller.Login {
			if err := s.dropUnseen(ctx, tool, f, &u); err != nil {
				return nil, err
			}
		}
		if len(u.Changes)+len(u.Left) > 0 || u.Refusal != "" {
			all = append(all, u)
		}
	}
	return all, nil
}

// dropUnseen leaves, of another user's changes, what the caller's history has of them. Changes whose undo has just
// been tried with success are in their reach as it is.
func (s *Session) dropUnseen(ctx context.Context, tool string, f UndoFilter, u *Undoing) error {
	if u.Refusal == "" && len(u.Left) == 0 {
		return nil
	}
	seen := map[string]Entry{}
	search := HistoryFilter{User: f.User, Client: f.Client, Since: f.Since, Until: f.Until, Tool: tool, Limit: MaxHistoryPage}
	for more := len(u.Changes)+len(u.Left) > 0; more; more = search.Cursor != "" {
		page, err := s.history(ctx, search, []string{u.Connection}, false)
		if err != nil {
			return err
		}
		for _, e := range page.Entries {
			seen[e.ID] = e
		}
		search.Cursor = page.Next
	}
	isUnseen := func(change Undone) bool { return seen[change.ID].ID == "" }
	u.Left = slices.DeleteFunc(u.Left, isUnseen)
	if u.Refusal == "" {
		return nil
	}
	if slices.ContainsFunc(u.Changes, isUnseen) { // the refusal may name one
		u.Changes, u.Refusal = slices.DeleteFunc(u.Changes, isUnseen), "Not all of that user's changes are in your scope. Pick a shorter time, or ask an admin who sees them all."
	}
	for i, change := range u.Changes {
		if change.Rows > 1 {
			u.Changes[i].Rows = seen[change.ID].Rows
		}
	}
	return nil
}

// standing lists a user's changes that are not undone. An undo of one of them counts as nothing.
func (c *call) standing(f UndoFilter, span journal.Span) (changes, left []Undone, err error) {
	records, err := c.judge().Journal.Standing(f.User, f.Client, span, MaxUndone+1)
	if len(records) > MaxUndone {
		return nil, nil, refusal.TooLarge.Errorf("There are more than %d changes, which is the most for one transaction. Undo a shorter time first.", MaxUndone)
	}
	changes = []Undone{}
	for _, r := range records {
		change := Undone{ID: r.ID, At: r.At, Client: r.Client, Tool: r.Tool, Op: r.Op}
		switch {
		case r.Op.IsOfRows() && r.Op != journal.OpUndo:
			change.Rows = r.RowCount
			changes = append(changes, change)
		case r.Op != journal.OpUndo || r.Undoes < span.From:
			left = append(left, change)
		}
	}
	return changes, left, err
}

// UndoAll takes back the changes of one item of PreviewUndoAll in one transaction: all of them, or none. Each gets an
// undo of its own, under that one's rules.
func (s *Session) UndoAll(ctx context.Context, tool string, previewed Undoing) (Undoing, error) {
	return s.undoAll(ctx, tool, previewed, true)
}

func (s *Session) undoAll(ctx context.Context, tool string, u Undoing, keep bool) (Undoing, error) {
	u.Changes = slices.Clone(u.Changes)
	patience := time.Duration(len(u.Changes)) * undoPatience
	err := s.connectFor(ctx, s.m.Settings.QueryTimeout()+patience, u.Connection, nil, writing, func(c *call) error {
		c.ToolName = tool
		for i, change := range u.Changes {
			id, err := c.forStep(nil).undoByID(UndoRequest{Tool: tool, ID: change.ID, InPerson: true})
			if err != nil {
				return c.tx().Located(fmt.Sprintf("The change %s, made with %s", change.ID, change.Tool), err)
			}
			u.Changes[i].UndoneBy = id
		}
		if keep {
			return nil
		}
		return cmp.Or(c.Conn.CheckDeferred(c.Ctx), errTakeBack)
	})
	return u, err
}

// undoPatience is what each change adds to the time limit of UndoAll.
const undoPatience = 100 * time.Millisecond

// undoByID returns the id of the undo.
func (c *call) undoByID(r UndoRequest) (string, error) {
	entry, err := c.judge().Journal.Entry(r.ID, journal.Whole)
	if entry == nil {
		return "", cmp.Or(err, undo.ErrNoChange)
	}
	result, err := c.undo(r, entry)
	if err != nil {
		return "", err
	}
	id, err := write.Follow(result, "change_id")
	return value.Literal(id), err
}
