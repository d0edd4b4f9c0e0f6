package scaffold

import (
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

const now = "now()"

// stamps are the columns, without separators, in which a framework keeps times of its own.
type stamps struct {
	created, updated string
	// dated are set for a new row too, but may be given instead.
	dated string
}

var (
	commonStamps = stamps{created: "createdat", updated: "updatedat"}
	stampsOf     = map[Framework]stamps{
		Rails: {created: "createdat createdon", updated: "updatedat updatedon"},
		Django: {
			created: "created createdat createdon datecreated createddate creationdate",
			updated: "updated updatedat updatedon dateupdated lastupdated modified modifiedat modifiedon datemodified lastmodified",
			dated:   "datejoined",
		},
		Laravel:   commonStamps,
		Prisma:    commonStamps,
		Drizzle:   commonStamps,
		WordPress: {created: "userregistered", updated: "postmodified postmodifiedgmt", dated: "postdate postdategmt commentdate commentdategmt"},
	}
)

// wordPressBlanks are NOT NULL with no default, and WordPress leaves them empty.
const wordPressBlanks = "postexcerpt toping pinged postcontentfiltered"

func isAmong(list string, c *catalog.Column) bool {
	return slices.Contains(strings.Fields(list), squash(c.Name))
}

func formula(sql string) *manifest.Formula { return &manifest.Formula{SQL: sql} }

// chooseValue has Postern fill in what the application's code would, since none of that runs.
func (r *Resource) chooseValue(f *manifest.Field, c *catalog.Column, refers bool) {
	if c.Generated || c.Auto || refers || r.isScopeColumn(c.Name) || r.Table.Unwritable != "" {
		return
	}
	// Drizzle's own type for a time, on SQLite, is an integer.
	if f.Type.Kind.IsCalendar() || c.Type.Kind == value.Integer && r.Framework == Drizzle {
		r.chooseStamp(f, c)
		return
	}
	switch name := squash(c.Name); {
	case r.Framework == Rails && name == "lockversion" && c.Type.Kind == value.Integer:
		f.OnCreate, f.OnUpdate = formula("0"), formula("coalesce("+sqlName(c)+", 0) + 1")
	case c.IsSupplied():
	case r.Framework == WordPress && isAmong(wordPressBlanks, c):
		f.Default = formula("''")
	case name == "id" && isSoleKey(r.Table, c), name == "uuid" && (c.NotNull && c.Unique || isSoleKey(r.Table, c)):
		if sql := r.newID(f, c); sql != "" {
			f.Default = formula(sql)
		}
	}
}

func (r *Resource) chooseStamp(f *manifest.Field, c *catalog.Column) {
	s := stampsOf[r.Framework]
	// Drizzle leaves a default to the database. The others send their own time, which is UTC whatever the session's zone.
	sendsFirst := !c.HasDefault || r.Framework != Drizzle || defaultsToNow(c) && f.StoredAs != ""
	switch {
	case f.PK:
	case f.StoredAs != "" && defaultsToNow(c) && !isAmong(s.created+" "+s.updated, c): // which SQLite would spell its own way
		f.Default = formula(now)
	case r.Framework == "":
		if c.NotNull && !c.HasDefault && isAmong(commonStamps.created+" "+commonStamps.updated, c) {
			f.Default = formula(now)
		}
	case r.Framework == Django && !c.NotNull: // auto_now is hardly ever optional
	case isAmong(s.created, c) && sendsFirst:
		f.OnCreate = formula(now)
	case isAmong(s.updated, c):
		f.OnUpdate = formula(now)
		if sendsFirst {
			f.OnCreate = formula(now)
		}
	case isAmong(s.dated, c), r.Framework == Prisma && defaultsToNow(c):
		f.Default = formula(now)
	}
}

func defaultsToNow(c *catalog.Column) bool { return strings.EqualFold(c.Default, "CURRENT_TIMESTAMP") }

// idShapes tell what made an id by its text.
var idShapes = []struct {
	sql   string
	match func(value.Value) bool
}{
	{"uuid_v7()", matches(`^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$`)},
	{"uuid_v4()", matches(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)},
	{"cuid()", matches(`^c[0-9a-z]{24}$`)},
	{"ulid()", matches(`^0[0-9A-HJKMNP-TV-Z]{25}$`)},
	{"lower(ulid())", matches(`^0[0-9a-hjkmnp-tv-z]{25}$`)},
}

// newID returns SQL for an id like those that a column has, or else such as the framework would make, or "".
func (r *Resource) newID(f *manifest.Field, c *catalog.Column) string {
	for _, shape := range idShapes {
		if len(c.Sample) > 0 && all(c.Sample, shape.match) {
			return shape.sql
		}
	}
	length, isKey := c.Type.Length, squash(c.Name) == "id"
	uuid := "uuid_v4()"
	if r.Framework == Laravel && isKey {
		uuid = "uuid_v7()"
	}
	switch {
	case f.Type.Kind == value.UUID:
		return uuid
	case f.Type.Kind != value.Text, r.Framework == "", r.Framework == WordPress, r.Framework == Django: // there, people choose such keys
		return ""
	case length == 36:
		return uuid
	case length == 26:
		return "lower(ulid())"
	case r.Framework == Prisma && isKey && (length == 0 || length >= 25):
		return "cuid()"
	case length == 0 || length > 36:
		return uuid
	case r.Framework == Drizzle && length >= 21:
		return "random_token(" + strconv.Itoa(length) + ")"
	}
	return ""
}

// noteValues lists what chooseValue chose.
func (r *Resource) noteValues() {
	var set, defaulted []string
	for _, f := range r.Fields {
		if f.IsServerSet() {
			set = append(set, f.Name)
		} else if f.Default != nil {
			defaulted = append(defaulted, f.Name+" = "+f.Default.SQL)
		}
	}
	r.noteEach("set by Postern, as "+string(r.Framework)+" would", set)
	r.noteEach("filled in unless given", defaulted)
}
