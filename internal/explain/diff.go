package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
)

// Diff is how access differs between two reports.
type Diff struct {
	Changes []Change `json:"changes"`
	Notes   []string `json:"notes,omitempty"`
}

// Change is one thing that one user gained or lost.
type Change struct {
	User      string    `json:"user"`
	Direction Direction `json:"direction"`
	Subject   Subject   `json:"subject"`
	Name      string    `json:"name"` // a tool, "TOOL on TABLE" for SQL, a table, table.field or table.KEY
	Team      string    `json:"team,omitempty"`
	Was       string    `json:"was"`
	Now       string    `json:"now"`
}

// Direction says which way access moved. What moved both ways is two changes.
type Direction string

// Subject is what a Change is about.
type Subject string

// The directions and subjects.
const (
	Gained Direction = "gained"
	Lost   Direction = "lost"

	OfTool  Subject = "tool"
	OfRows  Subject = "rows"
	OfField Subject = "field"
	OfRule  Subject = "rule"
)

// Compare returns the changes from old to now, for the users that both speak of. A report of every user
// speaks of those whom it lacks, too: they have nothing.
func Compare(old, now *Report) *Diff {
	d := &Diff{Changes: []Change{}, Notes: union(old.Notes, now.Notes, func(note string) string { return note })}
	for _, login := range slices.Sorted(slices.Values(union(old.Users, now.Users, userLogin))) {
		before, inOld := find(old.Users, userLogin, login)
		after, inNow := find(now.Users, userLogin, login)
		if (inOld || old.EveryUser) && (inNow || now.EveryUser) {
			d.user(login, before, after)
		}
	}
	return d
}

func userLogin(u User) string  { return u.Login }
func toolName(t Tool) string   { return t.Name }
func teamSlug(t Team) string   { return t.Slug }
func tableSlug(t Table) string { return t.Slug }
func fieldName(f Field) string { return strings.ToLower(f.Name) }

// union returns the keys of both lists, once each.
func union[T any](a, b []T, key func(T) string) []string {
	var keys []string
	seen := map[string]bool{}
	for _, item := range slices.Concat(a, b) {
		if k := key(item); !seen[k] {
			seen[k], keys = true, append(keys, k)
		}
	}
	return keys
}

func find[T any](list []T, key func(T) string, wanted string) (item T, found bool) {
	if at := slices.IndexFunc(list, func(each T) bool { return key(each) == wanted }); at >= 0 {
		return list[at], true
	}
	return item, false
}

func (u User) table(slug string) Table {
	table, _ := find(u.Tables, tableSlug, slug)
	return table
}

func (d *Diff) add(c Change, gained, lost bool) {
	c.Direction = Gained
	if gained {
		d.Changes = append(d.Changes, c)
	}
	c.Direction = Lost
	if lost {
		d.Changes = append(d.Changes, c)
	}
}

func (d *Diff) user(login string, old, now User) {
	for _, name := range union(now.Tools, old.Tools, toolName) {
		before, _ := find(old.Tools, toolName, name)
		after, _ := find(now.Tools, toolName, name)
		d.tool(Change{User: login, Subject: OfTool, Name: name}, before, after)
	}
	for _, slug := range union(now.Tables, old.Tables, tableSlug) {
		before, after := old.table(slug), now.table(slug)
		d.add(Change{User: login, Subject: OfRows, Name: slug, Was: before.Rows.words(), Now: after.Rows.words()},
			!after.Rows.within(before.Rows), !before.Rows.within(after.Rows))
		for _, name := range union(after.Fields, before.Fields, fieldName) {
			was, _ := find(before.Fields, fieldName, name)
			is, _ := find(after.Fields, fieldName, name)
			d.add(Change{User: login, Subject: OfField, Name: slug + "." + cmp.Or(is.Name, was.Name), Was: was.words(), Now: is.words()},
				is.exceeds(was), was.exceeds(is))
		}
		if before.Slug != "" && after.Slug != "" { // or else the table itself is the change
			d.rules(login, before, after)
		}
	}
}

