package console

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/state"
)

const writesShown = 20

type approvalsPage struct {
	Writes []waiting
	Pager  pager
	Human  bool // the manifest makes writes wait
	Listed bool
	// All, on the page of one write, links to the list.
	All string
	// Gone is set if the write that was asked for no longer waits. Decision is then its entry, if the person may see that.
	Gone     bool
	Decision *entry
	// Fate stands in for the Decision for whoever asked, who may not see other people's events.
	Fate *fate
}

// fate is what became of one of the person's own writes.
type fate struct {
	state.Fate
	Look   kind
	Advice string
}

// waiting is a write that waits.
type waiting struct {
	approval.PendingWrite
	Heading, Trouble string
	Asked, Expires   time.Time
	Shown            preview
	Sample           []diff
	MayReject        bool
	Reason           string // as it was typed
	Review           string // a link in place of its buttons, or ""
}

func (*approvalsPage) place() place { return place{"approvals", "Approvals", "approvals"} }

func (v *request) approver() approval.Approver {
	return approval.Approver{App: v.app, Person: v.session}
}

// showApprovals shows the write that the query names or, if that does not wait, all that do.
func showApprovals(v *request) (page, error) {
	p := &approvalsPage{Human: v.session.Manifest().Settings.Approval == manifest.ApprovalHuman}
	if id := v.formValue("id"); id != "" {
		write, err := v.approver().Get(v.ctx, id)
		if err == nil {
			p.Writes, p.All = []waiting{v.waitingOf(write)}, v.linkWith("id", "")
			return p, nil
		} else if !errors.Is(err, approval.ErrNotFound) {
			return p, err
		}
		p.Gone, p.Decision = true, v.decisionOn(id)
		if p.Decision == nil {
			p.Fate = v.fateOf(id)
		}
		v.input.Del("id")
	}
	writes, err := v.approver().List(v.ctx)
	p.Listed = err == nil
	writes, p.Pager = pageOf(v, "writes", writes, writesShown)
	for _, write := range writes {
		p.Writes = append(p.Writes, v.waitingOf(write))
	}
	return p, err
}

func (v *request) waitingOf(write approval.PendingWrite) waiting {
	w := waiting{
		PendingWrite: write, Heading: write.Tool, Trouble: sentence(write.Problem), MayReject: write.Status != approval.Unfinished,
		Asked: parseTimestamp(write.RequestedAt), Expires: parseTimestamp(write.ExpiresAt), Review: v.detour("id", write.ID),
	}
	if write.WhyNot != "" {
		w.Trouble = sentence(write.WhyNot)
	}
	if v.typed.Get("id") == write.ID {
		w.Reason = v.typed.Get("reason")
	}
	if write.Preview != nil {
		w.Heading, w.Shown = write.Preview.Heading(), previewOf(approval.OutlineOf(write.Preview.Change))
		for _, row := range write.Preview.Sample {
			w.Sample = append(w.Sample, diffOf(nil, row, nil))
		}
	}
	return w
}

// decisionOn returns the last word on a write, if that is among the recent events that the person may see.
func (v *request) decisionOn(id string) *entry {
	for _, kind := range []state.EventKind{state.Lapsed, state.Rejected, state.Approved} {
		events, _ := v.session.Audit(v.ctx, gateway.HistoryFilter{Kind: string(kind), Limit: gateway.MaxHistoryPage}) // the page says what to do without one
		for _, e := range events.Entries {
			if strings.HasPrefix(e.Detail, "the write "+id+",") {
				return new(v.entryOf(e))
			}
		}
	}
	return nil
}

// fateOf returns nil for a write that is not the person's own, or has been forgotten.
func (v *request) fateOf(id string) *fate {
	known, _, err := v.session.FateOf(v.ctx, id)
	if err != nil {
		return nil
	}
	const askAgain = "If it is still wanted, have the assistant ask again."
	switch known.Stage {
	case state.StageMade, state.StageSpent:
		return &fate{*known, kindOf(string(state.Approved)), "It has been made."}
	case state.StageApproved:
		return &fate{*known, kindOf(string(state.Approved)), "Activity shows whether it was made."}
	case state.StageRejected:
		return &fate{*known, kindOf(string(state.Rejected)), "Nothing was written."}
	case state.StageFailed:
		return &fate{*known, kindOf(string(state.Lapsed)), askAgain}
	default:
		return &fate{*known, kind{Label: "Expired", Tone: "warn"}, "Nobody decided in time, so nothing was written. " + askAgain}
	}
}

func (w waiting) described() string { return fmt.Sprintf("%s, asked by %s.", w.Heading, w.User) }

func approve(v *request) (notice, error) {
	done := notice{Text: "Approved and done."}
	// The page has shown the write, and Approve refuses one that has changed since it was asked for.
	_, err := v.approver().Approve(v.ctx, v.input.Get("id"), func(write approval.PendingWrite) { done.Text += "\n" + v.waitingOf(write).described() })
	if errors.Is(err, approval.ErrNotApprover) {
		err = showableError(err)
	}
	return done, err
}

func reject(v *request) (notice, error) {
	write, err := v.approver().Get(v.ctx, v.input.Get("id"))
	if err == nil {
		err = v.approver().Reject(v.ctx, write.ID, v.input.Get("reason"))
	}
	if errors.Is(err, approval.ErrBadReason) {
		err = showableError(err)
	}
	return notice{Text: "Rejected. Nothing was written.\n" + v.waitingOf(write).described()}, err
}
