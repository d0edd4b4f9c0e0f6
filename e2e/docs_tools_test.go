package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/tailscale/hujson"

	"github.com/postern/postern/internal/testkit"
)

const (
	docsToolsPage   = "docs/tool-reference.md"
	docsToolsUpdate = "go test ./e2e -run TestDocsToolReference -update"

	// docsToolsManifest has a tool of each kind and verb, and what each built-in tool needs.
	docsToolsManifest = `{
  "connections": { "main": "notes.db" },
  "teams": { "north": { "id": 1 } },
  "fields": { "note": [
    { "name": "id", "type": "integer", "pk": true, "expose": true },
    { "name": "title", "type": "varchar(80)", "expose": true, "required": true },
    { "name": "cost", "type": "decimal(10,2)", "expose": true } ] },
  "scope": { "note": { "team_column": "team_id" } },
  "namespaces": [ { "ns": "notes", "tools": [
    { "id": "list_note", "verb": "list", "entity": "note", "program": "Notes" },
    { "id": "read_note", "verb": "read", "entity": "note", "program": "Notes" },
    { "id": "aggregate_note", "verb": "aggregate", "entity": "note", "program": "Notes" },
    { "id": "create_note", "verb": "create", "entity": "note", "program": "Notes" },
    { "id": "import_note", "verb": "import", "entity": "note", "program": "Notes" },
    { "id": "update_note", "verb": "update", "entity": "note", "program": "Notes" },
    { "id": "delete_note", "verb": "del", "entity": "note", "program": "Notes" },
    { "id": "update_many_note", "verb": "update_many", "entity": "note", "program": "Notes" },
    { "id": "delete_many_note", "verb": "delete_many", "entity": "note", "program": "Notes" },
    { "id": "upsert_note", "verb": "upsert", "entity": "note", "program": "Notes", "match": ["title"] },
    { "id": "batch", "kind": "batch", "program": "Notes" },
    { "id": "find_notes", "kind": "query", "entity": "note", "program": "Notes",
      "params": ["title", "cost?"], "query": { "columns": ["id", "title"] } },
    { "id": "query_sql", "kind": "sql", "program": "Notes" },
    { "id": "waive_cost", "kind": "custom", "handler": "waive", "entity": "note", "program": "Notes",
      "params": ["id", "team:team"] } ] } ],
  "handlers": { "waive": { "sql": ["UPDATE note SET cost = 0 WHERE id = :id AND team_id = :team"] } },
  "settings": { "custom_tools_allowed": ["waive"] }
}`

	docsToolsIntro = `
# Tool reference

What a client gets from ~tools/list~, for the [sample manifest](#the-sample-manifest) below. Its one table, ~note~, has the
fields ~id~, ~title~ and ~cost~. Your tools have your own names and fields in their place, and take ~team~ only if you have
[teams](identity.md#teams). ~postern tools --json~ prints yours, with their output schemas.

[Reading data](tools.md) and [Changing data](writes.md) explain them, and give the results.
`
)

func TestDocsToolReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	want := docsToolReference(t)
	if *toolListUpdate {
		if err := os.WriteFile(filepath.Join("..", docsToolsPage), []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := gocmp.Diff(docsFile(t, docsToolsPage), want); diff != "" {
		t.Errorf("%s is stale: run %s\n%s", docsToolsPage, docsToolsUpdate, diff)
	}
}

func docsToolReference(t *testing.T) string {
	p := testkit.NewProject(t)
	p.SQL("notes.db", "CREATE TABLE note (id INTEGER PRIMARY KEY, title VARCHAR(80) NOT NULL, cost DECIMAL(10,2), team_id INTEGER NOT NULL, UNIQUE (team_id, title))")
	p.Write("mcp.config.json", docsToolsManifest)
	p.MustRun("lint")
	typed := p.Serve().Tools()
	p.Env = append(p.Env, "POSTERN_SURFACE=compact")
	compact := slices.DeleteFunc(p.Serve().Tools(), func(c testkit.Tool) bool {
		return slices.ContainsFunc(typed, func(same testkit.Tool) bool {
			return same.Name == c.Name && same.Description == c.Description && same.InputSchema == c.InputSchema && same.Annotations == c.Annotations
		})
	})
	isBuiltin := func(tool testkit.Tool) bool { return !strings.Contains(docsToolsManifest, `"id": "`+tool.Name+`"`) }

	var page strings.Builder
	page.WriteString("<!-- Generated from the server's tools/list by: " + docsToolsUpdate + " -->\n" + strings.ReplaceAll(docsToolsIntro, "~", "`"))
	docsWriteTools(t, &page, "The manifest's tools", "One for each verb, then a [batch tool](manifest.md#writes-of-many-rows), a [saved query](manifest.md#saved-queries), a [`sql` tool](manifest.md#sql) and a [custom tool](custom-tools.md).",
		slices.DeleteFunc(slices.Clone(typed), isBuiltin))
	docsWriteTools(t, &page, "Built-in tools", "These need no entry in the manifest. [Reading data](tools.md#built-in-tools) says who has each.",
		slices.DeleteFunc(typed, func(tool testkit.Tool) bool { return !isBuiltin(tool) }))
	docsWriteTools(t, &page, "The compact surface", "On the [compact surface](tools.md#the-compact-surface) these replace the tools of the ten verbs. "+
		"An argument means what it does above, and every other tool keeps its arguments and annotations.", compact)
	page.WriteString("\n## The sample manifest\n\n```json\n" + docsToolsManifest + "\n```\n")
	return page.String()
}

func docsWriteTools(t *testing.T, page *strings.Builder, title, intro string, tools []testkit.Tool) {
	fmt.Fprintf(page, "\n## %s\n\n%s\n\n| Tool | Annotations |\n|---|---|\n", title, intro)
	for _, tool := range tools {
		var hints []string
		for _, hint := range docsMembers(t, tool.Annotations) {
			hints = append(hints, fmt.Sprintf("`%s: %s`", hint.name, hint.value))
		}
		fmt.Fprintf(page, "| [`%s`](#%[1]s) | %s |\n", tool.Name, strings.Join(hints, ", "))
	}
	for _, tool := range tools {
		fmt.Fprintf(page, "\n### %s\n\n%s\n\n", tool.Name, docsProse(tool.Description))
		if rows := docsArguments(t, "", tool.InputSchema); rows == "" {
			page.WriteString("It takes no arguments.\n")
		} else {
			page.WriteString("| Argument | Type | Meaning |\n|---|---|---|\n" + rows)
		}
	}
}

// docsArguments returns a table row for each property of an object's schema, at any depth.
func docsArguments(t *testing.T, prefix string, object testkit.JSON) (rows string) {
	var schema struct {
		Required   []string
		Properties testkit.JSON
	}
	if err := json.Unmarshal([]byte(object), &schema); err != nil {
		t.Fatal(err)
	}
	for _, member := range docsMembers(t, cmp.Or(schema.Properties, "{}")) {
		var property struct {
			Type, Description string
			Enum              []string
			MaxLength         int
			Items             testkit.JSON
		}
		if err := json.Unmarshal([]byte(member.value), &property); err != nil {
			t.Fatal(err)
		}
		kind, meaning, inner, step := property.Type, docsProse(property.Description), member.value, "."
		if property.Items != "" {
			kind, inner, step = "array of "+property.Items.Get("type").Str()+"s", property.Items, "[]."
		}
		if slices.Contains(schema.Required, member.name) {
			kind += ", required"
		}
		if property.Enum != nil {
			meaning += " One of `" + strings.Join(property.Enum, "`, `") + "`."
		}
		if property.MaxLength > 0 {
			meaning += fmt.Sprintf(" At most %d characters.", property.MaxLength)
		}
		rows += fmt.Sprintf("| `%s` | %s | %s |\n", prefix+member.name, kind, strings.TrimSpace(meaning))
		rows += docsArguments(t, prefix+member.name+step, inner)
	}
	return rows
}

type docsMember struct {
	name  string
	value testkit.JSON
}

// docsMembers returns an object's members in the server's order.
func docsMembers(t *testing.T, text testkit.JSON) (members []docsMember) {
	parsed, err := hujson.Parse([]byte(text))
	object, ok := parsed.Value.(*hujson.Object)
	if err != nil || !ok {
		t.Fatalf("want an object, got %s", text)
	}
	for _, m := range object.Members {
		members = append(members, docsMember{testkit.JSON(m.Name.Pack()).Str(), testkit.JSON(m.Value.Pack())})
	}
	return members
}

func docsProse(text string) string {
	return strings.NewReplacer("*", `\*`, "<", `\<`, "|", `\|`, "[", `\[`).Replace(text)
}
