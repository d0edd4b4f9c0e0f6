package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// runnerProject copies a sample with one passing, one failing and one skipped test. It has no manifest.
func runnerProject(t *testing.T, sample string) *testkit.Project {
	t.Helper()
	p := testkit.NewProject(t)
	if err := os.CopyFS(p.Dir, os.DirFS(filepath.Join("..", "testdata", "runners", sample))); err != nil {
		t.Fatal(err)
	}
	return p
}

// runnerWant checks the values at paths of a result, given as path=JSON.
func runnerWant(t *testing.T, result testkit.JSON, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if path, value, _ := strings.Cut(want, "="); string(result.Get(path)) != value {
			t.Fatalf("want %s in %s", want, result)
		}
	}
}

// runnerNeeds makes sure of a sample's real runner, and lets the project find it.
func runnerNeeds(t *testing.T, p *testkit.Project, sample string) {
	t.Helper()
	switch sample {
	case "vitest", "jest", "mocha", "tsx":
		testkit.NeedProgram(t, "node")
		modules, _ := filepath.Abs("../testdata/runners/node_modules")
		_, err := os.Stat(filepath.Join(modules, sample))
		testkit.Need(t, err == nil, "run npm ci in testdata/runners")
		testkit.Need(t, os.Symlink(modules, p.Path("node_modules")) == nil, "symbolic links")
	case "django":
		runnerVenv(t, p, ".venv", "django, coverage")
	case "minitest":
		testkit.NeedProgram(t, "ruby")
	case "cargo":
		testkit.NeedProgram(t, "cargo")
		home, _ := os.UserHomeDir() // where rustup has its toolchains
		p.Env = append(p.Env, "RUST_BACKTRACE=1", "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
	default:
		testkit.NeedProgram(t, sample)
	}
}

// runnerVenv makes a real virtual environment, from a Python that has the modules.
func runnerVenv(t *testing.T, p *testkit.Project, dir, modules string) {
	t.Helper()
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(python, "-c", "import venv, "+modules).Run() == nil {
			if out, err := exec.Command(python, "-m", "venv", "--without-pip", "--system-site-packages", p.Path(dir)).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			return
		}
	}
	testkit.Need(t, false, "no python3 has "+modules)
}

const (
	runnerOddScript = `describe("outer (x)", () => { it("a+b [1", () => { throw new Error("odd"); }); it("fine", () => {}); });`
	runnerUnusedJS  = "\nfunction unused(a) {\n  return a;\n}\n"
	runnerUnusedPy  = "\n\ndef unused(a):\n    return a\n"
	runnerUnusedRb  = "\ndef unused(a)\n  a\nend\n"
)

