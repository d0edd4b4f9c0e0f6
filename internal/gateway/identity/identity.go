// Package identity reads callers from the application's own tables, by the SQL in the manifest.
// It trusts no earlier answer, so a change in those tables holds from the next request.
package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// Directory looks callers up under one manifest. It is safe for concurrent use.
type Directory struct {
	// Connection names the database that it asks.
	Connection string

	m     *manifest.Manifest
	pools *db.Pools
	// attributes are the further columns of the user that rules read.
	attributes []string
	faults     []error // found without a database; any one fails every lookup

	user, groups, programs, units, teams, plans, users query

	asked lastAsked
}

// New returns the manifest's directory, or nil if it has no identity. It connects to nothing.
func New(m *manifest.Manifest, pools *db.Pools) *Directory {
	sql, both := m.Identity, []string{"id", "login"}
	if sql.User == "" {
		return nil
	}
	d := &Directory{
		Connection: cmp.Or(sql.Database, m.Database), m: m, pools: pools,
		user:     query{key: "user", text: sql.User, params: []string{"login"}, most: 1, required: []string{"id"}, optional: []string{"login"}},
		groups:   query{key: "groups", text: sql.Groups, params: both, most: maxRows},
		programs: query{key: "programs", text: sql.Programs, params: both, most: maxRows},
		units:    query{key: "units", text: sql.Units, params: both, most: maxRows},
		teams:    query{key: "teams", text: sql.Teams, params: both, most: maxRows, required: []string{"slug", "id"}, optional: []string{"name", "role", "plan"}},
		plans:    query{key: "plans", text: sql.Plans, params: both, most: maxRows, required: []string{"plan", "feature"}, optional: []string{"upgrade_url"}},
		users:    query{key: "users", text: sql.Users, most: maxLogins},
	}
	d.attributes = m.Attributes()
	d.user.optional = append(d.user.optional, d.attributes...)
	address := m.DSNs[d.Connection]
	if address == "" {
		d.faults = []error{&Error{Key: "database", Err: fmt.Errorf("the connection %s is not defined", names.Quote(d.Connection))}}
		return d
	}
	for _, q := range d.queries() {
		if err := q.parse(dsn.EngineOf(address)); err != nil {
			d.faults = append(d.faults, err)
		}
	}
	return d
}

func (d *Directory) queries() []*query {
	return []*query{&d.user, &d.groups, &d.programs, &d.units, &d.teams, &d.plans, &d.users}
}

// snapshot runs work in one read-only transaction, within the manifest's time limit.
func (d *Directory) snapshot(ctx context.Context, work func(context.Context, *db.Conn) error) error {
	pool, err := d.pools.Get(d.m.DSNs[d.Connection])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(d.m.Settings.QueryTimeoutSeconds)*time.Second)
	defer cancel()
	pool, began := pool.Pipelined(), false
	attempt := func(c *db.Conn) error {
		began = true
		return work(ctx, c)
	}
	// A pooled connection may have died or gone stale, and a second attempt has another.
	err = pool.ReadOnly(ctx, attempt)
	if db.Is(err, db.SchemaChanged) || began && db.Is(err, db.Unavailable) {
		err = pool.ReadOnly(ctx, attempt)
	}
	return err
}

// Caller returns the user of that login as the database has them now, or nobody.
func (d *Directory) Caller(ctx context.Context, login string) (*policy.Caller, error) {
	if len(d.faults) > 0 {
		return nil, errors.Join(d.faults...)
	}
	caller := &policy.Caller{}
	if login == "" || !utf8.ValidString(login) || strings.Contains(login, "\x00") {
		return caller, nil // engines differ on whether such a text is an error, or is cut short
	}
	var ahead answers
	lookUp := func(ctx context.Context, c *db.Conn) (err error) {
		ahead, err = d.askAhead(c, login)
		if ahead == nil && err == nil {
			caller, err = d.read(d.noting(answersOf(ctx, c), login), login)
		}
		return err
	}
	err := d.snapshot(ctx, lookUp)
	for err == nil && ahead != nil {
		caller, err = d.read(ahead, login)
		ahead = nil
		if errors.Is(err, errNotAsked) {
			d.asked.forget(login)
			err = d.snapshot(ctx, lookUp)
		}
	}
	if err != nil {
		return nil, err
	}
	return caller, nil
}

