package manifest

import (
	"slices"
	"strings"
)

// ToolApproval is a spec's approval. It can only ask for more than the setting does.
type ToolApproval string

// ApprovalIfKey is the one rule that counts as holding where it is NULL.
const ApprovalIfKey = "approval_if"

// Waits reports whether the tool's own spec has some of its calls, or all, wait for a person.
func (t *Tool) Waits() bool {
	return t.Approval != "" || t.ApprovalIf != nil || t.ApproverProgram != ""
}

// HasWaitingTools reports whether any tool Waits.
func (m *Manifest) HasWaitingTools() bool { return slices.ContainsFunc(m.Tools, (*Tool).Waits) }

// approvalClauses returns those of the tools that write the entity's rows one by one.
func (e *Entity) approvalClauses() (all []*Clause) {
	for _, t := range e.Tools {
		if t.Verb.Writes() {
			all = append(all, t.ApprovalIf...)
		}
	}
	return all
}

func (l *loader) checkApproval(t *Tool) {
	key := "approval"
	if t.ApprovalIf != nil {
		key = ApprovalIfKey
	} else if t.ApproverProgram != "" {
		key = "approver_program"
	}
	if t.Waits() && !t.Writes() {
		l.closeTool(t, key, "it has "+literal(key)+", and only a write can wait for a person", "", "Remove "+literal(key)+".")
	}
	if t.ApproverProgram != "" && strings.TrimSpace(t.ApproverProgram) == "" {
		l.closeTool(t, "approver_program", "its approver_program is blank", "", `"approver_program": "<the program that an approver must hold>"`)
	}
}
