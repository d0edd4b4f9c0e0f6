package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func inField(keys string) string {
	return `{"fields": {"t": [{"name": "a", "expose": true}, {` + keys + `}]}}`
}
func inTool(keys string) string { return `{"namespaces": [{"tools": [{` + keys + `}]}]}` }
func inFilter(filter string) string {
	return inTool(`"query": {"filters": [` + filter + `]}`)
}

func TestFaultsThatStopTheLoad(t *testing.T) {
	const tool, filter = "namespaces[0].tools[0]", "namespaces[0].tools[0].query.filters[0]"
	for _, c := range [][3]string{ // manifest, path, part of the message
		{" \n", "", "empty"},
		{`"text"`, "", "Expected an object, found a string"},
		{`{"a": 1 "b": 2}`, "", "column 9"},
		{`{"a": [`, "", "ends before"},
		{strings.Repeat("[", 1<<20), "", "deeper than 64"},
		{"{}" + strings.Repeat(" ", maxBytes), "", "16 MiB"},
		{`{"format": 2, "fields": {"t": [{"new": 1}]}}`, "format", "Upgrade"},
		{`{"format": 0}`, "format", "first format"},
		{`{"scope": {}, "scope": null}`, "scope", "twice"},
		{`{"Scope": {}}`, "Scope", `Did you mean "scope"?`},
		{`{"user": {}}`, "user", `"users"`},
		{`{"permission": {}}`, "permission", `"permissions"`},
		{`{"setings": {}}`, "setings", `"settings"`},
		{`{"write_requires_admin": true}`, "write_requires_admin", `inside "settings"`},
		{inField(`"name": "b", "stored_as": "unix_millis"`), "fields.t[1].stored_as", "unix_ms"},
		{inField(`"name": "b", "type": "json", "stored_as": "t_f"`), "fields.t[1].stored_as", "a boolean"},
		{inField(`"name": "b", "stored_as": "t_f", "enum": {"x": 1}`), "fields.t[1].enum", "stored_as"},
		{inField(`"name": "b", "type": "integer", "enum": {"x": "y"}`), "fields.t[1].enum.x", "stored value"},
		{inField(`"name": "b", "enum": {"x": 1, "y": 1}`), "fields.t[1].enum.y", "Another label"},
		{inField(`"name": "b", "pk": true, "null_as": 0`), "fields.t[1].null_as", "key"},
		{`{"auth": {"login": {"client_id": "c"}}}`, "auth.login", `"issuer"`},
		{`{"auth": {"login": {"issuer": "https://a.example"}}}`, "auth.login", `needs "client_id"`},
		{`{"auth": {"login": {"issuer": "http://a.example", "client_id": "c"}}}`, "auth.login.issuer", "https"},
		{`{"auth": {"login": {"issuer": "https://a.example", "client_id": "c", "client_secrets": ""}}}`, "auth.login.client_secrets", `"client_secret"`},
		{`{"auth": {"login": {"issuer": "https://a.example", "client_id": "c", "client_secret": "${UNSET_SECRET}"}}}`, "auth.login.client_secret", "UNSET_SECRET"},
		{`{"auth": {"login": {"issuer": "https://a.example", "client_id": "c", "grant_days": 366}}}`, "auth.login.grant_days", "1 to 365"},
		{`{"auth": {"login": {"issuer": "https://a.example", "client_id": "c", "access_token_seconds": 3601}}}`, "auth.login.access_token_seconds", "1 to 3600"},
		{`{"auth": {"login": {"issuer": "https://a.example", "client_id": "c", "redirect_schemes": ["javascript"]}}}`, "auth.login.redirect_schemes", "no scheme"},
		{`{"auth": {"login": {"issuer": "https://a.example", "client_id": "c"}}, "settings": {"public_base_url": "http://m.example"}}`, "auth.login", "https"},
		{`{"auth": {"oauth": {}}}`, "auth.oauth", `needs "issuer"`},
		{`{"auth": {"oauth": {"issuer": "a.example"}}}`, "auth.oauth.issuer", "must be a URL"},
		{`{"auth": {"oauth": {"issuer": "http://127.0.0.1.example"}}}`, "auth.oauth.issuer", "https"},
		{`{"auth": {"oauth": {"issuer": "https://u:p@a.example"}}}`, "auth.oauth.issuer", "password"},
		{`{"auth": {"oauth": {"issuer": "https://a.example?t=1"}}}`, "auth.oauth.issuer", "query"},
		{`{"auth": {"oauth": {"issuer": "https://a.example", "jwks_url": "http://a.example"}}}`, "auth.oauth.jwks_url", "https"},
		{`{"auth": {"oauth": {"issuer": "https://a.example", "jwks_uri": ""}}}`, "auth.oauth.jwks_uri", `"jwks_url"`},
		{`{"auth": {"oauth": {"issuer": "https://a.example", "revoke_command": [""]}}}`, "auth.oauth.revoke_command", "program"},
		{`{"dev": {"enable": false}}`, "dev.enable", `"enabled"`},
		{`{"users": ["ana"]}`, "users", "Expected an object, found a list"},
		{`{"users": {"a.b": {"group": []}}}`, `users["a.b"].group`, `"groups"`},
		{`{"groups": {"g": {"zzz": []}}}`, "groups.g.zzz", "The keys here are programs."},
		{`{"teams": {"t": {"pan": ""}}}`, "teams.t.pan", `"plan"`},
		{`{"plans": {"p": {"feature": []}}}`, "plans.p.feature", `"features"`},
		{`{"handlers": {"h": {"SQL": []}}}`, "handlers.h.SQL", `"sql"`},
		{`{"identity": {"group": ""}}`, "identity.group", `"groups"`},
		{`{"permissions": {"g": {"t": "denny"}}}`, "permissions.g.t", `Did you mean "deny"?`},
		{`{"permissions": {"g": {"t": ""}}}`, "permissions.g.t", "allow, deny"},
		{`{"settings": {"max_result_bytes": 999}}`, "settings.max_result_bytes", "from 1000"},
		{`{"settings": {"max_limit": 1.5}}`, "settings.max_limit", "whole number"},
		{`{"settings": {"admin_program": ""}}`, "settings.admin_program", "name"},
		{`{"connections": {"a": "${X}/${Y}"}}`, "connections.a", "X, Y"},
		{`{"connections": {"a": ""}}`, "connections.a", "SQLite path"},
		{`{"scope": {"t": {"exempt": true, "unit_column": "u"}}}`, "scope.t", "exempt"},
		{`{"scope": {"t": {"soft_delete": 0}}}`, "scope.t.soft_delete", "or false"},
		{`{"scope": {"t": {}, "T": {}}}`, "scope.T", "same table"},
		{`{"fields": {"t": [], "T": []}}`, "fields.T", "same table"},
		{`{"fields": {"t": ["id"]}}`, "fields.t[0]", "Expected an object"},
		{inField(``), "fields.t[1].name", "needs"},
		{inField(`"name": "A"`), "fields.t[1].name", "twice"},
		{inField(`"name": "b", "pi": true`), "fields.t[1].pi", "Did you mean"},
		{inField(`"name": "b", "pii": "yes"`), "fields.t[1].pii", "true or false"},
		{inField(`"name": "b", "as": "b c"`), "fields.t[1].as", "clients refuse"},
		{inField(`"name": "b", "as": "confirm"`), "fields.t[1].as", "control argument"},
		{inField(`"name": "b", "as": "a"`), "fields.t[1].as", "another field"},
		{inField(`"name": "b", "timezone": "Mars/Base"`), "fields.t[1].timezone", "IANA"},
		{inField(`"name": "b", "timezone": "Local"`), "fields.t[1].timezone", "IANA"},
		{inField(`"name": "b", "references": "t"`), "fields.t[1].references", "table.column"},
		{inTool(`"id": "a"}, {"id": "a"`), "namespaces[0].tools[1].id", "already used at " + tool},
		{inTool(`"confrim": true`), tool + ".confrim", `"confirm"`},
		{inTool(`"verb": "lsit"`), tool + ".verb", `Did you mean "list"?`},
		{inTool(`"handler": "h", "class": "C", "method": "m"`), tool + ".handler", "either"},
		{inTool(`"query": {"filter": []}`), tool + ".query.filter", `"filters"`},
		{inTool(`"query": {"limit": -1}`), tool + ".query.limit", "negative"},
		{inFilter(`["a"]`), filter, "[column, operator, value]"},
		{inFilter(`["a", "lik", 1]`), filter, `Did you mean "like"?`},
		{inFilter(`["a", "=", null]`), filter, "is_null"},
		{inFilter(`["a", "between", [1]]`), filter, "two values"},
		{inFilter(`["a", "not in", [1, null]]`), filter, "found null"},
	} {
		t.Run(c[1], func(t *testing.T) {
			got := faultsOf(t, c[0], env())
			if f := got.Findings[0]; len(got.Findings) != 1 || f.Path != c[1] || !strings.Contains(f.Message, c[2]) || f.File != abs(t, FileName) {
				t.Errorf("got %v\nwant one fault at %q with %q", got, c[1], c[2])
			}
		})
	}
}

