package explain

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
)

// Approval says which of a user's calls wait, and for whom.
type Approval struct {
	// If is approval_if as it stands for the user, or "" if every call waits.
	If              string `json:"if,omitempty"`
	ApproverProgram string `json:"approver_program,omitempty"`
}

func approvalOf(c *policy.Caller, spec *manifest.Tool) *Approval {
	if !policy.WaitsWhole(c, nil, spec) { // whatever the row
		return nil
	}
	var clauses []string
	for _, clause := range spec.ApprovalIf {
		for _, f := range fold(c, clause) {
			if f.team != "" {
				clauses = append(clauses, "in "+f.team+", "+f.sql)
			} else if f.sql != always && f.sql != "NULL" && spec.Kind == manifest.KindCRUD {
				clauses = append(clauses, f.sql)
			}
		}
	}
	return &Approval{If: strings.Join(slices.Compact(clauses), "; "), ApproverProgram: spec.ApproverProgram}
}

// Words says it for a person. a may be nil.
func (a *Approval) Words() string {
	if a == nil {
		return "no approval of its own"
	}
	var approvers []string
	if a.ApproverProgram != "" {
		approvers = append(approvers, a.ApproverProgram)
	}
	if a.If == "" {
		return "waits for " + gateway.Who(approvers)
	}
	return "waits for " + gateway.Who(approvers) + ", unless this is false: " + a.If
}

// covers reports whether every call that waits under other is sure to under a, for at least as particular a person.
func (a *Approval) covers(other *Approval) bool {
	return other == nil || a != nil && (a.If == "" || a.If == other.If) && (other.ApproverProgram == "" || a.ApproverProgram == other.ApproverProgram)
}
