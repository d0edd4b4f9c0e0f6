package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Limits on a batch.
const (
	MaxSteps     = 100
	maxBatchRows = 2 * manifest.MaxRows
)

// Batch asks for several writes as one change.
type Batch struct {
	write.Control
	Steps []Step
}

// Step is one write of a Batch.
type Step struct {
	// Name is the tool as the agent named it. Tool is nil if the manifest has none such.
	Name string
	Tool *manifest.Tool
	// Arguments name the batch's team.
	Arguments Arguments
	// As, unless "", is the name by which later steps know its result.
	As string
	// From holds further arguments, each as the JSON string of a path in an earlier result: "order.id".
	From []Arg
}

// step is a Step that is permitted and decoded.
type step struct {
	Step
	place   string // as a refusal names it
	request write.Request
}

// runBatch permits and decodes every step before it connects.
func (g *Grant) runBatch(ctx context.Context, b *Batch) (result []byte, err error) {
	s := *g.session
	if len(b.Steps) == 0 || len(b.Steps) > MaxSteps {
		return nil, refusal.Invalid.Errorf(`"steps" must hold from 1 to %d steps, and has %d.`, MaxSteps, len(b.Steps))
	}
	steps, guarded := make([]step, len(b.Steps)), policy.NeedsConfirm(s.m, g.tool)
	waits, mayWait := policy.WaitsBySetting(s.m, g.tool), policy.MayWait(s.m, g.tool)
	for i, asked := range b.Steps {
		steps[i] = step{Step: asked, place: fmt.Sprintf("Step %d (%.64s)", i+1, asked.Name)}
		steps[i].request, err = g.admitStep(ctx, asked, b.Steps[:i])
		if refused := refusal.Of(err); refused != nil {
			return nil, refused.Code.Errorf("%s: %s", steps[i].place, refused.Message)
		} else if err != nil {
			return nil, err
		}
		s.steps, guarded = append(s.steps, asked.Tool), guarded || policy.NeedsConfirm(s.m, asked.Tool)
		waits, mayWait = waits || policy.WaitsBySetting(s.m, asked.Tool), mayWait || policy.MayWait(s.m, asked.Tool)
	}
	if err := checkControls(b.Control, guarded); err != nil {
		return nil, err
	}
	err = s.connect(ctx, g.tool.Database, g.tool, writing, func(c *call) (err error) {
		if policy.WaitsWhole(s.caller, s.team, g.tool) {
			c.Await(g.tool)
		}
		result, err = c.commit(task{
			Control: b.Control, waits: waits, digest: func() string { return digestOf(steps, c.Team) },
			apply: func(tx *write.Tx) (*journal.Change, error) {
				return c.applySteps(tx, steps, b.DryRun, s.mayPreview(b.Control, mayWait))
			},
		})
		return err
	})
	return result, err
}

func (g *Grant) admitStep(ctx context.Context, s Step, earlier []Step) (write.Request, error) {
	err := ErrNotPermitted
	if s.Tool != nil && policy.IsStep(g.tool, s.Tool) {
		_, err = g.session.permit(ctx, s.Tool, s.Arguments)
	}
	if errors.Is(err, ErrNotPermitted) {
		return nil, refusal.Invalid.Errorf("You have no such tool that can be a step. A step creates, imports, updates, upserts or deletes rows on the connection %q; "+
			"reads and custom tools are no steps.", g.tool.Database)
	} else if err != nil {
		return nil, err
	}
	request, err := s.Arguments.Decode(s.Tool)
	if err != nil {
		return nil, err
	}
	var faults refusal.Faults
	if c := request.Write.Controls(); c.DryRun || c.IdempotencyKey != "" {
		faults.Add("dry_run and idempotency_key go with the whole batch, and not with a step.")
	}
	isNamed := func(name string) bool { return slices.ContainsFunc(earlier, func(e Step) bool { return e.As == name }) }
	if s.As != "" && (isNamed(s.As) || strings.Contains(s.As, ".")) {
		faults.Add(`"as" must be a name with no dot, which no earlier step has.`)
	}
	for _, from := range s.From {
		if name, path, _ := strings.Cut(value.Literal(from.Raw), "."); name == "" || path == "" || !isNamed(name) {
			faults.Add(`In from, %s must be the "as" of an earlier step, a dot, and a part of its result, such as "order.id".`, names.Quote(from.Name))
		}
	}
	return request.Write, faults.Err()
}

