package policy

import (
	"slices"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/manifest"
)

// WaitsBySetting reports whether settings.approval has every call of a tool wait for a person. A tool's approval_if takes
// its place.
func WaitsBySetting(m *manifest.Manifest, tool *manifest.Tool) bool {
	return m.Settings.Approval == manifest.ApprovalHuman && NeedsConfirm(m, tool) && tool.ApprovalIf == nil
}

// MayWait reports whether a call of a tool can come to wait for a person. For a batch, it leaves the steps aside.
func MayWait(m *manifest.Manifest, tool *manifest.Tool) bool {
	return WaitsBySetting(m, tool) || tool.Waits() || tool.AllowCascade && m.HasWaitingTools()
}

// WaitsWhole reports whether the spec of a tool that has no rows to test, a custom or a batch tool, has a call wait.
// Only the caller can make its approval_if FALSE. team is nil unless the call names one.
func WaitsWhole(c *Caller, team *Team, tool *manifest.Tool) bool {
	facts := c.InAnyTeam()
	if team != nil {
		facts = c.In(team)
	}
	holds, decided := binder.Decided(tool.ApprovalIf, facts)
	return tool.Waits() && (holds || !decided)
}

// Approvers returns the programs that one must hold, all of them, to approve a write that waits because of some tools.
func Approvers(tools []*manifest.Tool) (programs []string) {
	for _, tool := range tools {
		if tool.ApproverProgram != "" {
			programs = append(programs, tool.ApproverProgram)
		}
	}
	slices.Sort(programs)
	return slices.Compact(programs)
}

// HoldsAll reports whether the caller has each of some programs.
func (c *Caller) HoldsAll(programs []string) bool {
	return !slices.ContainsFunc(programs, func(program string) bool { return !c.Holds(program) })
}
