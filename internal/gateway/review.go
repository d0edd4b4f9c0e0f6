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

// unapproved takes a change back, and returns the error that shows it to a person.
func (c *call) unapproved(ch *journal.Change, fingerprints []string, takeBack func() error) (err error) {
	shown, table := c, ch.View.Entity.Table
	if reviewer := c.session.reviewer(); reviewer != nil {
		shown = reviewer.newCall(c.Ctx, c.Tool)
		shown.ToolName, shown.Conn, shown.Dialect, shown.Schema, shown.Writing = c.ToolName, c.Conn, c.Dialect, c.Schema, true
		ch, err = shown.adopt(ch, takeBack)
	} else {
		err = takeBack()
	}
	u := &Unapproved{Tool: c.ToolName, Table: table, Team: c.Team, Fingerprint: fingerprints[0], accepted: fingerprints[1:]}
	if err == nil {
		err = shown.preview(u, ch)
	}
	switch {
	case refusal.Of(err) != nil && shown != c:
		return ErrOutOfSight
	case err != nil:
		return err
	case c.session.review != nil:
		c.session.review.events = shown.Events
	}
	return u.because(c.Awaits)
}

// preview fills in what u shows of a change.
func (c *call) preview(u *Unapproved, ch *journal.Change) error {
	u.Op = ch.Op
	if ch.Op != journal.OpBatch {
		u.Resource = ch.View.Entity.Slug
	}
	result, err := write.ResultOf(c.Call, ch, write.Preview)
	if err != nil {
		return err
	}
	u.Preview = result.JSON("")
	result, err = write.ResultOf(c.Call, ch, write.ForPerson)
	if err != nil {
		return err
	}
	u.Shown = result.JSON("")
	if ch.Op != journal.OpImport {
		return nil
	}
	sample, err := c.Show(ch.View, journal.Pick(ch.Rows[:min(len(ch.Rows), write.SampleRows)], (*journal.Row).Latest)...)
	for _, row := range sample {
		if encoded, err := query.WholeRow(ch.View).Encode(row, c.Budget()/(2*write.SampleRows)); err == nil {
			u.Sample = append(u.Sample, encoded)
		}
	}
	return err
}

// adopt returns another user's change with the caller's masks, if the caller may see its rows.
func (c *call) adopt(theirs *journal.Change, takeBack func() error) (*journal.Change, error) {
	accesses := map[*journal.Change]*scope.Access{}
	for _, part := range theirs.Parts() {
		a := c.Access
		if part != theirs {
			a = c.ForStep(c.Manifest.Tool(part.Tool))
		}
		showing := func(e *manifest.Entity) []*manifest.Tool {
			if a.Tool != nil && a.May(a.Tool) {
				return append(a.Readers(e), a.Tool)
			}
			return a.Readers(e)
		}
		if slices.ContainsFunc(part.Entities(), func(e *manifest.Entity) bool { return !policy.MayUse(c.Manifest, c.Caller, showing(e)) }) {
			return nil, ErrOutOfSight
		}
		a.Teams, accesses[part] = c.Caller.TeamsFor(showing(part.View.Entity)...), a
	}
	ours, err := theirs.Through(func(part *journal.Change) *scope.Access { return accesses[part] })
	if err != nil {
		return nil, err
	}
	if inSight, err := write.IsInSight(c.judge(), ours, takeBack); !inSight {
		return nil, cmp.Or(err, ErrOutOfSight)
	}
	return ours, nil
}

// awaitPerson returns *Unapproved for a custom tool's call, unless it may run.
func (g *Grant) awaitPerson(ctx context.Context, plan *custom.Call) error {
	s := g.session
	var awaits []*manifest.Tool
	if policy.WaitsWhole(s.caller, s.team, g.tool) {
		awaits = append(awaits, g.tool)
	}
	if !s.needsPerson(awaits != nil || policy.WaitsBySetting(s.m, g.tool)) {
		return nil
	}
	fingerprint, err := g.fingerprint(plan, awaits)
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
	u := &Unapproved{Tool: g.tool.ID, Table: g.tool.Table, Op: journal.OpCustom, Team: s.team, Preview: preview, Shown: preview, Fingerprint: fingerprint}
	return u.because(awaits)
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