func places(findings []Finding) (out []string) {
	for _, f := range findings {
		out = append(out, fmt.Sprint(f.Line, " ", f.Severity, " ", f.Path))
	}
	return out
}

func TestFaultsComeTogether(t *testing.T) {
	got := faultsOf(t, `{
		"connections": {"a": "${UNSET}"}, "notes": "only a warning",
		"fields": {"t": [{"name": "a",
			"exposed": true}]},
		"settings": {"max_limit": 0}}`, env())
	equal(t, "faults", places(got.Findings), []string{"2 error connections.a", "4 error fields.t[0].exposed", "5 error settings.max_limit"})
	equal(t, "syntax", places(faultsOf(t, "{\r\n\r\n\"a\": tru}", env()).Findings), []string{"3 error "})

	got = faultsOf(t, `{"glossary": [`+strings.Repeat("1,", 5000)+`]}`, env())
	equal(t, "faults past the limit", len(got.Findings), maxFaults+1)
}

func TestFindingsThatDoNotStopTheLoad(t *testing.T) {
	m := mustParse(t, `{"notes": 1, "system": {"namee": "x"},
		"auth": {"local_user": "anna"},
		"users": {"ana": {"groups": ["sale"]}}, "groups": {"sales": {}},
		"permissions": {"staff": {"nothing": "deny"}},
		"fields": {"t": [{"name": "a", "type": "intger"}, {"name": "b", "type": "intger"}, {"name": "c"}]}}`, env())
	equal(t, "findings", places(m.Findings), []string{
		"1 warning notes", "1 warning system.namee", "2 error auth.local_user", "3 error users.ana.groups[0]",
		"4 error permissions.staff", "4 error permissions.staff.nothing", "5 warning fields.t[0].type", "5 warning fields.t[1].type"})
	for i, want := range map[int]string{1: "name", 2: "ana", 3: "sales", 6: "integer"} {
		if !strings.HasSuffix(m.Findings[i].Message, fmt.Sprintf("Did you mean %q?", want)) {
			t.Errorf("%v does not suggest %s", m.Findings[i], want)
		}
	}
}

func TestPasswordsStayOutOfMessages(t *testing.T) {
	const dsn = "postgres://u:hunter2@db/x"
	for text, opts := range map[string]Options{
		`{"connections": {"a": "` + dsn + `\q"}}`:           env(),
		`{"connections": {"a": "` + dsn + "\n\"}}":          env(),
		`{"connections": {"a": hunter2}}`:                   env(),
		`{"connections": "` + dsn + `"}`:                    env(),
		`{"connections": {"a": "` + dsn + `${UNSET}"}}`:     env(),
		`{"connections": {"a": "mssql://u:${P}@db"}}`:       env("P=hunter2"),
		`{"connections": {"a": "u:hunter2@db/x"}}`:          env(),
		`{"connections": {"a": "user=u password=hunter2"}}`: env(),
		`{"database": "` + dsn + `"}`:                       env(),
		inTool(`"database": "` + dsn + `"`):                 env(),
		`{}`:                                                withDB(env("POSTERN_MAX_LIMIT="+dsn), "mssql://u:hunter2@db"),
	} {
		if got := faultsOf(t, text, opts).Error(); strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %s", text, got)
		}
	}
}
