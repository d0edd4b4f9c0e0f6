package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/testkit"
)

var (
	toolListUpdate   = flag.Bool("update", false, "rewrite the snapshots in testdata")
	toolListName     = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,45}$`)
	toolListProperty = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
)

func toolListIndent(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(strings.TrimSpace(text)), "", "  "); err != nil {
		t.Fatal(err)
	}
	return out.String() + "\n"
}

func TestToolListSnapshot(t *testing.T) {
	t.Parallel()
	got := toolListIndent(t, string(wireShop(t).Serve().Request("tools/list", "").Result.Get("tools")))
	if *toolListUpdate {
		if err := os.WriteFile(filepath.Join("..", "testdata", "wire", "tools.json"), []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(wireFile(t, "tools.json"), got); diff != "" {
		t.Errorf("the definitions changed; to accept them, run go test ./e2e -run TestToolListSnapshot -update\n%s", diff)
	}
}

func TestToolListSuitsEveryClient(t *testing.T) {
	t.Parallel()
	t.Run("written by hand", func(t *testing.T) {
		t.Parallel()
		toolListCheck(t, wireShop(t).Serve(), 9)
	})
	t.Run("in Portuguese", func(t *testing.T) {
		t.Parallel()
		s := wireShop(t, `"lang": "en"`, `"lang": "pt-BR"`).Serve()
		toolListCheck(t, s, 9)
		wireHas(t, string(s.Tools()[0].InputSchema), `"filtros"`, `"ordenacao"`, `"colunas"`, `"limite"`)
	})
	t.Run("made from awkward names", func(t *testing.T) {
		t.Parallel()
		long := strings.Repeat("very long ", 9)
		tables := []string{"名前", "住所", "Order Lines", "order_lines", "resources", "select", long + "a", long + "b"}
		for i := range 40 {
			tables = append(tables, fmt.Sprint("table", i))
		}
		var script strings.Builder
		for _, table := range tables {
			fmt.Fprintf(&script, `CREATE TABLE "%s" (id INTEGER PRIMARY KEY, "Unit Price" DECIMAL(8,2), unit_price TEXT, "色" TEXT,
				"$ref" JSON, "limit" INT, "confirm" BOOLEAN, dry_run TEXT, "%[2]sa" BLOB, "%[2]sb");`, table, long)
		}
		p := testkit.NewProject(t)
		p.SQL("app.db", script.String())
		p.MustRun("init", "--db", "app.db", "--tables", "*", "--write", "*")
		toolListCheck(t, p.Serve(), 6) // compact, as init wrote it
		p.Env = append(p.Env, "POSTERN_SURFACE=typed")
		toolListCheck(t, p.Serve(), 6*len(tables))
	})
}

// toolListCheck holds the first page of tools to what the strictest clients accept.
func toolListCheck(t *testing.T, s *testkit.Session, atLeast int) {
	t.Helper()
	page := s.Request("tools/list", "").Result
	wireEqual(t, "nextCursor", page.Get("nextCursor"), "")
	if n := page.Get("tools").Len(); n < atLeast {
		t.Errorf("got %d tools, want at least %d", n, atLeast)
	}
	seen := map[string]bool{}
	for _, tool := range page.Get("tools").Each() {
		name := tool.Get("name").Str()
		if !toolListName.MatchString(name) || seen[name] {
			t.Errorf("the name %q is unsafe or repeated", name)
		}
		seen[name] = true
		if title := tool.Get("title").Str(); title == "" || len(title) > len(name) || strings.Contains(title, "_") {
			t.Errorf("%s has the title %q", name, title)
		}
		if size := len(tool.Get("description").Str()); size == 0 || size > 4000 {
			t.Errorf("%s: the description has %d bytes", name, size)
		}
		if size := len(tool.Get("inputSchema")); size > 4000 {
			t.Errorf("%s: the input schema has %d bytes, so a client may strip its descriptions", name, size)
		}
		wireEqual(t, name+" takes", tool.Get("inputSchema.type"), `"object"`)
		if page.Get("tools.0.name") != `"list_records"` { // the compact surface saves the room
			wireEqual(t, name+" returns", tool.Get("outputSchema.type"), `"object"`)
		}
		toolListCheckSchema(t, name, tool.Get("inputSchema"))

		verb, _, _ := strings.Cut(name, "_")
		switch verb {
		case "list", "read", "aggregate", "find", "describe", "lint", "query":
			wireEqual(t, name+" is read-only", tool.Get("annotations.readOnlyHint"), "true")
		default:
			wireEqual(t, name+" is read-only", tool.Get("annotations.readOnlyHint"), "false")
		}
		if verb == "update" || verb == "delete" {
			wireEqual(t, name+" is destructive", tool.Get("annotations.destructiveHint"), "true")
		}
	}
}

func toolListCheckSchema(t *testing.T, path string, text testkit.JSON) {
	t.Helper()
	var schema struct {
		Type       string
		Items      testkit.JSON
		Properties map[string]testkit.JSON
		Required   []string
	}
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		t.Errorf("%s must be an object with one type: %s", path, text)
		return
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "$ref", "$schema"} {
		wireEqual(t, path+"."+keyword, text.Get(keyword), "")
	}
	switch {
	case schema.Type == "array":
		toolListCheckSchema(t, path+"[]", schema.Items)
	case schema.Type == "object" && schema.Properties != nil:
	case !slices.Contains([]string{"string", "integer", "number", "boolean"}, schema.Type):
		t.Errorf("%s lacks a type or its properties: %s", path, text)
	}
	for name, property := range schema.Properties {
		if !toolListProperty.MatchString(name) {
			t.Errorf("%s: the property name %q is unsafe", path, name)
		}
		toolListCheckSchema(t, path+"."+name, property)
	}
	for _, name := range schema.Required {
		if schema.Properties[name] == "" {
			t.Errorf("%s requires %q, which it does not define", path, name)
		}
	}
}

func TestToolListArgumentsAsModelsSendThem(t *testing.T) {
	t.Parallel()
	s := wireShop(t).Serve()
	want := s.OK("list_note", `{"filters":{"id":1},"columns":["title"],"limit":1}`)
	wireHas(t, string(want), "First")
	for _, args := range []string{
		`{"filters":"{\"id\":\"1\"}","columns":"[\"title\"]","limit":"1"}`,
		`{"columns":["title"],"wait_for_previous":true}`,
		`{"columns":["title"],"filters":null,"order":null,"limit":null,"cursor":null}`,
		`{"columns":["title"],"filters":"","order":"","limit":"","cursor":""}`,
	} {
		wireEqual(t, args, s.OK("list_note", args), want)
	}
	s.OK("list_resources", `{"wait_for_previous":false}`)
}

func TestToolListOfAWideTableStaysUnderWhatCodexStrips(t *testing.T) {
	t.Parallel()
	columns := func(n int) string {
		var list strings.Builder
		for i := range n {
			fmt.Fprintf(&list, ", measured_on_%d DATETIME", i)
		}
		return list.String()
	}
	p := testkit.NewProject(t)
	p.SQL("app.db", "CREATE TABLE wide (id INTEGER PRIMARY KEY"+columns(110)+"); CREATE TABLE narrow (id INTEGER PRIMARY KEY"+columns(1)+")")
	p.MustRun("init", "--db", "app.db", "--tables", "*", "--write", "*")
	s := p.Serve()
	schemas := map[string]testkit.JSON{}
	for _, tool := range s.Request("tools/list", "").Result.Get("tools").Each() {
		name, schema := tool.Get("name").Str(), tool.Get("inputSchema")
		schemas[name] = schema
		wireEqual(t, name+" is under 5,000 bytes", len(schema) < 5000, true)
		toolListCheckSchema(t, name, schema)
	}
	wireHas(t, string(schemas["create_wide"]), `"measured_on_109"`, "keep nothing")
	wireHas(t, string(schemas["list_wide"]), "Always quoted")
	wireHas(t, string(schemas["list_narrow"]), "YYYY-MM-DD")
	s.OK("list_wide", `{"filters":{"measured_on_109":"2026-01-02 03:04:05"}}`)
}
