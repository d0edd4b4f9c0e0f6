package manifest

import (
	"testing"
)

func TestSettingsLayers(t *testing.T) {
	m, err := Empty(env())
	if err != nil {
		t.Fatal(err)
	}
	want := Settings{AdminProgram: "ProgramForm", Approval: ApprovalConfirm, Audit: AuditStrict, Surface: SurfaceTyped, StructuredResults: true,
		MaxLimit: 500, MaxResultBytes: 25000, QueryTimeoutSeconds: 30, PoolSize: 10, State: abs(t, ".postern/state.db"), TokenTTLDays: 365, ApprovalTTLSeconds: 3600}
	equal(t, "defaults", m.Settings, want)
	equal(t, "finding", m.Finding(SeverityWarning, "scope", "Hm.", "").String(), "warning: scope: Hm.")

	m = mustParse(t, `{"settings": {"max_limit": 7, "token_ttl_days": 8, "structured_results": false, "state": "${DIR}/s.db", "trusted_proxies": ["::1"]}}`,
		env("POSTERN_MAX_LIMIT=9", "POSTERN_TOKEN_TTL_DAYS=", "POSTERN_AUDIT=Best_Effort", "POSTERN_TRUSTED_PROXIES=10.0.0.1, 10.1.0.0/16,", "POSTERN_WRITE_REQUIRES_ADMIN=TRUE", "DIR=var"))
	want.MaxLimit, want.TokenTTLDays, want.StructuredResults, want.State = 9, 8, false, abs(t, "app/var/s.db")
	want.Audit, want.TrustedProxies, want.WriteRequiresAdmin = AuditBestEffort, []string{"10.0.0.1", "10.1.0.0/16"}, true
	equal(t, "layered", m.Settings, want)

	got := faultsOf(t, `{}`, env("POSTERN_ROW_SCOPE_ENABLED=ture", "POSTERN_AUDIT=lax", "POSTERN_MAX_LIMIT=x", "POSTERN_MAX_RESULT_BYTES=5"))
	equal(t, "bad variables", places(got.Findings), []string{
		"0 error POSTERN_ROW_SCOPE_ENABLED", "0 error POSTERN_AUDIT", "0 error POSTERN_MAX_LIMIT", "0 error POSTERN_MAX_RESULT_BYTES"})
}

func TestRowScopeAndUsers(t *testing.T) {
	for text, want := range map[string][2]bool{ // row scope, users
		`{}`:                              {false, false},
		`{"identity": {}, "users": null}`: {false, false},
		`{"scope": {}}`:                   {true, false},
		`{"users": []}`:                   {true, true},
		`{"identity": {"user": "x"}}`:     {true, true},
		`{"users": {}, "settings": {"row_scope_enabled": false}}`: {false, true},
		`{"users": {}, "settings": {"row_scope_enabled": null}}`:  {true, true},
		`{"settings": {"row_scope_enabled": true}}`:               {true, false},
	} {
		m := mustParse(t, text, env())
		equal(t, text, [2]bool{m.Settings.RowScopeEnabled, m.HasUsers()}, want)
	}
}

func TestConnections(t *testing.T) {
	m := mustParse(t, `{"database": "a", "connections": {"a": "${UNSET}", "b": "mysql://u:${P}@${H}/$H${H}", "c": "c.db"}}`,
		withDB(env("P=${H}", "H=db"), "flag.db"))
	equal(t, "DSNs", m.DSNs, map[string]string{"a": abs(t, "flag.db"), "b": "mysql://u:%24%7BH%7D@db/%24Hdb", "c": abs(t, "app/c.db")})
	equal(t, "variables", m.Variables(), []string{"H", "P"})
	equal(t, "the only connection", mustParse(t, `{"connections": {"a": "a.db"}}`, env()).Database, "a")
	equal(t, "one of two", mustParse(t, `{"connections": {"a": "a.db", "b": "b.db"}}`, env()).Database, "default")
}
