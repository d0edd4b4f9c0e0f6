package lint

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
)

// checkPrivileges reports the other roles that have access to the journal or the state database.
func (l *linter) checkPrivileges(ctx context.Context) {
	var connections gateway.Connections
	defer connections.Close()
	stateIsDown := false
	for _, name := range slices.Sorted(maps.Keys(l.m.DSNs)) {
		if _, connected := l.databases[name]; connected {
			l.checkExposures(ctx, manifest.JSONPath("connections", name), connections.JournalMigration(l.m, name))
		} else if l.m.DSNs[name] == l.m.Settings.State {
			stateIsDown = true // which is reported already
		}
	}
	if !stateIsDown {
		l.checkExposures(ctx, "settings.state", connections.StateMigration(l.m))
	}
}

func (l *linter) checkExposures(ctx context.Context, path string, mg gateway.Migration) {
	exposures, err := mg.Exposures(ctx)
	if err != nil {
		l.fail(path, "", "%s failed, so the grants on Postern's tables were not checked: %s.", mg.Label, strings.Join(strings.Fields(err.Error()), " "))
	}
	for _, e := range exposures {
		severity := manifest.SeverityWarning
		problem, fix := mg.Describe(e)
		if gateway.IsTableGrant(e) {
			severity = manifest.SeverityError
		}
		l.add(severity, path, fix, "%s", problem)
	}
}
