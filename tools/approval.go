package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// notDone holds the member that each op's output schema requires, as it is while nothing is written.
var notDone = map[gateway.Op][2]string{
	gateway.OpCreate: {"created", "false"}, gateway.OpUpdate: {"updated", "false"},
	gateway.OpDelete: {"deleted", "false"}, gateway.OpSoftDelete: {"deleted", "false"},
	gateway.OpImport: {"imported", "0"}, gateway.OpUndo: {"undone", "false"}, gateway.OpCustom: {"ok", "false"},
	gateway.OpUpdateMany: {"updated", "0"}, gateway.OpDeleteMany: {"deleted", "0"}, gateway.OpUpsert: {"created", "0"}, gateway.OpBatch: {"results", "[]"},
}

// QueueForApproval leaves a call that Attempt found unapproved for `postern approve`, and returns the result that says so.
func (s *Set) QueueForApproval(ctx context.Context, name string, raw json.RawMessage, u *gateway.Unapproved) ([]byte, error) {
	entry, err := s.session.QueueForApproval(ctx, name, raw, u)
	if err != nil {
		return nil, err
	}
	note := fmt.Sprintf("Nothing is written yet: a person must approve this, and no tool can. Show the user the preview, and tell them to run "+
		"`postern approve %s` themselves before it expires. That makes the write, so do not repeat this call.", entry.ID)
	member := notDone[u.Op]
	return value.NewObject(len(u.Preview)+512).Raw(member[0], []byte(member[1])).Flag("pending", true).
		Text("approval_id", entry.ID).Text("expires_at", entry.ExpiresAt).Raw("preview", u.Preview).Text("note", note).JSON(), nil
}

// withApproval adds to a tool that takes confirm what a person's approval means for its result.
func (s *Set) withApproval(d definition) definition {
	if s.m.Settings.Approval != manifest.ApprovalHuman || !slices.ContainsFunc(d.input, func(p property) bool { return p.name == "confirm" }) {
		return d
	}
	d.description = sentences(d.description, "A person must approve it; while the result is pending, nothing is written.")
	if d.output != nil {
		d.output = append(slices.Clone(d.output), boolean("pending", ""), text("approval_id", ""), text("expires_at", ""), object("preview", ""))
	}
	return d
}
