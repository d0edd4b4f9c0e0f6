package e2e

import "testing"

// Here anyone may join a project. A dry run of that must not find the rows that joining would show.
func TestImportFindsNoDuplicateByItsOwnRows(t *testing.T) {
	for name, key := range map[string]string{"given": `"project_id"`, "with a default": `"project_id", "role"`} {
		t.Run(name, func(t *testing.T) {
			eachTracker(t, []string{
				`"create_if": "EXISTS (SELECT 1 FROM member m WHERE m.project_id = member.project_id AND m.user_id = caller.id AND m.role = 'lead')"`, `"create_if": "user_id = caller.id"`,
				`"project": {"read_if": "id IN (SELECT project_id FROM member WHERE user_id = caller.id)"}`, `"project": {"exempt": true}`,
				`user_id = caller.id OR readable('project', project_id)`, `project_id IN (SELECT project_id FROM member WHERE user_id = caller.id)`,
				`"verb": "import", "entity": "member",`, `"verb": "import", "entity": "member", "duplicate_key": [` + key + `],`,
			}, func(_ *testing.T, r *scenarioRun) {
				r.take(scenarioStep{call: `import_member {"rows": [{"project_id": 2, "user_id": 1}], "dry_run": true}`, want: `{"duplicate_count": 0}`, absent: "existing_id"})
				r.take(scenarioStep{call: `import_member {"rows": [{"project_id": 1, "user_id": 1}], "dry_run": true}`, want: `{"duplicate_count": 1}`, present: "existing_id"})
				r.take(scenarioStep{call: `import_member {"rows": [{"project_id": 2, "user_id": 1}]}`, want: `{"imported": 1}`})
				r.take(scenarioStep{sql: "SELECT count(*) FROM member", want: "6"})
			})
		})
	}
}
