package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// demoConfig returns the server entry that the demo printed.
func demoConfig(t *testing.T, out string) testkit.JSON {
	t.Helper()
	start, end := strings.Index(out, `{"mcpServers"`), strings.LastIndex(out, "}}}")
	if start < 0 || end < start {
		t.Fatalf("no client configuration in\n%s", out)
	}
	return testkit.JSON(out[start : end+3]).Get("mcpServers.shop")
}

func TestDemoRunsTwiceAndIgnoresVariables(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	scratch := t.TempDir()
	p.Env = []string{"TMPDIR=" + scratch}
	first := p.Run("demo")
	if first.Code != 0 || first.Stderr != "" {
		t.Fatalf("got %+v", first)
	}
	for _, want := range []string{"Moon Cheese Dairy", "Atlantis Dry Goods", `"email":"***"`, `["Moon Cheese Dairy","259.90"]`, `"total":"39.80"`, "ben delete_orders", `"dry_run":true`, `"imported":2`, `"undone":true`, "A shipped order cannot be changed.", `"total":"120.00"`, "postern install CLIENT --demo"} {
		if !strings.Contains(first.Stdout, want) {
			t.Errorf("the tour lacks %s:\n%s", want, first.Stdout)
		}
	}
	p.Env = append(p.Env, "POSTERN_DB=mine.db", "POSTERN_MANIFEST=mine.json", "POSTERN_USER=eve", "POSTERN_TOKEN=x",
		"POSTERN_ROW_SCOPE_ENABLED=false", "POSTERN_STATE="+p.Path("state.db"))
	second := p.Run("demo")
	changeID := regexp.MustCompile(`"(change_id|import_id|undoes)":"\w+"`)
	first.Stdout, second.Stdout = changeID.ReplaceAllString(first.Stdout, ""), changeID.ReplaceAllString(second.Stdout, "")
	if second != first {
		t.Errorf("first:\n%+v\nsecond:\n%+v", first, second)
	}
	for _, dir := range []string{p.Dir, scratch} {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("left in %s: %v, %v", dir, left, err)
		}
	}
}

func TestDemoShopServesAsPrintedAndKeepsChanges(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	const dir, manifest = "my shop #1 100%", "my shop #1 100%/mcp.config.json"
	config := demoConfig(t, p.MustRun("demo", "--dir", dir))
	for got, want := range map[string]string{config.Get("command").Str(): testkit.Binary(t), config.Get("args.2").Str(): p.Path(manifest)} {
		a, errA := os.Stat(got) // a relative path would start from the test's own folder
		b, errB := os.Stat(want)
		if errA != nil || errB != nil || !os.SameFile(a, b) {
			t.Errorf("printed %s, want %s", got, want)
		}
	}
	p.MustRun("lint", "--strict", "--manifest", manifest)
	p.Env = []string{"POSTERN_MANIFEST=" + manifest}
	if got := p.Serve().OK("open_orders", "{}").Get("rows").Pluck("id"); !slices.Equal(got, []testkit.JSON{"1", "5", "3"}) {
		t.Errorf("the admin's open orders are %v", got)
	}

	p.MustRun("call", "update_customers", `{"id":1,"name":"Renamed"}`)
	edited := "\ufeff" + strings.ReplaceAll(p.Read(manifest), "\n", "\r\n") + "// mine"
	p.Write(manifest, edited)
	p.MustRun("demo", "--dir", dir)
	if row := p.MustRun("call", "read_customers", `{"id":1}`); p.Read(manifest) != edited || !strings.Contains(row, "Renamed") {
		t.Errorf("the second run undid a change; the row is %s", row)
	}
}

func TestDemoLeavesForeignFilesAlone(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(*testkit.Project){
		"mcp.config.json": func(p *testkit.Project) { p.Write("mcp.config.json", "{}") },
		"shop.db":         func(p *testkit.Project) { p.SQL("shop.db", "CREATE TABLE customers (id)") },
	} {
		p := testkit.NewProject(t)
		create(p)
		before := p.Read(name)
		if out := p.Run("demo", "--dir", "."); out.Code != 1 || !strings.Contains(out.Stderr, name+" was not made by the demo") {
			t.Errorf("%s: got %+v", name, out)
		}
		if files, _ := os.ReadDir(p.Dir); len(files) != 1 || p.Read(name) != before {
			t.Errorf("%s: the folder changed, and holds %v", name, files)
		}
	}
}

func TestDemoRefusesAnotherDatabase(t *testing.T) {
	t.Parallel()
	if out := testkit.NewProject(t).Run("demo", "--db", "mine.db"); out.Code != 2 || !strings.Contains(out.Stderr, "no --db") {
		t.Errorf("got %+v", out)
	}
}

func TestServeDemoIgnoresVariablesAndTakesAUser(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Write("mcp.config.json", "broken")
	p.Env = []string{
		"POSTERN_DB=mine.db", "POSTERN_MANIFEST=mine.json", "POSTERN_USER=eve", "POSTERN_TOKEN=x",
		"POSTERN_ROW_SCOPE_ENABLED=false", "POSTERN_STATE=" + p.Path("state.db"),
	}
	admin, ana := p.Serve(testkit.Args("--demo")), p.Serve(testkit.Args("--demo", "--user", "ana"))
	all, own := admin.OK("list_customers", "{}").Get("total").Int(), ana.OK("list_customers", "{}").Get("total").Int()
	if own == 0 || own >= all {
		t.Errorf("ana sees %d of %d customers", own, all)
	}
	admin.OK("update_customers", `{"id":1,"name":"Renamed"}`)
	if got := p.Serve(testkit.Args("--demo")).OK("read_customers", `{"id":1}`).Get("name").Str(); got != "Renamed" {
		t.Errorf("the next start has %s", got)
	}
	if files, _ := os.ReadDir(p.Dir); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
	for _, flag := range []string{"--manifest", "--db"} {
		if out := p.Run("serve", "--demo", flag, "x"); out.Code != 2 || !strings.Contains(out.Stderr, "no "+flag) {
			t.Errorf("got %+v", out)
		}
	}
}

func TestServeDemoOffersEverythingFromTheRootFolder(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Dir, p.Env = "/", []string{"PATH=/usr/bin:/bin"}
	s := p.Serve(testkit.Args("--demo"))
	tools := s.ToolNames()
	for _, want := range []string{"list_customers", "open_orders", "list_resources", "describe_resource", "generate_resource", "run_test", "read_skill"} {
		if !slices.Contains(tools, want) {
			t.Errorf("%s is not among %q", want, tools)
		}
	}
	if resources := s.Request("resources/list", "{}"); !strings.Contains(string(resources.Result), `"skill://`) {
		t.Errorf("no skill in %s", resources.Raw)
	}
	prompts := s.Request("prompts/list", "{}")
	for _, want := range []string{`"review_resource"`, `"migrate_filament_resource"`} {
		if !strings.Contains(string(prompts.Result), want) {
			t.Errorf("no %s in %s", want, prompts.Raw)
		}
	}
}