func (d *Directory) read(from answers, login string) (*policy.Caller, error) {
	found, err := d.user.run(from, arguments{"login": value.String(login)})
	if err != nil || len(found.rows) == 0 {
		return &policy.Caller{}, err
	}
	if found.has("login") {
		login = found.cell(found.rows[0], "login").String()
		if login == "" {
			return nil, d.user.fail("the query returned an empty login")
		}
	}
	args := arguments{"id": found.cell(found.rows[0], "id"), "login": value.String(login)}
	var groups, programs, units *table
	groups, err = d.groups.run(from, args)
	if err != nil {
		return nil, err
	}
	programs, err = d.programs.run(from, args)
	if err != nil {
		return nil, err
	}
	units, err = d.units.run(from, args)
	if err != nil {
		return nil, err
	}
	caller := &policy.Caller{
		Login: login, ID: formatID(args["id"]), Groups: groups.list(value.Value.String), Units: units.list(formatID),
		// "*" lifts scope and masks, and may mean far less to the application, so only the manifest grants it.
		Programs: slices.DeleteFunc(programs.list(value.Value.String), func(p string) bool { return p == policy.Everything }),
	}
	for _, name := range d.attributes {
		if cell := found.cell(found.rows[0], name); !cell.IsNull() {
			caller.SetAttribute(name, formatID(cell))
		}
	}
	slices.Sort(caller.Groups)
	for _, group := range caller.Groups {
		caller.Programs = append(caller.Programs, d.m.Groups[group].Programs...)
	}
	slices.Sort(caller.Programs)
	caller.Programs = slices.Compact(caller.Programs)
	caller.Teams, err = d.readTeams(from, args)
	return caller, err
}

// readTeams returns the user's teams, by slug.
func (d *Directory) readTeams(from answers, args arguments) ([]policy.Team, error) {
	t, err := d.teams.run(from, args)
	if err != nil || len(t.rows) == 0 {
		return nil, err
	}
	bySlug, slugOf := map[string]policy.Team{}, map[string]string{}
	for _, row := range t.rows {
		team := policy.Team{
			Slug: t.cell(row, "slug").String(), ID: formatID(t.cell(row, "id")), Name: t.cell(row, "name").String(),
			Role: t.cell(row, "role").String(), PlanName: t.cell(row, "plan").String(),
		}
		switch other, repeated := bySlug[team.Slug]; {
		case team.Slug == "" || team.ID == "":
			return nil, d.teams.fail("the query returned a team with no slug or no id")
		case repeated && other != team:
			return nil, d.teams.fail("the query returned rows that differ for the team %s", names.Quote(team.Slug))
		case !repeated && slugOf[team.ID] != "":
			return nil, d.teams.fail("the query returned one id for the teams %s and %s", names.Quote(slugOf[team.ID]), names.Quote(team.Slug))
		}
		bySlug[team.Slug], slugOf[team.ID] = team, team.Slug
	}
	plans, err := d.readPlans(from, args)
	if err != nil {
		return nil, err
	}
	teams := slices.SortedFunc(maps.Values(bySlug), func(a, b policy.Team) int { return strings.Compare(a.Slug, b.Slug) })
	for i := range teams {
		if plans == nil {
			teams[i].Plan = policy.PlanOf(d.m, teams[i].PlanName)
			continue
		}
		plan := plans[teams[i].PlanName]
		teams[i].Plan = &plan
	}
	return teams, nil
}

// readPlans returns nil where the plans are the manifest's.
func (d *Directory) readPlans(from answers, args arguments) (map[string]manifest.Plan, error) {
	t, err := d.plans.run(from, args)
	if err != nil || d.plans.statement == nil {
		return nil, err
	}
	plans := map[string]manifest.Plan{}
	for _, row := range t.rows {
		name := t.cell(row, "plan").String()
		plan := plans[name]
		if feature := t.cell(row, "feature").String(); feature != "" {
			plan.Features = append(plan.Features, feature)
		}
		plan.UpgradeURL = cmp.Or(plan.UpgradeURL, t.cell(row, "upgrade_url").String())
		plans[name] = plan
	}
	delete(plans, "") // or it would be the plan of every team that has none
	for name, plan := range plans {
		slices.Sort(plan.Features)
		plan.Features = slices.Compact(plan.Features)
		plans[name] = plan
	}
	return plans, nil
}

// Logins returns what the users query lists, sorted, or nothing if there is no such query.
func (d *Directory) Logins(ctx context.Context) (logins []string, err error) {
	if len(d.faults) > 0 || d.users.statement == nil {
		return nil, errors.Join(d.faults...)
	}
	err = d.snapshot(ctx, func(ctx context.Context, c *db.Conn) error {
		t, err := d.users.run(answersOf(ctx, c), nil)
		if err == nil {
			logins = t.list(value.Value.String)
		}
		return err
	})
	slices.Sort(logins)
	return logins, err
}
