package policy

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/manifest"
)

// Reason names the rule that refused a tool.
type Reason string

// The reasons, in the order in which they are tried.
const (
	Unauthenticated Reason = "unauthenticated"
	Floor           Reason = "floor"
	ReadOnly        Reason = "read-only" // the credential may write nothing
	Matrix          Reason = "matrix"
	Allowlist       Reason = "allowlist" // a custom tool whose handler is not listed
	Admin           Reason = "admin"
	Closed          Reason = "closed" // the tool's spec lacks something
	NoScope         Reason = "scope"  // the caller can reach none of the table's rows, or not the one that they named
)

// Denial says why a caller may not use a tool.
type Denial struct {
	Reason Reason
	Detail string
}

// DenyWrite returns the denial of a tool that writes to a caller who is ReadOnly.
func DenyWrite() *Denial { return &Denial{ReadOnly, "the token is read-only"} }

// Permit returns nil if the caller may use the tool.
func Permit(m *manifest.Manifest, c *Caller, tool *manifest.Tool) *Denial {
	switch {
	case c.Login == "":
		return &Denial{Unauthenticated, "there is no caller"}
	case tool.Program == "":
		return &Denial{Floor, "the tool has no program"}
	case !c.Holds(tool.Program):
		return &Denial{Floor, fmt.Sprintf("the caller lacks the program %q", tool.Program)}
	case c.ReadOnly && tool.Writes():
		return DenyWrite()
	}
	for _, group := range c.Groups {
		if m.Permissions[group][tool.ID] == manifest.Deny {
			return &Denial{Matrix, fmt.Sprintf("the group %q denies it", group)}
		}
	}
	if tool.Kind == manifest.KindCustom && !slices.Contains(m.Settings.CustomToolsAllowed, tool.Handler) {
		return &Denial{Allowlist, fmt.Sprintf("custom_tools_allowed does not list the handler %q", tool.Handler)}
	}
	if rule := adminRule(m, tool); rule != "" && !c.IsAdmin(m) {
		return &Denial{Admin, fmt.Sprintf("%s, and the caller lacks the program %q", rule, m.Settings.AdminProgram)}
	}
	if tool.Closed != "" {
		return &Denial{Closed, tool.Closed}
	}
	if tool.Kind != manifest.KindCustom && tool.Entity != nil {
		if rule := RuleOf(m, c, tool.Entity, nil); rule.Closed != "" {
			return &Denial{NoScope, rule.Closed}
		}
	}
	switch {
	case tool.Verb.ByCondition() && len(Listers(m, c, tool.Entity)) == 0:
		return &Denial{Floor, "its conditions are a list's, and the caller has no tool that lists the table"}
	case tool.Kind == manifest.KindBatch && !slices.ContainsFunc(m.Tools, func(t *manifest.Tool) bool { return IsStep(tool, t) && Permit(m, c, t) == nil }):
		return &Denial{Floor, "the caller has no tool that could be a step"}
	}
	return nil
}

// IsStep reports whether a batch tool takes another as a step, from a caller who has both.
func IsStep(batch, tool *manifest.Tool) bool {
	return tool.Verb.Writes() && tool.Database == batch.Database
}

// adminRule returns what keeps a tool for admins, or "".
func adminRule(m *manifest.Manifest, tool *manifest.Tool) string {
	switch {
	case tool.Confirm:
		return `the tool has "confirm": true`
	case tool.Kind == manifest.KindCustom && !tool.Reviewed:
		return `the custom tool is not "reviewed"`
	case m.Settings.WriteRequiresAdmin && tool.Writes():
		return "write_requires_admin is on"
	}
	return ""
}

// NeedsConfirm reports whether a call to the tool must carry confirm: true. A batch must too if one of its steps does.
func NeedsConfirm(m *manifest.Manifest, tool *manifest.Tool) bool {
	return tool.Verb.Deletes() || tool.Verb.ByCondition() || tool.Writes() && (m.Settings.WriteRequiresApproval || tool.Confirm || tool.Kind == manifest.KindCustom)
}

// Readers returns the caller's tools that show any row of an entity whole.
func Readers(m *manifest.Manifest, c *Caller, e *manifest.Entity) []*manifest.Tool {
	return slices.DeleteFunc(slices.Clone(e.Tools), func(t *manifest.Tool) bool {
		return t.Verb != manifest.VerbList && t.Verb != manifest.VerbRead || Permit(m, c, t) != nil
	})
}

// Listers returns the caller's list tools of an entity. SQL reads only what one of them does.
func Listers(m *manifest.Manifest, c *Caller, e *manifest.Entity) []*manifest.Tool {
	return slices.DeleteFunc(Readers(m, c, e), func(t *manifest.Tool) bool { return t.Verb != manifest.VerbList })
}

// Listable returns the entities that a sql tool on a connection reads for the caller.
func Listable(m *manifest.Manifest, c *Caller, connection string) []*manifest.Entity {
	return slices.DeleteFunc(slices.Clone(m.Entities), func(e *manifest.Entity) bool {
		return e.Connection != connection || len(Listers(m, c, e)) == 0
	})
}
