package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
)

// Pruning asks for the removal of the entries that are older than a time.
type Pruning struct {
	Before time.Time
	DryRun bool
	// Operator is as in HistoryFilter. Any other caller must be an admin.
	Operator bool
}

// Pruned counts what was removed or, in a dry run, would be.
type Pruned struct {
	Before  string `json:"before"`
	DryRun  bool   `json:"dry_run,omitempty"`
	Changes int    `json:"changes"`
	Rows    int    `json:"rows"` // that those changes held
	Events  int    `json:"events"`
}

func (p Pruned) String() string {
	return fmt.Sprintf("changes: %d (rows in them: %d), events: %d, from before %s", p.Changes, p.Rows, p.Events, p.Before)
}

// pruneBatch is the most rows of the journal in one transaction, unless a single change has more.
const pruneBatch = 2000

// Prune removes old entries, the oldest first, in short transactions that each remove whole changes.
// With an error, it returns what it had removed by then.
func (s *Session) Prune(ctx context.Context, p Pruning) (Pruned, error) {
	done, before := Pruned{Before: serial.Stamp(p.Before), DryRun: p.DryRun}, serial.Floor(p.Before)
	switch {
	case !p.Operator && !s.caller.IsAdmin(s.m):
		s.Deny(ctx, "audit", "", &policy.Denial{Reason: policy.Admin, Detail: "pruning needs the admin program"})
		return done, refusal.Denied.Errorf("Only an admin may prune the audit trails. Nothing was removed.")
	case p.Before.After(time.Now()):
		return done, refusal.Invalid.Errorf("%s is in the future. Nothing was removed.", done.Before)
	case p.DryRun:
		err := s.countOld(ctx, before, &done)
		return done, err
	}
	// Recorded first, so that not even a prune that is killed goes without a trace.
	event := state.Event{Kind: state.Pruned, Client: s.client, Tool: "audit", Reason: "started", Detail: "entries from before " + done.Before}
	if !p.Operator {
		event.User = s.caller.Login
	}
	record := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.m.Settings.QueryTimeout())
		defer cancel()
		if err := s.state.Record(ctx, event); err != nil {
			return fmt.Errorf("recording the prune in the state database: %w", err)
		}
		return nil
	}
	if err := record(); err != nil {
		return done, err
	}
	err := s.removeOld(ctx, before, &done)
	event.Reason, event.Detail = "finished", done.String()
	if err != nil {
		event.Reason = "failed"
	}
	return done, errors.Join(err, record())
}

func (s *Session) countOld(ctx context.Context, before string, done *Pruned) error {
	for _, connection := range s.databases() {
		err := s.connect(ctx, connection, nil, reading, func(c *call) error {
			changes, rows, err := c.judge().Journal.CountBefore(before)
			done.Changes, done.Rows = done.Changes+changes, done.Rows+rows
			return err
		})
		if err != nil {
			return fmt.Errorf("on the connection %q: %w", connection, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.m.Settings.QueryTimeout())
	defer cancel()
	all, errAll := s.state.CountEvents(ctx, state.Filter{Before: before}, "")
	kept, errKept := s.state.CountEvents(ctx, state.Filter{Before: before}, state.Pruned)
	done.Events = all - kept
	return errors.Join(errAll, errKept)
}

func (s *Session) removeOld(ctx context.Context, before string, done *Pruned) error {
	for _, connection := range s.databases() {
		err := inBatches(ctx, func() (bool, error) {
			changes, rows, err := s.removeChanges(ctx, connection, before)
			done.Changes, done.Rows = done.Changes+changes, done.Rows+rows
			return changes > 0, err
		})
		if err != nil {
			return fmt.Errorf("on the connection %q: %w", connection, err)
		}
	}
	err := inBatches(ctx, func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, s.m.Settings.QueryTimeout())
		defer cancel()
		n, err := s.state.PruneEvents(ctx, before, pruneBatch)
		done.Events += n
		return n > 0, wordForbidden(err, "postern_events")
	})
	if err != nil {
		return fmt.Errorf("in the state database: %w", err)
	}
	return nil
}

// inBatches repeats work while there may be more. It rests as long as it worked, since a writer that
// waits for SQLite's lock only looks now and then.
func inBatches(ctx context.Context, work func() (more bool, err error)) error {
	for {
		start := time.Now()
		if more, err := work(); err != nil || !more {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Since(start)):
		}
	}
}

// removeChanges removes one batch of a connection's oldest changes.
func (s *Session) removeChanges(ctx context.Context, connection, before string) (changes, rows int, err error) {
	var last string
	err = s.connect(ctx, connection, nil, reading, func(c *call) (err error) {
		last, rows, err = c.judge().Journal.Oldest(before, pruneBatch)
		return err
	})
	if err != nil || last == "" {
		return 0, 0, err
	}
	err = s.connect(ctx, connection, nil, writing, func(c *call) (err error) {
		changes, err = c.judge().Journal.RemoveThrough(last)
		return wordForbidden(err, "postern_changes, postern_change_rows, postern_undos and postern_keys")
	})
	if err != nil || changes == 0 {
		return 0, 0, err
	}
	return changes, rows, nil
}

func wordForbidden(err error, tables string) error {
	if db.Is(err, db.Forbidden) {
		return refusal.Setup.Errorf("This account may add to the audit trail but not remove from it. Prune with an account that has DELETE on %s.", tables)
	}
	return err
}
