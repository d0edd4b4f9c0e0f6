package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// notDone holds the member that each op's output schema requires, as it is while nothing is written.
var notDone = map[gateway.Op][2]string{
	gateway.OpCreate: {"created", "false"}, gateway.OpUpdate: {"updated", "false"},
	gateway.OpDelete: {"deleted", "false"}, gateway.OpSoftDelete: {"deleted", "false"},
	gateway.OpImport: {"imported", "0"}, gateway.OpUndo: {"undone", "false"}, gateway.OpCustom: {"ok", "false"},
	gateway.OpUpdateMany: {"updated", "0"}, gateway.OpDeleteMany: {"deleted", "0"}, gateway.OpUpsert: {"created", "0"}, gateway.OpBatch: {"results", "[]"},
}

// QueueForApproval leaves a call that Attempt found unapproved for a person, and returns the result that says so.
func (s *Set) QueueForApproval(ctx context.Context, name string, raw json.RawMessage, u *gateway.Unapproved) ([]byte, error) {
	entry, err := s.session.QueueForApproval(ctx, name, raw, u)
	if err != nil {
		return nil, err
	}
	member, link := notDone[u.Op], s.session.ApprovalLink(entry.ID)
	result := value.NewObject(len(u.Preview)+512).Raw(member[0], []byte(member[1])).Flag("pending", true).
		Text("approval_id", entry.ID).TextIfAny("approval_url", link).Text("expires_at", entry.ExpiresAt).Raw("preview", u.Preview)
	note := pendingNote(u, entry.ID, link)
	if earlier := s.session.RejectionOf(ctx, u); earlier != nil {
		result.Raw("rejected_before", value.NewObject(256).Text("by", earlier.By).TextIfAny("reason", earlier.Reason).JSON())
		note = sentences("This same write was rejected before: tell the user so, and why.", note)
	}
	return result.Text("note", note).JSON(), nil
}

// ApprovalID returns the id in a result of QueueForApproval.
func ApprovalID(pending []byte) string {
	var result struct {
		ID string `json:"approval_id"`
	}
	_ = json.Unmarshal(pending, &result) // it is an object
	return result.ID
}

// Settled returns a result of QueueForApproval or, if its write has been decided since, the outcome.
func (s *Set) Settled(ctx context.Context, pending []byte) ([]byte, error) {
	fate, stored, err := s.session.FateOf(ctx, ApprovalID(pending))
	if err != nil {
		return nil, err
	}
	switch status, note := statusOf(fate, stored); {
	case fate.Result != nil:
		return fate.Result, nil
	case status == "rejected" || status == "failed" || status == "expired":
		return nil, refusal.Denied.Errorf("The write's status is %s. %s", status, sentences(fate.Reason, note))
	}
	return pending, nil
}

func pendingNote(u *gateway.Unapproved, id, link string) string {
	how := fmt.Sprintf("tell them to run `postern approve %s` themselves", id)
	switch second := len(u.Approvers) > 0; {
	case link != "" && second:
		how = "give them approval_url to pass on to that person"
	case link != "":
		how = "give them approval_url to open"
	case second:
		how = fmt.Sprintf("tell them to have that person run `postern approve %s`", id)
	}
	return sentences(sentences(u.Reasons...), fmt.Sprintf("Nothing is written yet: %s must approve this, and no tool can. Show the user the preview, and %s "+
		"before it expires. That makes the write, so do not repeat this call; %s tells the outcome.", gateway.Who(u.Approvers), how, checkApproval))
}

// withApproval adds to a tool whose calls can wait what a person's approval means for its result.
func (s *Set) withApproval(d definition) definition {
	switch takesConfirm := slices.ContainsFunc(d.input, func(p property) bool { return p.name == "confirm" }); {
	case d.mayWait:
		d.description = sentences(d.description, "A call may wait for a person's approval; while the result is pending, nothing is written.")
	case takesConfirm && s.m.Settings.Approval == manifest.ApprovalHuman:
		d.description = sentences(d.description, "A person must approve it; while the result is pending, nothing is written.")
	default:
		return d
	}
	if d.output != nil {
		d.output = append(slices.Clone(d.output), boolean("pending", ""), text("approval_id", ""), text("approval_url", ""), text("expires_at", ""), object("preview", ""))
	}
	return d
}

// waitsBySpec reports whether some tool's spec can have a call of this one wait.
func (s *Set) waitsBySpec(tool *manifest.Tool) bool {
	if tool.Kind == manifest.KindBatch && slices.ContainsFunc(s.m.Tools, func(t *manifest.Tool) bool { return policy.IsStep(tool, t) && s.waitsBySpec(t) }) {
		return true
	}
	return policy.MayWait(s.m, tool) && !policy.WaitsBySetting(s.m, tool)
}

const checkApproval = "check_approval"

func denyCheckApproval(s *Set) *policy.Denial {
	if s.m.Settings.Approval != manifest.ApprovalHuman && !s.m.HasWaitingTools() {
		return &policy.Denial{Reason: policy.Closed, Detail: "no write waits for a person under this manifest"}
	}
	if !slices.ContainsFunc(s.m.Tools, func(t *manifest.Tool) bool { return t.Writes() && s.session.May(t) }) {
		return &policy.Denial{Reason: policy.Floor, Detail: "the caller has no tool that it goes with"}
	}
	return nil
}

func defineCheckApproval(*Set) definition {
	return definition{
		description: "Tell what became of a pending write: it is waiting, made (with its result), rejected (with the reason), failed or expired. Call it when the user asks, not in a loop.",
		input:       []property{text("approval_id", "").needed()},
		output:      []property{text("status", "").needed(), text("reason", ""), text("change_id", ""), object("result", "")},
	}
}

func runCheckApproval(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	id := a.required("approval_id")
	a.remove("team") // the write says which
	if err := a.done(); err != nil {
		return nil, err
	}
	fate, stored, err := s.session.FateOf(ctx, id)
	if err != nil {
		return nil, err
	}
	status, note := statusOf(fate, stored)
	out := value.NewObject(len(fate.Result)+512).Text("approval_id", id).Text("status", status).Text("tool", fate.Tool).
		TextIfAny("decided_by", fate.By).TextIfAny("reason", fate.Reason).TextIfAny("change_id", fate.ChangeID)
	const envelope = 250
	switch {
	case status == "waiting":
		out.TextIfAny("approval_url", s.session.ApprovalLink(id)).Text("expires_at", fate.ExpiresAt)
	case fate.Result != nil && len(fate.Result)+envelope <= s.m.Settings.MaxResultBytes:
		out.Raw("result", fate.Result)
	case status == "made":
		note = "The write was made, and its result cannot be given here. Read the rows."
	}
	return out.TextIfAny("note", note).JSON(), nil
}

func statusOf(fate *state.Fate, stored bool) (status, note string) {
	switch stage := fate.Stage; {
	case stage == state.StageMade || stage == state.StageSpent:
		return "made", ""
	case stage == state.StageRejected:
		return "rejected", "Nothing was written. Tell the user, and do not repeat the call unless they ask."
	case stage == state.StageFailed:
		return "failed", "Tell the user. If they still want it, read the rows and make the call anew."
	case stage == state.StageApproved:
		return "approved", "It is being made, or was cut short. Do not repeat the call; check again, or call list_changes."
	case stored:
		return "waiting", "Nothing is written yet. Do not repeat the call."
	case fate.ExpiresAt > serial.Now():
		return "decided", "The outcome is not recorded yet. Do not repeat the call; check again, or call list_changes."
	}
	return "expired", "Nobody decided in time, and nothing was written. Repeat the call if the user still wants it."
}
