package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func runnerFiles(p *testkit.Project, files map[string]string) {
	for name, text := range files {
		p.Write(name, text)
	}
}

func runnerGit(t *testing.T, p *testkit.Project, args ...string) {
	t.Helper()
	cmd := exec.Command(testkit.NeedProgram(t, "git"), append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = p.Dir, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func runnerRoots(dir string) string {
	return fmt.Sprintf(`{"roots":[{"uri":%q}]}`, (&url.URL{Scheme: "file", Path: filepath.ToSlash(dir)}).String())
}

// runnerCallFrom calls run_test as a client whose root is dir.
func runnerCallFrom(t *testing.T, s *testkit.Session, dir, args string) testkit.JSON {
	t.Helper()
	call := s.Start("tools/call", `{"name":"run_test","arguments":`+args+`}`)
	s.SendLine(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, s.WaitNotification("roots/list").ID, runnerRoots(dir)))
	result := call.Wait().Result
	if result.Get("structuredContent") == "" {
		t.Fatalf("run_test %s: %s", args, result)
	}
	return result.Get("structuredContent")
}

// The server is started for the first checkout, which stays green throughout.
func TestRunTestMonorepoFromAWorktree(t *testing.T) {
	t.Parallel()
	first, tree := testkit.NewProject(t), testkit.NewProject(t)
	tree.Dir = tree.Path("new feature")
	runnerFiles(first, map[string]string{
		"go.work":              "go 1.22\n\nuse (\n\t./api // the server\n)\n",
		"api/go.mod":           "module example.com/api\n\ngo 1.22\n",
		"api/price.go":         "package api\n\nfunc Price(n int) int { return 10 * n }\n",
		"api/price_test.go":    "package api\nimport \"testing\"\nfunc TestOne(t *testing.T) { if Price(1) != 10 { t.Fail() } }\n",
		"package.json":         `{"private":true,"workspaces":["web"],"scripts":{"test":"npm test --workspaces"}}`,
		"web/package.json":     `{"type":"module","scripts":{"test":"CURRENCY=EUR vitest run"}}`,
		"web/src/price.ts":     "export const price = (n: number): number => 10 * n;\n",
		"web/src/one.test.ts":  "import { expect, test } from 'vitest';\ntest('one', () => expect(process.env.CURRENCY).toBe('EUR'));\n",
		"ml/pyproject.toml":    "[tool.pytest.ini_options]\n",
		"ml/price.py":          "def price(n):\n    return 10 * n\n",
		"ml/tests/test_one.py": "import shutil\ndef test_one():\n    assert '.venv' in shutil.which('python')\n",
	})
	runnerGit(t, first, "init", "-q")
	runnerGit(t, first, "add", ".")
	runnerGit(t, first, "commit", "-qm", "Start")
	runnerGit(t, first, "worktree", "add", "-qb", "feature", tree.Dir)
	runnerNeeds(t, tree, "vitest")
	runnerVenv(t, tree, "ml/.venv", "pytest")
	s := first.Serve(testkit.Args("--dir", first.Dir), testkit.Capabilities(`{"roots":{}}`))
	run := func(args string) testkit.JSON {
		t.Helper()
		return runnerCallFrom(t, s, tree.Dir, args)
	}

	runnerFiles(tree, map[string]string{
		"api/bulk_test.go":      "package api\nimport \"testing\"\nfunc TestBulk(t *testing.T) { t.Run(\"ten (10)\", func(t *testing.T) { if Price(10) != 90 { t.Error(Price(10)) } }) }\n",
		"web/src/bulk.test.ts":  "import { expect, test } from 'vitest';\nimport { price } from './price';\ntest('ten (10)', () => expect(price(10)).toBe(90));\n",
		"ml/tests/test_bulk.py": "from price import price\ndef test_ten():\n    assert price(10) == 90\n",
	})
	red := run(`{}`)
	runnerWant(t, red, "success=false", "passed=3", "failed=3", "notRun=", runnerFolder(t, tree.Dir))
	wireEqual(t, "files", fmt.Sprint(red.Get("failures").Pluck("file"), red.Get("failures").Pluck("line")),
		`["api/bulk_test.go" "ml/tests/test_bulk.py" "web/src/bulk.test.ts"] [3 3 3]`)

	tree.Write("api/price.go", "package api\n\nfunc Price(n int) int { return 10 * (n - n/10) }\n")
	runnerWant(t, run(`{"path":"api","filter":`+string(red.Get("failures.0.name"))+`}`), "success=true", "passed=1", `notRun.0.paths=["ml","web"]`)
	tree.Write("ml/price.py", "def price(n):\n    return 10 * (n - n // 10)\n")
	runnerWant(t, run(`{"failed_only":true}`), "success=false", "passed=2", "failed=1", `failures.0.file="web/src/bulk.test.ts"`)
	tree.Write("web/src/price.ts", "export const price = (n: number): number => 10 * (n - Math.floor(n / 10));\n")
	runnerWant(t, run(`{"failed_only":true}`), "success=true", "passed=1", `command="cd web && node ../node_modules/vitest/vitest.mjs run '--testNamePattern=^ ?ten \\(10\\)$'"`)
	green := run(`{}`)
	runnerWant(t, green, "success=true", "passed=6", "notRun=", "note=", runnerFolder(t, tree.Dir))
	runnerSmall(t, green, 300)

	runnerWant(t, runnerCallFrom(t, s, first.Dir, `{"path":"api"}`), "passed=1", runnerFolder(t, first.Dir))
	elsewhere := runnerCallFrom(t, s, t.TempDir(), `{"path":"api"}`)
	runnerWant(t, elsewhere, runnerFolder(t, first.Dir))
	wireHas(t, elsewhere.Get("note").Str(), "The client works in")

	// From protocol 2026-07-28 on, the question is a result, and its answer comes with the call's repeat.
	stateless := first.Serve(testkit.Version("2026-07-28"), testkit.Capabilities(`{"roots":{}}`))
	const call = `{"name":"run_test","arguments":{"path":"api"}`
	runnerWant(t, stateless.Request("tools/call", call+`}`).Result, `inputRequests.roots.method="roots/list"`)
	answered := stateless.Request("tools/call", call+`,"inputResponses":{"roots":`+runnerRoots(tree.Dir)+`}}`)
	runnerWant(t, answered.Result.Get("structuredContent"), "passed=2", runnerFolder(t, tree.Dir))
}

func TestRunTestIsNeverFalselyGreen(t *testing.T) {
	t.Parallel()
	const (
		goPass   = "package a\nimport \"testing\"\nfunc TestA(*testing.T) {}\n"
		goFail   = "package a\nimport \"testing\"\nfunc TestB(t *testing.T) { t.Error(\"no\") }\n"
		nodePass = "require('node:test').test('a', () => {});\n"
		tsFail   = "import { test } from 'node:test';\ntest('b', (): void => { throw new Error('no'); });\n"
	)
	for _, c := range []struct {
		name, needs string
		files       map[string]string
		wants       []string
	}{
		{"a nested module, outside go.work", "go", map[string]string{"go.work": "go 1.22\nuse .\n", "go.mod": "module a\n", "a_test.go": goPass, "x/go.mod": "module x\n", "x/b_test.go": goFail},
			[]string{"success=false", "passed=1", `failures.0.file="x/b_test.go"`}},
		{"a build tag", "go", map[string]string{"go.mod": "module a\n", "a_test.go": "//go:build !plan9 || linux\n\n" + goPass, "b_test.go": "// Slow.\n\n//go:build integration\n\n" + goFail},
			[]string{"success=true", `notRun.0.paths=["b_test.go"]`}},
		{"a language with no runner", "go", map[string]string{"go.mod": "module a\n", "a_test.go": goPass, "src/test/java/ATest.java": ""},
			[]string{"success=false", "passed=1", `notRun.0.paths=["src/test/java/ATest.java"]`}},
		{"a runner that is not installed", "go", map[string]string{"go.mod": "module a\n", "a_test.go": goPass, "web/package.json": `{"scripts":{"test":"absent-runner"}}`, "web/a.test.js": ""},
			[]string{"success=false", "passed=1", `notRun.0.paths=["web"]`}},
		{"TypeScript, whether Node can run it or not", "node", map[string]string{"package.json": `{"scripts":{"test":"node --test"}}`, "a.test.js": nodePass, "b.test.ts": tsFail},
			[]string{"success=false", "passed=1", `failures.0.file="b.test.ts"`}},
		{"TypeScript with tsx", "tsx", map[string]string{"package.json": `{}`, "a.test.js": nodePass, "b.test.ts": tsFail},
			[]string{"success=false", "passed=1", `failures.0.name="b"`, "failures.0.line=2"}},
		{"files that the script leaves out", "node", map[string]string{"package.json": `{"scripts":{"test":"node --test *.test.js"}}`, "a.test.js": nodePass, "b.test.ts": tsFail},
			[]string{"success=true", `notRun.0.paths=["b.test.ts"]`}},
		{"files that no script runs", "node", map[string]string{"a.test.js": nodePass, "b.spec.tsx": ""},
			[]string{"success=false", "passed=1", `notRun.0.paths=["b.spec.tsx"]`}},
		{"a runner that finds none of its files", "mocha", map[string]string{"go.mod": "module a\n", "a_test.go": goPass, "package.json": `{"scripts":{"test":"mocha"}}`, "src/a.test.js": ""},
			[]string{"success=false", "passed=1", `notRun.0.paths=["src/a.test.js"]`}},
		{"a step before the tests", "node", map[string]string{"package.json": `{"scripts":{"pretest":"node -e 'console.log(7); process.exit(3)'","test":"node --test"}}`, "a.test.js": nodePass},
			[]string{"success=false", "exitCode=3", "passed=0", `output="7"`, `notRun.0.paths=["."]`}},
		{"a step after them", "node", map[string]string{"package.json": `{"scripts":{"test":"node --test && node -e 'process.exit(3)'"}}`, "a.test.js": nodePass},
			[]string{"success=false", "exitCode=3", "passed=1"}},
		{"a script for a shell", "npm", map[string]string{"package.json": `{"scripts":{"test":"node --test; exit 4"}}`, "a.test.js": nodePass},
			[]string{"success=false", "exitCode=4", `command="npm test"`}},
		{"a hook, and a reporter of the script's", "mocha", map[string]string{"package.json": `{"scripts":{"test":"mocha --reporter dot --recursive checks"}}`,
			"checks/a.js": "it('a', () => {});", "checks/in/b.js": "describe('b', () => {\nbefore(() => { throw new Error('no'); }); it('c', () => {}); });"},
			[]string{"success=false", "passed=1", `failures.0.name="checks/in/b.js"`, "failures.0.line=2"}},
		{"a flag that Postern gives too", "vitest", map[string]string{"package.json": `{"scripts":{"test":"vitest --run --reporter=dot"}}`,
			"a.test.js": "import { test } from 'vitest'; test('a', () => { Promise.reject(new Error('late')); });"},
			[]string{"success=false", "passed=1", `failures.0.file="a.test.js"`}},
		{"a folder that Django does not search", "django", map[string]string{"manage.py": "import django.conf, django.core.management as m\ndjango.conf.settings.configure()\nm.execute_from_command_line()\n",
			"test_a.py": "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass\n", "more/test_b.py": "raise Exception()\n"},
			[]string{"success=true", "passed=1", `notRun.0.paths=["more/test_b.py"]`}},
		{"a bundle", "bundle", map[string]string{"Gemfile": "gem 'minitest'\ngem 'rspec'\n", "spec/a_spec.rb": "RSpec.describe('a') { it('b') {} }",
			"test/a_test.rb": "require 'minitest/autorun'\nclass A < Minitest::Test\n  def test_a = flunk\nend\n"},
			[]string{"success=false", "passed=1", `failures.0.name="A#test_a"`, "failures.0.line=3"}},
		{"a Cargo workspace", "cargo", map[string]string{"Cargo.toml": "[workspace]\nmembers = ['a', 'b']\n", "a/Cargo.toml": "[package]\nname = 'a'\nversion = '0.1.0'\n", "a/src/lib.rs": "#[test] fn a() {}",
			"b/Cargo.toml": "[package]\nname = 'b'\nversion = '0.1.0'\n", "b/src/lib.rs": "/// ```\n/// assert!(false);\n/// ```\npub fn b() {}\n#[test] fn c() { panic!() }"},
			[]string{"success=false", "passed=1", "failed=2", `failures.0.file="b/src/lib.rs"`, "failures.0.line=5", `failures.1.file="b/src/lib.rs"`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			runnerNeeds(t, p, c.needs)
			runnerFiles(p, c.files)
			runnerWant(t, p.Serve().OK("run_test", `{}`), c.wants...)
		})
	}
}

// runnerPolicyCases counts the cases of the demo in a folder.
func runnerPolicyCases(t *testing.T, p *testkit.Project, dir string) int {
	t.Helper()
	cases := strings.Count(p.Read(dir+"/shop.policy.json"), `"expect"`)
	if cases == 0 {
		t.Fatal("the demo has no policy test")
	}
	return cases
}

func TestRunTestPolicyTestsAreOneSuiteOfMany(t *testing.T) {
	t.Parallel()
	p, tree := runnerProject(t, "cargo"), testkit.NewProject(t)
	runnerNeeds(t, p, "cargo")
	p.MustRun("demo", "--dir", "shop")
	cases := runnerPolicyCases(t, p, "shop")
	p.Write("shop/mcp.config.json", strings.Replace(p.Read("shop/mcp.config.json"), `"dev": {`, `"dev": { "root": "..",`, 1))
	runnerGit(t, p, "init", "-q")
	runnerGit(t, p, "add", ".")
	runnerGit(t, p, "commit", "-qm", "Start")
	runnerGit(t, p, "worktree", "add", "-qb", "feature", tree.Dir)
	s := p.Serve(testkit.Args("--dir", "shop"), testkit.Capabilities(`{"roots":{}}`))
	runnerWant(t, runnerCallFrom(t, s, p.Dir, `{}`), "success=false", fmt.Sprint("passed=", cases+1), "failed=1", `failures.0.name="Add"`)

	// They cannot speak for another checkout's manifest, unless it is the same.
	tree.Write("src/lib.rs", strings.Replace(tree.Read("src/lib.rs"), "- ", "+ ", 1))
	runnerWant(t, runnerCallFrom(t, s, tree.Dir, `{}`), "success=true", fmt.Sprint("passed=", cases+2))
	tree.Write("shop/mcp.config.json", strings.Replace(tree.Read("shop/mcp.config.json"), `{ "owner_column": "rep_id" }`, `{ "exempt": true }`, 1))
	differs := runnerCallFrom(t, s, tree.Dir, `{}`)
	runnerWant(t, differs, "success=false", "passed=2", "failed=0")
	wireHas(t, differs.Get("notRun.0.reason").Str(), "this checkout's differs")
}

func TestRunTestNamesPolicyFilesThatAreNotItsOwn(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.MustRun("demo", "--dir", ".")
	cases := runnerPolicyCases(t, p, ".")
	p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `"dev": {`, `"dev": { "test": {"exclude": ["infra"]},`, 1))
	runnerFiles(p, map[string]string{"infra/bucket.policy.json": `{"Statement":[]}`, "blog/mcp.config.json": "{}", "blog/a.policy.json": "{}"})
	s := p.Serve()
	runnerWant(t, s.OK("run_test", `{}`), "success=true", fmt.Sprint("passed=", cases), `notRun.0.paths=["blog/a.policy.json"]`, `notRun.1.paths=["infra"]`)
	const broken = `failures.0.name="infra/bucket.policy.json"`
	runnerWant(t, s.OK("run_test", `{"path":"infra"}`), "success=false", broken)
	runnerWant(t, s.OK("run_test", `{"filter":"infra/bucket.policy.json"}`), "success=false", broken)
}

func TestRunTestVerboseKeepsWhatTestsPrint(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	runnerFiles(p, map[string]string{"go.mod": "module a\n", "a_test.go": "package a\nimport \"testing\"\nfunc TestA(*testing.T) { println(\"a clue\") }\n"})
	s := p.Serve()
	wireLacks(t, string(s.OK("run_test", `{}`)), "a clue")
	wireHas(t, s.OK("run_test", `{"verbose":true}`).Get("output").Str(), "a clue")
}
