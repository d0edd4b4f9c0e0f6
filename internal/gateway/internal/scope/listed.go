package scope

import (
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// Listable returns the entities that the call's sql tool reads for the caller, in the manifest's order.
func (a *Access) Listable() []*manifest.Entity {
	return policy.Listable(a.Manifest, a.Caller, a.Tool.Database)
}

// OpenListed is Open for one of the Listable. It refuses rows that none of the caller's list tools would show in the
// call's team.
func (a *Access) OpenListed(e *manifest.Entity) (*View, error) {
	if len(policy.Listers(a.Manifest, a.Caller, e)) == 0 || e.Connection != a.Tool.Database {
		return nil, refusal.Denied.Errorf("You have no tool that lists this table.")
	}
	v, err := a.OpenUnaudited(e)
	if err != nil {
		return nil, err
	}
	if err := v.CheckListed(); err != nil {
		return nil, err
	}
	v.AuditBypass()
	return v, nil
}

// CheckListed refuses rows that none of the caller's list tools would show in the call's team.
func (v *View) CheckListed() error {
	return v.checkTeam(policy.Listers(v.Access.Manifest, v.Access.Caller, v.Entity))
}

// AuditSQL queues the record of a query: the tables as the manifest names them, and a text that has no literal.
func (a *Access) AuditSQL(tables []string, text string) {
	a.Audit(state.Event{Kind: state.SQLQuery, Tables: tables, Detail: text})
}
