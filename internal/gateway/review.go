package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/custom"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// review is a look at one user's write through the eyes of whoever decides on it.
type review struct {
	viewer *Session
	events []state.Event // the viewer's
}

// ErrOutOfSight means that the write under review reaches what its viewer may not see.
var ErrOutOfSight = errors.New("the write is out of the viewer's sight")

// Review runs attempt in a session of the requester that keeps nothing, whatever the manifest says by now.
// A write in it fails with *Unapproved, whose preview has the scope and masks of s, or with ErrOutOfSight.
func (s *Session) Review(ctx context.Context, requester *Session, attempt func(*Session) error) error {
	rehearsal := requester.Rehearsal()
	rehearsal.review = &review{viewer: s}
	err := attempt(rehearsal)
	for _, event := range rehearsal.review.events {
		s.audit(ctx, event)
	}
	return err
}

// reviewer returns the viewer, if there is one besides the caller.
func (s *Session) reviewer() *Session {
	if s.review == nil || s.review.viewer.caller.Login == s.caller.Login {
		return nil
	}
	return s.review.viewer
}

// sampleRows is how many of an import's rows a person is shown.
const sampleRows = 5

// unapproved takes a change back, and returns the error that shows it to a person.
func (c *call) unapproved(ch *write.Change, fingerprint string, takeBack func() error) (err error) {
	shown := c
	if reviewer := c.session.reviewer(); reviewer != nil {
		shown = reviewer.newCall(c.Ctx, c.Tool)
		shown.ToolName, shown.Conn, shown.Dialect, shown.Schema, shown.Writing = c.ToolName, c.Conn, c.Dialect, c.Schema, true
		ch, err = shown.adopt(ch, takeBack)
	} else {
		err = takeBack()
	}
	var result *write.Result
	if err == nil {
		result, err = ch.Result(shown.Call, true)
	}
	switch {
	case refusal.Of(err) != nil && shown != c:
		return ErrOutOfSight
	case err != nil:
		return err
	}
	view := ch.Rows[0].View
	u := &Unapproved{Tool: c.ToolName, Resource: view.Entity.Slug, Op: ch.Op, Team: c.Team, Preview: result.JSON(""), Fingerprint: fingerprint}
	if ch.Op == journal.OpImport {
		sample, err := shown.Show(view, journal.Pick(ch.Rows[:min(len(ch.Rows), sampleRows)], (*journal.Row).Latest)...)
		if err != nil {
			return err
		}
		for _, row := range sample {
			if encoded, err := query.WholeRow(view).Encode(row, shown.Budget()/(2*sampleRows)); err == nil {
				u.Sample = append(u.Sample, encoded)
			}
		}
	}
	if c.session.review != nil {
		c.session.review.events = shown.Events
	}
	return u
}

// adopt returns another user's change with the caller's masks, if the caller may see its rows.
func (c *call) adopt(theirs *write.Change, takeBack func() error) (*write.Change, error) {
	showing := func(e *manifest.Entity) []*manifest.Tool {
		if c.Tool != nil && c.May(c.Tool) {
			return append(c.Readers(e), c.Tool)
		}
		return c.Readers(e)
	}
	c.Teams = c.Caller.TeamsFor(showing(theirs.Rows[0].View.Entity)...)
	ours, err := theirs.Through(func(e *manifest.Entity) (*scope.View, error) {
		if !policy.MayUse(c.Manifest, c.Caller, showing(e)) {
			return nil, ErrOutOfSight
		}
		return c.Open(e)
	})
	if err != nil {
		return nil, err
	}
	if inSight, err := ours.IsInSight(c.judge(), takeBack); !inSight {
		return nil, cmp.Or(err, ErrOutOfSight)
	}
	return ours, nil
}

// awaitPerson returns *Unapproved for a custom tool's call, unless it may run.
func (g *Grant) awaitPerson(ctx context.Context, plan *custom.Call) error {
	s := g.session
	if !s.needsPerson(g.tool.Writes()) {
		return nil
	}
	fingerprint, err := g.fingerprint(plan)
	if err != nil {
		return err
	}
	if fingerprint == s.approved {
		return g.spendWithoutDatabase(ctx)
	}
	err = g.withSchema(ctx, func(c *call) error {
		if _, err := c.checkCustom(plan); err != nil || s.reviewer() == nil {
			return err
		}
		return c.maskForReviewer(plan)
	})
	if err != nil {
		return err
	}
	preview, err := plan.Preview()
	if err != nil {
		return err
	}
	return &Unapproved{Tool: g.tool.ID, Op: journal.OpCustom, Team: s.team, Preview: preview, Fingerprint: fingerprint}
}

func (c *call) maskForReviewer(plan *custom.Call) error {
	reviewer := c.session.reviewer()
	if !reviewer.May(c.Tool) || c.Team != nil && !slices.Contains(reviewer.caller.TeamsFor(c.Tool), c.Team.ID) {
		return ErrOutOfSight
	}
	mask, err := custom.MaskOf(c.Manifest, reviewer.caller, nil, c.Tool.Entity, c.Schema)
	if err != nil {
		return err
	}
	plan.MaskArguments(mask)
	if mask.SawClear {
		c.session.review.events = []state.Event{{Kind: state.ClearRead, Tool: c.Tool.ID, Table: c.Tool.Entity.Table}}
	}
	return nil
}
