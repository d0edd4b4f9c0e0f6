package identity

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// Check returns what does not work, and what works but may not be meant. If live is set it also runs each
// query, with NULL for its parameters.
func (d *Directory) Check(ctx context.Context, live bool) (faults, warnings []*Error) {
	for _, err := range d.faults {
		faults = append(faults, asError("database", err))
	}
	for _, q := range d.queries() {
		if q.statement == nil {
			continue
		}
		if len(q.statement.Names()) == 0 && q != &d.plans && q != &d.users {
			warnings = append(warnings, asError(q.key, q.fail("the query uses neither :id nor :login, so every user gets all that it returns")))
		}
		if !live {
			continue
		}
		var t *table
		err := d.snapshot(ctx, func(ctx context.Context, c *db.Conn) (err error) {
			t, err = q.run(answersOf(ctx, c), arguments{"id": {}, "login": {}})
			if err == nil && q == &d.teams {
				err = d.checkTeamColumns(t)
			}
			if at := slices.IndexFunc(d.attributes, func(name string) bool { return err == nil && q == &d.user && !t.has(name) }); at >= 0 {
				err = q.fail("a rule uses caller.%s, but the query returns no such column, so it is NULL for everyone", d.attributes[at])
			}
			return err
		})
		if err != nil {
			faults = append(faults, asError(q.key, err))
		} else if err := q.checkUnread(t); err != nil {
			warnings = append(warnings, asError(q.key, err))
		}
	}
	return faults, warnings
}

// checkTeamColumns asks for the optional columns that the rest of the manifest depends on.
func (d *Directory) checkTeamColumns(t *table) error {
	switch {
	case !t.has("plan") && (d.m.Plans != nil || d.plans.text != ""):
		return d.teams.fail(`there are plans, but the query returns no column "plan", so no team has access`)
	case !t.has("role") && slices.ContainsFunc(d.m.Tools, func(tool *manifest.Tool) bool { return len(tool.Roles) > 0 }):
		return d.teams.fail(`some tools have "roles", but the query returns no column "role", so nobody may use them`)
	}
	return nil
}

func (q *query) checkUnread(t *table) error {
	for i, column := range t.columns {
		if len(q.required) == 0 && i > 0 {
			return q.fail("only the query's first column is read, and not %s", names.Quote(column))
		} else if len(q.required) > 0 && !q.reads(column) {
			return q.fail("the column %s is not read, so it restricts nothing", names.Quote(column))
		}
	}
	return nil
}
