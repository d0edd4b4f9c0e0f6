package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"

	"github.com/postern/postern/internal/gateway/internal/custom"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
)

// Func is a Go handler. It takes the arguments as a JSON object and returns JSON. A *refusal.Error goes to the
// agent, and any other error to the log.
type Func func(ctx context.Context, g *Grant, arguments []byte) ([]byte, error)

// runCustom is the rest of Call for a custom tool.
func (g *Grant) runCustom(ctx context.Context, r custom.Request) ([]byte, error) {
	s := g.session
	plan, err := r.Plan(s.m, g.tool, s.caller, s.team, s.log)
	if err != nil {
		return nil, err
	}
	if policy.NeedsConfirm(s.m, g.tool) && !r.Confirm {
		return nil, refusal.Invalid.Errorf("This call needs confirm: true, and cannot be undone. Nothing was run; tell the user what it will do, and repeat it with confirm once they agree.")
	}
	if err := g.awaitPerson(ctx, plan); err != nil {
		return nil, err
	}
	run := g.runOutside
	if len(s.m.Handlers[g.tool.Handler].SQL) > 0 {
		run = g.runSQL
	}
	out, mask, err := run(ctx, plan)
	if err != nil {
		return nil, err
	}
	if mask.SawClear {
		s.audit(ctx, state.Event{Kind: state.ClearRead, Tool: g.tool.ID, Table: g.tool.Entity.Table})
	}
	return plan.Result(out), nil
}

// runSQL runs a handler's statements in one transaction: with their journal entry, or read-only.
func (g *Grant) runSQL(ctx context.Context, plan *custom.Call) (out *custom.Outcome, mask *custom.Mask, err error) {
	script, err := plan.Script()
	if err != nil {
		return nil, nil, err
	}
	mode := snapshot
	if g.tool.Writes() {
		mode = writing
	}
	err = g.session.connect(ctx, g.tool.Database, g.tool, mode, func(c *call) (err error) {
		out, mask, err = c.recordCustom(plan, mode == writing)
		if err == nil && script.MayCommit && g.session.rehearsal {
			out = custom.NotRun()
		} else if err == nil {
			err = script.Run(c.Ctx, c.Conn, mask, out)
		}
		return err
	})
	return out, mask, err
}

// runOutside runs a command or a Go function. Neither can be taken back, so its entry is stored first.
func (g *Grant) runOutside(ctx context.Context, plan *custom.Call) (out *custom.Outcome, mask *custom.Mask, err error) {
	s := g.session
	isCommand := len(s.m.Handlers[g.tool.Handler].Command) > 0
	arguments, err := plan.JSON(isCommand)
	run := custom.Outside(g.runFunc)
	if err == nil && isCommand {
		run, err = plan.Command()
	}
	if err != nil {
		return nil, nil, err
	}
	var events []state.Event
	if g.tool.Writes() && s.m.DSNs[g.tool.Database] != "" {
		err = s.connect(ctx, g.tool.Database, g.tool, writing, func(c *call) (err error) {
			out, mask, err = c.recordCustom(plan, true)
			return err
		})
	} else {
		err = g.withSchema(ctx, func(c *call) (err error) {
			out, mask, err = c.recordCustom(plan, false)
			events, c.Events = c.Events, nil
			return err
		})
	}
	if err == nil {
		err = s.auditStrictly(ctx, events)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case s.rehearsal && g.tool.Writes():
		return custom.NotRun(), mask, nil
	}
	if err := g.guardStart(ctx); err != nil {
		return nil, nil, err
	}
	return out, mask, plan.RunOutside(ctx, run, arguments, mask, out)
}

// withSchema does work that needs no more than the table of the tool's entity, if it has one, as it is now.
func (g *Grant) withSchema(ctx context.Context, work func(*call) error) error {
	if g.tool.Entity == nil {
		return work(g.session.newCall(ctx, g.tool))
	}
	return g.session.connect(ctx, g.tool.Database, g.tool, snapshot, work)
}

// checkCustom returns the mask for a call's result, once it has checked the arguments against it.
func (c *call) checkCustom(plan *custom.Call) (*custom.Mask, error) {
	mask, err := custom.MaskOf(c.Manifest, c.Caller, c.Team, c.Tool.Entity, c.Schema)
	if err != nil {
		return nil, err
	}
	return mask, plan.Check(mask)
}

// recordCustom checks a call and makes its entry: in the journal, or else among the call's events.
func (c *call) recordCustom(plan *custom.Call, inJournal bool) (out *custom.Outcome, mask *custom.Mask, err error) {
	mask, err = c.checkCustom(plan)
	if err != nil {
		return nil, nil, err
	}
	out = &custom.Outcome{}
	if !inJournal {
		// Nothing masks an event when it is read, so its arguments are as a caller with no program sees them.
		anyone, _ := custom.MaskOf(c.Manifest, &policy.Caller{}, nil, c.Tool.Entity, c.Schema) // checkCustom has found the table
		c.Audit(state.Event{Kind: state.EventKind(journal.OpCustom), Table: c.Tool.Table, Detail: string(anyone.ShowArguments(c.Tool, plan.Values()))})
		return out, mask, nil
	}
	if err := c.spendApproval(serial.New()); err != nil {
		return nil, nil, err
	}
	image, _ := json.Marshal(plan.Values()) // values always marshal
	table := ""
	if e := c.Tool.Entity; e != nil {
		table = c.Schema.Table(e.Table).Name
	}
	out.ChangeID, err = c.journalAction(journal.OpCustom, table, image)
	out.Notes = c.Notes
	return out, mask, err
}

// journalAction records work that is no change to rows, and returns its id.
func (c *call) journalAction(op Op, table string, image []byte) (string, error) {
	if c.session.rehearsal { // on MySQL, making the journal's table would outlast it
		return "", nil
	}
	return c.judge().Journal.AppendAction(op, table, image)
}

// auditStrictly stores the entries of a call that is about to start. Unlike other events, they can stop it.
func (s *Session) auditStrictly(ctx context.Context, events []state.Event) error {
	for _, event := range events {
		if !s.audit(ctx, event) && s.m.Settings.Audit == manifest.AuditStrict {
			return refusal.Setup.Errorf("The call could not be recorded, so nothing was run. Tell the user to check Postern's state database.")
		}
	}
	return nil
}

func (g *Grant) runFunc(ctx context.Context, arguments []byte) (printed []byte, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("the handler %q panicked: %v\n%s", g.tool.Handler, panicked, debug.Stack())
		}
	}()
	return g.session.funcs[g.tool.Handler](ctx, g, arguments)
}
