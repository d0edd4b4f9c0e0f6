package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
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

// stranger returns the viewer, if there is one besides the caller.
func (s *Session) stranger() *Session {
	if s.review == nil || s.review.viewer.caller.Login == s.caller.Login {
		return nil
	}
	return s.review.viewer
}

// sampleRows is how many of an import's rows a person is shown.
const sampleRows = 5

// unapproved returns the error that shows a change to a person.
func (c *call) unapproved(ch *change, fingerprint string) (err error) {
	shown := c
	if viewer := c.stranger(); viewer != nil {
		shown = &call{Session: viewer, ctx: c.ctx, tool: c.tool, name: c.name, conn: c.conn, catalog: c.catalog}
		if ch, err = shown.adopt(ch); err != nil {
			return err
		}
	}
	out, err := ch.written(true)
	if _, refused := errors.AsType[*refusal.Error](err); refused && shown != c {
		return ErrOutOfSight
	} else if err != nil {
		return err
	}
	src := ch.rows[0].src
	u := &Unapproved{Tool: c.name, Resource: src.entity.Slug, Op: ch.op, Team: c.team, Preview: out.JSON(), Fingerprint: fingerprint}
	if ch.op == OpImport {
		sh := src.wholeShape()
		for _, rc := range ch.rows[:min(len(ch.rows), sampleRows)] {
			if row, _, err := sh.appendFitted(nil, sh.cells(rc.after), shown.budget()/(2*sampleRows)); err == nil {
				u.Sample = append(u.Sample, row)
			}
		}
	}
	if c.review != nil {
		c.review.events = shown.events
	}
	return u
}

// adopt returns another user's change with the caller's masks, if the caller may see its rows.
func (c *call) adopt(theirs *change) (*change, error) {
	ours := &change{op: theirs.op, undoes: theirs.undoes}
	for _, d := range theirs.duplicates {
		ours.duplicates = append(ours.duplicates, duplicate{row: d.row, earlier: d.earlier}) // the existing row may be out of reach
	}
	lead := theirs.rows[0].src.entity
	c.teams = c.teamsFor(c.showing(lead)...)
	sources := map[*manifest.Entity]*source{}
	for _, rc := range theirs.rows {
		e := rc.src.entity
		if sources[e] == nil {
			if tools := c.showing(e); !c.anyNeedsNoTeam(tools) && len(c.teamsFor(tools...)) == 0 {
				return nil, ErrOutOfSight
			}
			src, err := c.open(e)
			if _, refused := errors.AsType[*refusal.Error](err); refused {
				return nil, ErrOutOfSight
			} else if err != nil {
				return nil, err
			}
			sources[e] = src
		}
		seen := *rc
		seen.src = sources[e]
		ours.rows = append(ours.rows, &seen)
	}
	for run := range runs(ours.rows) {
		held, err := run[0].src.allJudged(ours.lineagesOf(run))
		if err != nil || !held {
			return nil, cmp.Or(err, ErrOutOfSight)
		}
	}
	return ours, nil
}

// showing returns the caller's tools that would show the rows of an entity that the call reaches.
func (c *call) showing(e *manifest.Entity) []*manifest.Tool {
	tools := c.readers(e)
	if c.tool != nil && c.May(c.tool) {
		tools = append(tools, c.tool)
	}
	return tools
}

// awaitPerson returns *Unapproved for a custom tool's call, unless it may run.
func (g *Grant) awaitPerson(ctx context.Context, args []argument) error {
	if !g.needsPerson(g.Tool.Writes()) {
		return nil
	}
	fingerprint, err := g.fingerprintCall(args)
	if err != nil {
		return err
	}
	if fingerprint == g.approved {
		return g.spendWithoutDatabase(ctx)
	}
	args = slices.Clone(args)
	check := func(c *call) error {
		if _, err := c.prepare(args); err != nil || g.stranger() == nil {
			return err
		}
		return c.maskFor(g.stranger(), args)
	}
	if g.Tool.Entity == nil {
		err = check(&call{Session: g.Session, ctx: ctx, tool: g.Tool})
	} else {
		err = g.connect(ctx, g.Tool.Database, g.Tool, snapshot, check)
	}
	if err != nil {
		return err
	}
	shown, err := argumentsJSON(args, true)
	if err != nil {
		return err
	}
	if len(shown) > g.room() {
		return refuse("A person must read these arguments, and they take more than %d bytes. Nothing was run; shorten them.", g.room())
	}
	preview := new(value.Object).Text("tool", g.Tool.ID).Raw("arguments", shown).Text("note", "This action cannot be undone.")
	return &Unapproved{Tool: g.Tool.ID, Op: OpCustom, Team: g.team, Preview: preview.JSON(), Fingerprint: fingerprint}
}

// maskFor hides the arguments that are named after fields which the viewer does not see in the clear.
func (c *call) maskFor(viewer *Session, args []argument) error {
	if !viewer.May(c.tool) || c.team != nil && !slices.Contains(viewer.teamsFor(c.tool), c.team.ID) {
		return ErrOutOfSight
	}
	v, err := c.veil(viewer.caller)
	if err != nil {
		return err
	}
	for i := range args {
		a := &args[i]
		switch r, named := v.ruleForParam(a.Name); {
		case !named || a.Filled() || a.value.IsNull():
		case !r.Clear:
			a.kind, a.value = value.Type{}, value.String(policy.Masked(manifest.MaskFull, ""))
		case r.spec.Mask != manifest.MaskNone:
			c.review.events = []state.Event{{Kind: state.ClearRead, Tool: c.tool.ID, Table: c.tool.Entity.Table}}
		}
	}
	return nil
}