// Each sample gets a file with one failing test whose name is no regular expression for itself, and a function
// that no test runs.
var runnerSamples = []struct {
	sample, source, test string
	line                 int
	oddFile, odd         string
	unused, uncovered    string
}{
	{"go", "calc/calc.go", "calc/calc_test.go", 14, "calc/odd_test.go",
		`package calc; import "testing"; func TestIt(t *testing.T) { t.Run("a (b)", func(t *testing.T) { t.Error("odd") }); t.Run("fine", func(*testing.T) {}) }`,
		"\nfunc Unused(a int) int { return a }\n", "7"},
	{"phpunit", "src/calc.php", "tests/CalcTest.php", 8, "tests/OddTest.php", `<?php namespace App\Tests; class OddTest extends \PHPUnit\Framework\TestCase {
		/** @dataProvider rows */ public function testIt($ok) { $this->assertTrue($ok, 'odd'); }
		public static function rows() { return ['a/b (c' => [false], 'fine' => [true]]; } }`, "function unused($a) { return $a; }\n", "4"},
	{"pytest", "calc.py", "tests/test_calc.py", 10, "tests/test_odd.py",
		"import pytest\nclass TestIt:\n  @pytest.mark.parametrize('a', ['a (b) or', 'fine'])\n  def test_it(self, a): assert a == 'fine', 'odd'\n", runnerUnusedPy, "10"},
	{"django", "shop/calc.py", "shop/tests/test_calc.py", 12, "shop/tests/test_odd.py",
		"import unittest\nclass Odd(unittest.TestCase):\n  def test_it(self):\n    with self.subTest(a='(b)'): self.fail('odd')\n  def test_fine(self): pass\n", runnerUnusedPy, "10"},
	{"node", "calc.js", "test/calc.test.js", 8, "test/odd.test.js", `import { describe, it } from "node:test";
		describe("outer", () => { it("a+b [1", (t) => t.test("(c)", () => { throw new Error("odd"); })); it("fine", () => {}); });`, runnerUnusedJS, "4-6"},
	{"vitest", "calc.js", "test/calc.test.js", 8, "test/odd.test.js", `import { describe, it } from "vitest";` + runnerOddScript, runnerUnusedJS, "4-6"},
	{"jest", "calc.js", "test/calc.test.js", 8, "test/odd.test.js", runnerOddScript, runnerUnusedJS, "5"},
	{"mocha", "calc.js", "test/calc.test.js", 8, "test/odd.test.js", runnerOddScript, runnerUnusedJS, "4-6"},
	{"cargo", "src/lib.rs", "tests/calc.rs", 8, "tests/odd.rs", `mod inner { #[test] fn it() { panic!("odd") } } #[test] fn fine() {}`, "", ""},
	{"rspec", "lib/calc.rb", "spec/calc_spec.rb", 8, "spec/odd_spec.rb", `RSpec.describe("a+b (c") { it { raise "odd" }; it("fine") {} }`, runnerUnusedRb, "10"},
	{"minitest", "lib/calc.rb", "test/calc_test.rb", 9, "test/odd_test.rb",
		`require "minitest/autorun"; describe("outer") { it("a/b (c") { raise "odd" }; it("fine") {} }`, runnerUnusedRb, "10"},
}

func TestRunTestLoop(t *testing.T) {
	t.Parallel()
	for _, c := range runnerSamples {
		t.Run(c.sample, func(t *testing.T) {
			t.Parallel()
			p := runnerProject(t, c.sample)
			runnerNeeds(t, p, c.sample)
			s := p.Serve()
			run := func(args string, values ...any) testkit.JSON {
				t.Helper()
				return s.OK("run_test", fmt.Sprintf(args, values...))
			}
			s.Refused("run_test", `{"failed_only":true}`, "No failure")
			file := fmt.Sprintf("failures.0.file=%q", c.test)
			red := run(`{}`)
			runnerWant(t, red, "success=false", "passed=1", "failed=1", "skipped=1", "coverage=", "failures.1=", "notRun=", `output=""`, `errorOutput=""`,
				file, fmt.Sprint("failures.0.line=", c.line), runnerFolder(t, p.Dir))
			wireHas(t, red.Get("failures.0.name").Str(), "Add")
			wireHas(t, red.Get("failures.0.message").Str(), "the sum is")
			runnerSmall(t, red, 550)

			p.Write(c.source, strings.Replace(p.Read(c.source), "- ", "+  ", 1)+c.unused)
			p.Write(c.oddFile, c.odd)
			odd := run(`{"path":%q}`, c.oddFile)
			runnerWant(t, odd, "failed=1", fmt.Sprintf("failures.0.file=%q", c.oddFile))
			name := "failures.0.name=" + string(odd.Get("failures.0.name"))
			runnerWant(t, run(`{"filter":%s}`, odd.Get("failures.0.name")), "passed=0", "failed=1", name)
			runnerWant(t, run(`{"failed_only":true}`), "passed=1", "failed=1", name) // Add, from the first run, passes now
			runnerWant(t, run(`{"failed_only":true}`), "passed=0", "failed=1", name)
			if err := os.Remove(p.Path(c.oddFile)); err != nil {
				t.Fatal(err)
			}

			green := run(`{"coverage":true,"path":%q}`, filepath.Dir(c.test))
			runnerWant(t, green, "success=true", "exitCode=0", "passed=2", "failed=0", "skipped=1", "failures=[]", "notRun=")
			runnerSmall(t, green, 400)
			if c.uncovered == "" {
				wireHas(t, green.Get("note").Str(), "no coverage")
			} else {
				runnerWant(t, green, "note=")
				wireHas(t, string(green.Get("uncovered")), fmt.Sprintf(`{"file":%q,"lines":%q}`, c.source, c.uncovered))
				wireLacks(t, string(green.Get("uncovered")), c.test)
				if covered := green.Get("coverage"); covered == "" || covered == "0" || covered == "100" {
					t.Errorf("the coverage is wrong in %s", green)
				}
			}
			runnerWant(t, run(`{"filter":"Double","path":%q}`, c.test), "success=true", "passed=1")
			none := run(`{"filter":"--version"}`)
			runnerWant(t, none, "success=false", "passed=0", "failed=0")
			wireHas(t, none.Get("note").Str(), "filter")

			lines := strings.Split(p.Read(c.test), "\n")
			lines[3] = "x = = 1"
			p.Write(c.test, strings.Join(lines, "\n"))
			broken := run(`{}`)
			runnerWant(t, broken, "success=false", file, "failures.0.line=4")
			wireLacks(t, broken.Get("failures.0.message").Str(), "/usr/share/rubygems", "dist-packages", "node:internal", "<frozen")
			runnerWant(t, run(`{"filter":%s}`, broken.Get("failures.0.name")), "success=false", file, "failures.0.line=4")
		})
	}
}

