package lint

import (
	"context"
	"strings"

	"github.com/postern/postern/internal/gateway"
)

// checkIdentity tries each of the identity's queries on the live database.
func (l *linter) checkIdentity(ctx context.Context) {
	var connections gateway.Connections
	defer connections.Close()
	directory := connections.Directory(l.m)
	if directory == nil {
		return
	}
	_, connected := l.databases[directory.Connection]
	faults, warnings := directory.Check(ctx, connected)
	for _, fault := range faults {
		l.fail("identity."+fault.Key, "", "%s", sentence(fault.Err))
	}
	for _, warning := range warnings {
		l.warn("identity."+warning.Key, "", "%s", sentence(warning.Err))
	}
	sql := l.m.Identity
	if sql.Groups == "" && sql.Programs == "" {
		l.warn("identity", `Add a "groups" or a "programs" query.`, "No user holds any program.")
	}
	if sql.Groups == "" && len(l.m.Permissions) > 0 {
		l.fail("permissions", `Add a "groups" query to "identity".`, "No user is in any group, so these rules deny nothing.")
	}
	if sql.Teams == "" && (l.m.HasTeams() || sql.Plans != "") {
		l.warn("identity", `Add a "teams" query.`, "No user is in any team.")
	}
	if sql.Teams != "" && len(l.m.Teams) > 0 {
		l.warn("teams", "Remove them.", "These are not used, since identity.teams reads the teams from the database.")
	}
	if sql.Plans != "" && l.m.Plans != nil {
		l.warn("plans", "Remove them.", "These are not used, since identity.plans reads the plans from the database.")
	}
}

// sentence puts an error on one line, with a capital and a full stop.
func sentence(err error) string {
	text := strings.Join(strings.Fields(err.Error()), " ") + "."
	return strings.ToUpper(text[:1]) + text[1:]
}
