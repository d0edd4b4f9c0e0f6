package policy

import (
	"reflect"
	"strings"
	"testing"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
)

type (
	tool  = manifest.Tool
	scope = manifest.Scope
	ids   = []manifest.Scalar
)

func shop() *manifest.Manifest {
	return &manifest.Manifest{
		Settings: manifest.Settings{
			AdminProgram: "admin", PIIProgram: "pii",
			RowScopeEnabled: true, RowScopeUnitProgram: "unit", RowScopeBypassProgram: "bypass",
		},
		Groups: map[string]manifest.Group{
			"sales": {Programs: []string{"orders"}}, "leads": {Programs: []string{"unit"}},
			"audit": {Programs: []string{"bypass", "pii"}}, "admins": {Programs: []string{"admin"}},
			"owners": {Programs: []string{Everything}},
		},
		Users: map[string]manifest.User{
			"clerk":   {ID: "1", Groups: ids{"sales"}, Units: ids{"north", "east"}},
			"lead":    {ID: "2", Groups: ids{"sales", "leads"}, Units: ids{"south", "west"}},
			"auditor": {ID: "3", Groups: ids{"sales", "leads", "audit"}},
			"admin":   {ID: "4", Groups: ids{"sales", "admins"}},
			"owner":   {ID: "5", Groups: ids{"owners"}},
			"temp":    {Groups: ids{"sales", "leads", "temps"}},
			"guest":   {Groups: ids{"temps"}},
		},
		Permissions: map[string]map[string]manifest.Decision{
			"sales": {"barred": manifest.Allow},
			"temps": {"barred": manifest.Deny, "granted": manifest.Allow},
		},
	}
}

func caller(m *manifest.Manifest, login string) *Caller {
	if login == "local" {
		return Local(m)
	}
	return Static(m, login)
}

func table(s *scope) *manifest.Entity { return &manifest.Entity{Table: "orders", Scope: s} }

func TestPermit(t *testing.T) {
	m := shop()
	deny := func(login string, spec tool, want Reason) {
		t.Helper()
		if got := Permit(m, caller(m, login), &spec); got == nil || got.Reason != want || got.Detail == "" {
			t.Errorf("%s: got %+v, want %s", login, got, want)
		}
	}
	allow := func(login string, spec tool) {
		t.Helper()
		if got := Permit(m, caller(m, login), &spec); got != nil {
			t.Errorf("%s: refused: %+v", login, got)
		}
	}
	owned := table(&scope{OwnerColumn: "rep"})
	list := tool{Program: "orders", Verb: manifest.VerbList, Entity: owned}
	allow("clerk", list)
	allow("owner", list)
	allow("local", list)
	deny("guest", list, Floor)
	deny("", list, Unauthenticated)
	deny("Clerk", list, Unauthenticated)

	// A tool that breaks every rule is refused for the first that applies to its caller.
	worst := tool{ID: "barred", Program: "orders", Confirm: true, Closed: "no key", Entity: table(nil)}
	deny("stranger", worst, Unauthenticated)
	deny("guest", worst, Floor)
	deny("temp", worst, Matrix) // although an earlier group allows it
	deny("clerk", worst, Admin)
	deny("admin", worst, Closed)
	worst.Closed = ""
	deny("admin", worst, NoScope)
	deny("local", worst, NoScope)
	worst.Entity = owned
	allow("admin", worst)

	deny("guest", tool{ID: "granted", Program: "orders", Entity: owned}, Floor)
	deny("owner", tool{Entity: owned}, Floor)
	deny("local", tool{Entity: owned}, Floor)
	custom := tool{Program: "orders", Kind: manifest.KindCustom, Handler: "h"}
	deny("local", custom, Allowlist)
	m.Settings.CustomToolsAllowed = []string{"H", "*"}
	deny("admin", custom, Allowlist)
	m.Settings.CustomToolsAllowed = []string{"h"}
	allow("admin", custom)
	deny("clerk", custom, Admin)
	custom.Reviewed = true
	allow("clerk", custom)

	create := tool{Program: "orders", Verb: manifest.VerbCreate, Entity: owned}
	allow("clerk", create)
	m.Settings.WriteRequiresAdmin = true
	deny("clerk", create, Admin)
	deny("clerk", custom, Admin)
	custom.ReadOnly = true
	allow("clerk", custom)
	allow("clerk", list)
	allow("admin", create)
}