func digestOf(steps []step, team *policy.Team) string {
	var lists [][]Arg
	for _, s := range steps {
		lists = append(lists, []Arg{{Name: s.Tool.ID}, {Name: s.As}, {Name: s.request.Digest(nil)}}, s.From)
	}
	return write.Digest(team, lists...)
}

// applySteps makes the steps in order, each as its own tool would.
func (c *call) applySteps(tx *write.Tx, steps []step, dryRun, mayPreview bool) (*journal.Change, error) {
	ch, results, size := &journal.Change{Op: journal.OpBatch}, map[string][]byte{}, 0
	for i, s := range steps {
		var unkept []*journal.Change
		if mayPreview {
			unkept = ch.Steps
		}
		own := c.forStep(s.Tool)
		made, err := own.applyStep(s, results, dryRun, unkept)
		if made != nil && write.ClashesUnderMask(made.View, err) {
			return nil, own.tx().Explain(err)
		} else if err != nil {
			return nil, own.tx().Located(s.place, err)
		}
		ch.AddStep(made)
		for _, row := range made.Rows {
			size += row.Size()
		}
		if len(ch.Rows) > maxBatchRows || size > write.MaxBytes {
			return nil, refusal.TooLarge.Errorf("%s: The batch changes more than %d rows or %d MiB. Nothing was written; split it.", s.place, maxBatchRows, write.MaxBytes>>20)
		}
		progress.Report(c.Ctx, i+1, len(steps), "steps")
	}
	if err := tx.Refresh(ch); err != nil {
		return nil, err
	}
	return ch, tx.AwaitForOutcome(ch)
}

// applyStep adds its result to those that have a name. With an error, the change has only its view, if that.
func (c *call) applyStep(s step, results map[string][]byte, dryRun bool, unkept []*journal.Change) (*journal.Change, error) {
	view, err := c.open()
	if err != nil {
		return nil, err
	}
	request := s.request
	if imported, ok := request.(write.Import); ok { // whose dry run tells of duplicates, and does not refuse them
		imported.DryRun = dryRun
		request = imported
	}
	for _, from := range s.From {
		name, path, _ := strings.Cut(value.Literal(from.Raw), ".")
		raw, err := write.Follow(results[name], path)
		if err != nil {
			return nil, refusal.Invalid.Errorf("In from, %s %v.", names.Quote(name+"."+path), err)
		}
		request, err = request.With(view, Arg{Name: from.Name, Raw: raw, Passed: true})
		if err != nil {
			return nil, err
		}
	}
	plan, err := request.Plan(view)
	if err == nil && (s.Tool.Verb.Updates() || s.Tool.Verb.Deletes()) {
		err = checkSight(c.Access, unkept)
	}
	if err != nil {
		return nil, err
	}
	ch, err := applyChecked(c.tx(), plan)
	if err != nil {
		return &journal.Change{View: view}, err
	}
	ch.Tool = s.Tool.ID
	if s.As == "" {
		return ch, nil
	}
	notes := len(c.Notes)
	result, err := write.ResultOf(c.Call, ch, write.Passed)
	if err == nil {
		results[s.As], c.Notes = result.JSON(""), c.Notes[:notes]
	}
	return ch, err
}

// checkSight refuses a step that could see, by way of earlier steps that may never be kept, what its caller may not
// read yet.
func checkSight(a *scope.Access, unkept []*journal.Change) error {
	for i, earlier := range unkept {
		for _, row := range earlier.Rows {
			var changed []*catalog.Column
			if row.Op != journal.OpCreate && row.Op != journal.OpDelete {
				changed = slices.DeleteFunc(slices.Clone(row.View.Columns), func(column *catalog.Column) bool { return !row.Touches(column) })
			}
			if a.SightRestsOn(row.View.Table, changed) {
				return refusal.Denied.Errorf("What you may read here depends on what step %d writes, so the two cannot be previewed or approved together. "+
					"Nothing was written; put this step first, or make two calls.", i+1)
			}
		}
	}
	return nil
}
