package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
)

// Undoing is what an agent asks of an undo tool.
type Undoing struct {
	Control
	Tool, ID string
	// Only, unless "", is the op that the change must have.
	Only Op
}

// errNoChange is the same for a change that does not exist and for one that is someone else's.
var errNoChange = refuse("Change not found, or not yours to undo. You may undo your own changes while you have the tool and the rows, " +
	"and an admin any in their scope. If the row's parent was deleted since, undo that first. Call list_changes to see the ids.")

var errUndoOfUndo = refuse("An undo cannot be undone. Make the change again.")

// Undo takes back a change, or refuses and changes nothing.
func (s *Session) Undo(ctx context.Context, u Undoing) (out Written, err error) {
	if !u.Confirm && !u.DryRun {
		return out, errNoConfirm
	}
	var unreachable error
	for _, connection := range slices.Sorted(maps.Keys(s.m.DSNs)) {
		// Looked for first, so that no database is locked, or written, for a change that another has.
		var found *record
		err := s.connect(ctx, connection, nil, reading, func(c *call) (err error) {
			if c.catalog, err = c.conn.Catalog(c.ctx, 0); err != nil {
				return err
			}
			if found, err = c.recordOf(u.ID, wholeRows); found != nil && found.isOfRows() && c.entityNamed(connection, found.Table) == nil {
				found = nil
			}
			return err
		})
		if unreachable = cmp.Or(unreachable, err); found == nil || err != nil {
			continue
		}
		err = s.connect(ctx, connection, nil, writing, func(c *call) (err error) {
			out, err = c.undo(connection, found, u)
			return err
		})
		if errors.Is(err, errNoChange) {
			s.Deny(ctx, u.Tool, found.Table, &policy.Denial{Reason: policy.NoScope, Detail: "the change " + found.ID + " is not the caller's to undo"})
		}
		return out, err
	}
	return out, cmp.Or(unreachable, errNoChange)
}

func (c *call) undo(connection string, r *record, u Undoing) (Written, error) {
	c.name = u.Tool
	own := c.wrote(r)
	if !r.isOfRows() && (own || c.caller.IsAdmin(c.m)) {
		return Written{}, refuse("This entry records a %s call, whose work Postern does not know row by row, so it cannot be undone.", r.Kind)
	}
	if own && Op(r.Kind) == OpUndo {
		return Written{}, errUndoOfUndo
	}
	e := c.entityNamed(connection, r.Table)
	if e == nil || !r.isOfRows() || !c.mayUndo(e, r, own) {
		return Written{}, errNoChange
	}
	src, err := c.open(e)
	if err != nil {
		return Written{}, err
	}
	if held, err := src.mayReverse(r); err != nil || !held {
		return Written{}, cmp.Or(err, errNoChange)
	}
	switch op := Op(r.Kind); {
	case r.unreadable != "":
		return Written{}, refuse("%s Nothing was written.", r.unreadable)
	case u.Only != "" && op != u.Only:
		return Written{}, refuse("That id is not an import's. Use undo_change.")
	case op == OpUndo:
		return Written{}, errUndoOfUndo
	}
	return c.perform(task{
		Control: u.Control, src: src, guarded: true, request: func() string { return r.ID },
		apply: func(src *source) (*change, error) { return src.reverse(r) },
	})
}

// mayUndo decides by the tools, and puts in reach the teams in which the caller may undo.
func (c *call) mayUndo(e *manifest.Entity, r *record, own bool) bool {
	var tools []*manifest.Tool
	admin := c.caller.IsAdmin(c.m)
	if admin {
		tools = c.readers(e)
	}
	if tool := c.m.Tool(r.Tool); (own || admin) && tool != nil && tool.Entity == e && tool.Writes() && c.May(tool) {
		tools = append(tools, tool)
	}
	c.teams = c.teamsFor(tools...)
	return len(c.teams) > 0 || c.anyNeedsNoTeam(tools)
}

// mayReverse reports whether a record's row was the caller's on both sides of the change, and would be now.
func (src *source) mayReverse(r *record) (bool, error) {
	held, err := src.wasInScope([]*record{r})
	if err != nil || !held[0] {
		return false, err
	}
	return src.allInScope(r.on(src).sides())
}
