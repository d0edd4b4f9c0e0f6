package manifest

import (
	"slices"
	"strings"
	"testing"
)

// withTool returns a manifest with a sound tool "ok", then a tool with those keys.
func withTool(t *testing.T, keys, top string) *Manifest {
	t.Helper()
	return mustParse(t, `{`+top+` "connections": {"main": "x.db"}, "fields": {
		"t": [{"name": "id", "pk": true, "expose": true}, {"name": "secret"}, {"name": "email", "expose": true, "pii": true}],
		"u": [{"name": "id", "pk": true, "expose": true}],
		"keyless": [{"name": "a", "expose": true}],
		"dark": [{"name": "a"}],
		"hidden_key": [{"name": "id", "pk": true}, {"name": "a", "expose": true}],
		"masked_key": [{"name": "id", "pk": true, "expose": true, "mask": "full"}],
		"lookup_key": [{"name": "id", "pk": true, "expose": true, "mask": "full", "lookup": true}],
		"Postern_changes": [{"name": "a", "expose": true}], "main.SQLITE_master": [{"name": "a", "expose": true}]},
		"namespaces": [{"tools": [{"id": "ok", "verb": "list", "entity": "u", "program": "P"}, {`+keys+`}]}]}`, env())
}

const (
	named = `"id": "x", "program": "P", `
	list  = named + `"verb": "list", "entity": "t", `
	saved = named + `"kind": "query", "entity": "t", `
)

func TestClosedTools(t *testing.T) {
	for _, c := range [][3]string{ // keys, part of the message, part of the fix
		{`"id": "x", "verb": "list", "entity": "t"`, "no program", `"program"`},
		{`"id": "List T", "program": "P", "verb": "list", "entity": "t"`, "its id", `"list_t"`},
		{`"program": "P", "verb": "list", "entity": "t"`, "its id", `"id"`},
		{`"id": "run_test", "program": "P", "verb": "list", "entity": "t"`, "built-in", `"id"`},
		{named + `"verb": "list"`, "no entity", `"entity"`},
		{named + `"entity": "t"`, "no verb", `"verb"`},
		{named + `"verb": "list", "entity": "keyles"`, `no fields. Did you mean "keyless"?`, `"fields": { "keyles"`},
		{named + `"verb": "list", "entity": "dark"`, "exposes no field", `"expose": true`},
		{named + `"verb": "list", "entity": "postern_changes"`, "internal", `"entity"`},
		{named + `"verb": "list", "entity": "main.sqlite_master"`, "internal", `"entity"`},
		{named + `"verb": "read", "entity": "keyless"`, "no pk", `"pk": true`},
		{named + `"verb": "update", "entity": "hidden_key"`, "hidden", `"expose": true`},
		{named + `"verb": "del", "entity": "masked_key"`, "masked", `"lookup": true`},
		{named + `"verb": "del", "entity": "t", "read_only": true`, "writes", `"read_only"`},
		{list + `"database": "mian"`, `Did you mean "main"?`, `"connections"`},
		{list + `"query": {}`, "only a saved query", `"kind": "query"`},
		{list + `"roles": ["owner"]`, "no team", `"team_column"`},
		{list + `"feature": "f"`, "no team", `"team_column"`},
		{saved, "no query", `"query"`},
		{saved + `"query": {"columns": ["secret"]}`, "hidden", `"expose": true`},
		{saved + `"query": {"columns": ["emial"]}`, `Did you mean "email"?`, `"name": "emial"`},
		{saved + `"query": {"order": "a,,b"}`, "order", `"order"`},
		{saved + `"query": {}, "params": ["email?"]`, "masked", `"lookup": true`},
		{saved + `"query": {}, "params": ["secret"]`, "hidden", `"expose": true`},
		{saved + `"query": {}, "params": ["nothing"]`, "not a field", `"name": "nothing"`},
		{saved + `"query": {}, "params": ["id", "ID?"]`, "twice", "Remove"},
		{named + `"kind": "sql", "entity": "t"`, `"entity", which a sql tool`, "Remove"},
		{named + `"kind": "sql", "verb": "del"`, `"verb", which a sql tool`, "Remove"},
		{named + `"kind": "sql", "params": ["a"]`, `"params", which a sql tool`, "Remove"},
		{named + `"kind": "sql", "max_rows": 5`, `"max_rows", which a sql tool`, "Remove"},
		{named + `"kind": "sql", "database": "mian"`, `Did you mean "main"?`, `"connections"`},
		{named + `"kind": "custom", "params": ["Confirm"]`, "own arguments", "Rename"},
		{named + `"kind": "custom", "params": ["team:text"]`, "own arguments", "Rename"},
		{named + `"kind": "custom", "params": ["a b"]`, "letters", "Rename"},
		{named + `"kind": "custom", "params": ["a", "A:actor"]`, "twice", "Remove"},
		{named + `"kind": "custom", "params": ["me:actr"]`, `Did you mean "actor"?`, "me:text"},
		{named + `"kind": "custom"`, "no handler", `"handlers"`},
		{named + `"kind": "custom", "class": "A\\B", "method": "m"`, "not defined", `"A\\B::m"`},
	} {
		m := withTool(t, c[0], "")
		explained := slices.ContainsFunc(m.Findings, func(f Finding) bool {
			return f.Severity == SeverityError && f.Line == 10 && strings.Contains(f.Message, c[1]) && strings.Contains(f.Fix, c[2])
		})
		if m.Tools[0].Closed != "" || m.Tools[1].Closed == "" || !explained {
			t.Errorf("%s: got %v, want it alone closed with %q and %q", c[0], m.Findings, c[1], c[2])
		}
	}
}

func TestOpenTools(t *testing.T) {
	for _, keys := range []string{
		named + `"verb": "list", "entity": "hidden_key"`,
		named + `"verb": "create", "entity": "keyless"`,
		named + `"kind": "sql", "read_only": true`,
		named + `"verb": "read", "entity": "lookup_key"`,
		saved + `"verb": "del", "query": {"filters": [["secret", "=", 1]], "order": "unlisted desc"}`,
	} {
		if m := withTool(t, keys, ""); m.Tools[1].Closed != "" || len(m.Findings) > 0 {
			t.Errorf("%s: %v", keys, m.Findings)
		}
	}
}

func TestMissingConnectionNamesBothWaysOut(t *testing.T) {
	m := mustParse(t, inTool(list), env())
	if fix := m.Findings[0].Fix; !strings.Contains(fix, "--db") || !strings.Contains(fix, `"connections": { "default"`) {
		t.Errorf("fix = %q", fix)
	}
}