func TestNeedsConfirm(t *testing.T) {
	for _, c := range []struct {
		verb                    manifest.Verb
		confirm, approval, want bool
	}{
		{manifest.VerbDelete, false, false, true},
		{manifest.VerbUpdate, false, false, false},
		{manifest.VerbUpdate, true, false, true},
		{manifest.VerbImport, false, true, true},
		{manifest.VerbList, true, true, false},
	} {
		m := shop()
		m.Settings.WriteRequiresApproval = c.approval
		if got := NeedsConfirm(m, &tool{Verb: c.verb, Confirm: c.confirm}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestLevelOf(t *testing.T) {
	m := shop()
	for login, want := range map[string]Level{
		"stranger": LevelOwn, "clerk": LevelOwn, "admin": LevelOwn, "lead": LevelUnit,
		"auditor": LevelAll, "owner": LevelAll, "local": LevelAll,
	} {
		if got := LevelOf(m, caller(m, login)); got != want {
			t.Errorf("%s: got %s, want %s", login, got, want)
		}
	}
}

var (
	byOwner = &scope{OwnerColumn: "rep"}
	byUnit  = &scope{UnitColumn: "region"}
	byBoth  = &scope{OwnerColumn: "rep", UnitColumn: "region"}
)

func rep(ids ...string) expr.Member {
	return expr.Member{Column: "rep", Of: expr.CallerID, Values: ids}
}

func region(ids ...string) expr.Member {
	return expr.Member{Column: "region", Of: expr.CallerUnits, Values: ids}
}

func TestRuleOf(t *testing.T) {
	m := shop()
	ruleOf := func(login string, s *scope) Rule { return RuleOf(m, caller(m, login), table(s), []string{"7"}) }
	deny := func(login string, s *scope, cause string) {
		t.Helper()
		if got := ruleOf(login, s); !strings.Contains(got.Closed, cause) || got.Where != expr.Bool(false) || got.Bypass || got.Stamps != nil {
			t.Errorf("%s: got %+v, want it closed for %q", login, got, cause)
		}
	}
	const bypass, plain, every = true, false, expr.Bool(true)
	allow := func(login string, s *scope, bypassed bool, where expr.Expr) {
		t.Helper()
		if got := ruleOf(login, s); got.Closed != "" || got.Bypass != bypassed || !reflect.DeepEqual(got.Where, where) {
			t.Errorf("%s: got %+v, want %+v with bypass %v", login, got, where, bypassed)
		}
	}

	allow("clerk", byOwner, plain, rep("1"))
	allow("clerk", byBoth, plain, rep("1"))
	deny("clerk", byUnit, "only a unit column")
	allow("clerk", &scope{UnitColumn: "region", AllowCoarsen: true}, plain, region("north", "east"))
	allow("clerk", &scope{OwnerColumn: "rep", UnitColumn: "region", AllowCoarsen: true}, plain, rep("1"))
	allow("lead", byOwner, plain, rep("2"))
	allow("lead", byUnit, plain, region("south", "west"))
	allow("lead", byBoth, plain, expr.Or{region("south", "west"), rep("2")})
	allow("auditor", byBoth, bypass, every)
	allow("local", byUnit, bypass, every)

	// No level lifts the team, or a parent's rule.
	team, parent := expr.Member{Column: "org", Of: expr.CallerTeams, Values: []string{"7"}}, expr.Readable{Via: "order_id"}
	allow("clerk", &scope{OwnerColumn: "rep", TeamColumn: "org"}, plain, expr.And{rep("1"), team})
	allow("auditor", &scope{OwnerColumn: "rep", TeamColumn: "org"}, bypass, team)
	allow("clerk", &scope{Via: "order_id", TeamColumn: "org"}, plain, expr.And{team, parent})
	allow("local", &scope{Via: "order_id"}, plain, parent)

	// A caller with no id or unit keeps a filter, which no row passes.
	allow("guest", byOwner, plain, rep())
	allow("temp", byBoth, plain, expr.Or{region(), rep()})

	allow("clerk", &scope{Exempt: true}, plain, every)
	allow("auditor", &scope{Exempt: true}, plain, every)
	deny("stranger", &scope{Exempt: true}, "no caller")
	deny("auditor", nil, "no scope entry")
	deny("local", &scope{}, "no scope entry")

	m.Settings.RowScopeEnabled = false
	allow("clerk", nil, plain, every)
	allow("clerk", byBoth, plain, every)
	allow("clerk", &scope{OwnerColumn: "rep", TeamColumn: "org"}, plain, team)
	deny("stranger", byBoth, "no caller")
}

func TestStamps(t *testing.T) {
	m := shop()
	for _, c := range []struct {
		login string
		scope *scope
		want  []expr.Member
	}{
		{"clerk", byOwner, []expr.Member{rep("1")}},
		{"clerk", byBoth, []expr.Member{rep("1"), region("north", "east")}},
		{"lead", byUnit, []expr.Member{region("south", "west")}},
		{"auditor", byBoth, []expr.Member{rep("3"), region()}},
		{"local", byOwner, []expr.Member{rep()}},
		{"clerk", &scope{Exempt: true}, nil},
	} {
		if got := RuleOf(m, caller(m, c.login), table(c.scope), nil).Stamps; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s on %+v: got %+v, want %+v", c.login, c.scope, got, c.want)
		}
	}
}

func TestSightOf(t *testing.T) {
	m := shop()
	full := Sight{Visible: true, Lookup: true, Clear: true}
	email := &manifest.Field{Expose: true, Mask: manifest.MaskPII}
	card := &manifest.Field{Expose: true, Mask: manifest.MaskLast4, Lookup: true}
	for _, c := range []struct {
		login string
		field *manifest.Field
		want  Sight
	}{
		{"clerk", &manifest.Field{Expose: true}, full},
		{"clerk", email, Sight{Visible: true, Mask: manifest.MaskPII}},
		{"admin", email, Sight{Visible: true, Mask: manifest.MaskPII}},
		{"clerk", card, Sight{Visible: true, Mask: manifest.MaskLast4, Lookup: true}},
		{"auditor", email, full},
		{"owner", &manifest.Field{}, Sight{}},
		{"owner", nil, Sight{}},
	} {
		if got := SightOf(m, caller(m, c.login), c.field); got != c.want {
			t.Errorf("%s on %+v: got %+v, want %+v", c.login, c.field, got, c.want)
		}
	}
	m.Settings.PIIProgram = ""
	if got := SightOf(m, Local(m), email); got.Clear || got.Mask != manifest.MaskPII {
		t.Errorf("with no PII program, got %+v", got)
	}
}

func TestMasked(t *testing.T) {
	for _, c := range []struct {
		mask       manifest.Mask
		text, want string
	}{
		{manifest.MaskPII, "ana.p+shop@example.com", "ana.p+shop@***"},
		{manifest.MaskPII, "+51 555 0100", "***"},
		{manifest.MaskPII, "", "***"},
		{manifest.MaskPII, "@example.com", "***"},
		{manifest.MaskPII, "a@b@example.com", "***"},
		{manifest.MaskPII, "Summer2025@home", "***"},
		{manifest.MaskPII, "Ana Paz <ana@example.com>", "***"},
		{manifest.MaskPII, "Ana\u00a0Paz\u3000ana@example.com", "***"},
		{manifest.MaskPII, "postgres://ana:secret@db.example.com", "***"},
		{manifest.MaskPII, strings.Repeat("a", 65) + "@example.com", "***"},
		{manifest.MaskFull, "ana@example.com", "***"},
		{manifest.MaskLast4, "4111111111111234", "***1234"},
		{manifest.MaskLast4, "一二三四五", "***二三四五"},
		{manifest.MaskLast4, "1234", "***"},
		{"unknown", "secret", "***"},
	} {
		if got := Masked(c.mask, c.text); got != c.want || !IsMasked(got) || IsMasked(c.text) {
			t.Errorf("%s of %q: got %q, want %q, which alone counts as masked", c.mask, c.text, got, c.want)
		}
	}
}

func TestPermitManyRows(t *testing.T) {
	m, e := shop(), table(&scope{OwnerColumn: "rep"})
	list := &tool{ID: "barred", Program: "orders", Verb: manifest.VerbList, Entity: e}
	sweep := &tool{Program: "orders", Verb: manifest.VerbDeleteMany, Entity: e}
	batch := &tool{Program: "orders", Kind: manifest.KindBatch}
	elsewhere := &tool{Program: "orders", Kind: manifest.KindBatch, Database: "other"}
	e.Tools, m.Tools = []*tool{list, sweep}, []*tool{list, sweep, batch, elsewhere}
	m.Users["temp"] = manifest.User{ID: "6", Groups: ids{"sales", "temps"}}
	for _, c := range []struct {
		why, login string
		tool       *tool
		allowed    bool
	}{
		{"with the list", "clerk", sweep, true},
		{"without the list", "temp", sweep, false},
		{"with a step", "clerk", batch, true},
		{"with no step", "temp", batch, false},
		{"with steps only on another connection", "clerk", elsewhere, false},
	} {
		if got := Permit(m, caller(m, c.login), c.tool); (got == nil) != c.allowed || got != nil && got.Reason != Floor {
			t.Errorf("%s: got %+v", c.why, got)
		}
	}
}