func (d *Diff) rules(login string, old, now Table) {
	for _, key := range union(now.Rules, old.Rules, func(r Rule) string { return r.Key }) {
		teams := union(now.teamsOf(key), old.teamsOf(key), func(team string) string { return team })
		if teams == nil {
			teams = []string{""}
		}
		for _, team := range teams {
			was, wasMember := old.ruleIn(key, team)
			is, isMember := now.ruleIn(key, team)
			if wasMember && isMember {
				d.add(Change{User: login, Subject: OfRule, Name: now.Slug + "." + key, Team: team, Was: was.words(), Now: is.words()},
					!is.implies(was), !was.implies(is))
			}
		}
	}
	for _, is := range now.Readable {
		if was, found := find(old.Readable, Readable.name, is.name()); found {
			d.add(Change{User: login, Subject: OfRule, Name: now.Slug + "." + is.name(), Was: was.Rows.words(), Now: is.Rows.words()},
				!is.Rows.within(was.Rows), !was.Rows.within(is.Rows))
		}
	}
}

func (d *Diff) tool(c Change, old, now Tool) {
	c.Was, c.Now = old.summary(), now.summary()
	if !old.Allowed || !now.Allowed {
		d.add(c, now.Allowed, old.Allowed)
		return
	}
	asked := map[bool]string{true: "only with confirm", false: "without confirm"}
	c.Was, c.Now = asked[old.Confirm], asked[now.Confirm]
	d.add(c, old.Confirm && !now.Confirm, now.Confirm && !old.Confirm)

	c.Was, c.Now = old.Approval.Words(), now.Approval.Words()
	d.add(c, !now.Approval.covers(old.Approval), !old.Approval.covers(now.Approval))

	where := map[bool]string{true: "only in a team", false: "without a team"}
	c.Was, c.Now = where[old.NeedsTeam], where[now.NeedsTeam]
	d.add(c, old.NeedsTeam && !now.NeedsTeam, now.NeedsTeam && !old.NeedsTeam)

	if old.Narrowing != now.Narrowing {
		const none = "all of the table's rows in reach"
		d.add(Change{User: c.User, Subject: OfRows, Name: c.Name, Was: cmp.Or(old.Narrowing, none), Now: cmp.Or(now.Narrowing, none)},
			old.Narrowing != "", now.Narrowing != "")
	}
	reads := map[bool]string{true: "read by SQL", false: "not read by SQL"}
	for _, slug := range union(now.SQL.tables(), old.SQL.tables(), func(slug string) string { return slug }) {
		was, is := slices.Contains(old.SQL.tables(), slug), slices.Contains(now.SQL.tables(), slug)
		d.add(Change{User: c.User, Subject: OfTool, Name: c.Name + " on " + slug, Was: reads[was], Now: reads[is]}, is && !was, was && !is)
	}
	if !old.NeedsTeam || !now.NeedsTeam {
		return
	}
	for _, slug := range union(now.Teams, old.Teams, teamSlug) {
		before, _ := find(old.Teams, teamSlug, slug)
		after, _ := find(now.Teams, teamSlug, slug)
		c.Team, c.Was, c.Now = slug, before.summary(), after.summary()
		d.add(c, after.Allowed && !before.Allowed, before.Allowed && !after.Allowed)
	}
}

func (v Verdict) summary() string {
	if v == (Verdict{}) {
		return "absent"
	}
	verdict, rule := v.words()
	return verdict + " (" + rule + ")"
}

func (r *Rows) words() string {
	if r == nil {
		return "no row"
	}
	return r.Words
}

func (f Field) words() string {
	if f.Sight == Masked {
		return "masked (" + f.mask() + ")"
	}
	return string(cmp.Or(f.Sight, Hidden))
}

// exceeds reports whether f shows anything that other does not.
func (f Field) exceeds(other Field) bool {
	switch {
	case other.Sight == Clear || f.Sight != Clear && f.Sight != Masked:
		return false
	case f.Sight == Clear || other.Sight != Masked:
		return true
	}
	return f.Lookup && !other.Lookup || f.Mask != other.Mask && f.Mask != manifest.MaskFull
}
