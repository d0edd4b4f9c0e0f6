// Package clients drives real coding agents through Postern, with a scripted model. The script ./run runs it.
package clients

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// needClients returns the folder of the clients' packages, once it is sure that they can reach only loopback.
func needClients(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("POSTERN_TEST_CLIENTS")
	if dir == "" {
		t.Skip("e2e/clients/run runs this suite, and CI does not")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the clients could reach the network through %s: use e2e/clients/run", i.Name)
		}
	}
	return dir
}

func execute(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, 10*time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

const calcTest = "package calc\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) { %s }\n"

// worktree commits a green project with the client's entry. It returns a worktree of it, which has a failing test and one more order.
func worktree(t *testing.T, a agent, env []string) *testkit.Project {
	t.Helper()
	var wide strings.Builder
	for i := range 70 {
		fmt.Fprintf(&wide, ", measured_on_day_%d DATETIME", i)
	}
	main, tree := testkit.NewProject(t), testkit.NewProject(t)
	main.Env = env
	main.SQL("shop.db", `CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, quantity INTEGER);
		INSERT INTO orders VALUES (1, 'pencil', 2), (2, 'ledger', 30); CREATE TABLE wide (id INTEGER PRIMARY KEY`+wide.String()+`)`)
	main.MustRun("init", "--db", "shop.db", "--tables", "*", "--write", "wide", "--dev")
	main.SQL("shop.db", "CREATE TABLE suppliers (id INTEGER PRIMARY KEY)")
	main.Write("go.mod", "module shop\n\ngo 1.26\n")
	main.Write("calc/calc_test.go", fmt.Sprintf(calcTest, ""))
	main.MustRun(append([]string{"install"}, a.install...)...)
	for _, command := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.com commit -m start"} {
		execute(t, main.Dir, env, append([]string{"git"}, strings.Fields(command)...)...)
	}
	execute(t, main.Dir, env, "git", "worktree", "add", tree.Dir)
	tree.Write("calc/calc_test.go", fmt.Sprintf(calcTest, `t.Error("red in the worktree")`))
	tree.SQL("shop.db", "INSERT INTO orders VALUES (3, 'stapler', 11)")
	return tree
}

func TestClients(t *testing.T) {
	packages := needClients(t)
	for _, a := range agents {
		t.Run(a.install[0], func(t *testing.T) {
			home := testkit.NewProject(t)
			env := []string{"HOME=" + home.Dir, "PATH=" + filepath.Dir(testkit.Binary(t)) + ":" + os.Getenv("PATH")}
			tree := worktree(t, a, env)
			m := startModel(t, a.api, []call{
				{"list_orders", `{"where":[{"field":"quantity","op":">","value":"10"}]}`},
				{"run_test", `{}`},
				{"list_orders", `{"where":[{"field":"quantity","op":">","value":10}]}`},
				{"generate_resource", `{"model":"Supplier","shared":true}`},
				{"read_orders", `{"id":"3"}`}, // by when a client that refreshes its tools has done so
			})
			args, own := a.setup(home, tree.Dir, m.url)
			out := execute(t, tree.Path(a.subdir), append(env, own...), append([]string{filepath.Join(packages, a.program)}, args...)...)

			last := m.lastTurn()
			if len(last.results) != 5 {
				t.Fatalf("the model got the results %q, and %d tools. The client said:\n%s", last.results, len(last.tools), out)
			}
			has(t, "the list", last.results[0], "ledger", "stapler")
			if strings.Contains(last.results[0], "pencil") {
				t.Errorf("the list is not filtered: %s", last.results[0])
			}
			has(t, "the test run", last.results[1], "TestSum", "red in the worktree")
			for _, result := range []string{last.results[2], last.results[4]} {
				if sent := strings.Contains(result, "stapler"); sent == a.validate {
					t.Errorf("with an argument of another type than its schema's: %s", result)
				}
			}
			_, refreshed := last.find("list_suppliers")
			if told := strings.Contains(last.results[3], "Codex lists tools only"); refreshed != a.refreshes || told == refreshed {
				t.Errorf("it has the new tool: %v. The model was told: %s", refreshed, last.results[3])
			}
			list, _ := last.find("list_wide")
			has(t, "the hint at a wide table's conditions", text(list.schema, "properties.where.items.properties.value.description"), `"10"`)
			create, _ := last.find("create_wide")
			has(t, "a wide table's dry run", text(create.schema, "properties.dry_run.description"), "keep nothing")

			manifest, err := os.ReadFile(filepath.Join(packages, a.npm, "package.json"))
			if err != nil {
				t.Fatal(err)
			}
			t.Log(a.npm, testkit.JSON(manifest).Get("version").Str())
		})
	}
}

func has(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q: %s", what, part, got)
		}
	}
}