// runnerFolder is the want for a result that names dir as the one tested.
func runnerFolder(t *testing.T, dir string) string {
	t.Helper()
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("folder=%q", resolved)
}

// runnerSmall bounds a result's size, less its folder's.
func runnerSmall(t *testing.T, result testkit.JSON, most int) {
	t.Helper()
	if size := len(result) - len(result.Get("folder")); size > most {
		t.Errorf("%d bytes are over %d: %s", size, most, result)
	}
}

func TestRunTestGoBreakage(t *testing.T) {
	t.Parallel()
	p := runnerProject(t, "go")
	s := p.Serve()
	runnerWant(t, s.OK("run_test", `{"filter":"TestAdd/none"}`), "success=false", "passed=0", "failed=0")
	p.Write("calc/calc.go", "package calc\n\nfunc Add(a, b int) int { return c }\nfunc Double(a int) int { return 4 }\n")
	runnerWant(t, s.OK("run_test", `{"path":"./..."}`), "failed=1", `failures.0.file="calc/calc.go"`, "failures.0.line=3", `failures.0.message="undefined: c"`)
	p.Write("calc/calc.go", "package calc\n\nfunc Add(a, b int) int { return 3 }\nfunc Double(a int) int { panic(a) }\n")
	runnerWant(t, s.OK("run_test", `{}`), "failed=1", `failures.0.name="TestDouble"`, `failures.0.file="calc/calc.go"`, "failures.0.line=4")
}

func TestRunTestRefusals(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Env = append(p.Env, "PATH="+t.TempDir())
	testkit.Need(t, os.Symlink(t.TempDir(), p.Path("out")) == nil, "symbolic links")
	s := p.Serve()
	s.Refused("run_test", `{}`, "No test runner", "dev.test")
	p.Write("go.mod", "module m\n")
	s.Refused("run_test", `{}`, `"go" was not found`)
	for _, args := range []string{
		`{"path":"/"}`, `{"path":"../x"}`, `{"path":"a\\..\\..\\x"}`, `{"path":"out"}`, `{"path":"out/..."}`, `{"path":"-v"}`,
		`{"path":"missing"}`, `{"filter":"a\nb"}`, `{"timeout":"soon"}`, `{"filtre":"a"}`,
		`{"filter":"a","failed_only":true}`, `{"cancel":true}`,
	} {
		if r := s.Call("run_test", args); r.Err == nil || r.Err.Code != -32602 {
			t.Errorf("%s: got %s, want -32602", args, r.Raw)
		}
	}
}
