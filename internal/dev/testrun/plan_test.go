package testrun

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
)

// projectOf makes the files, each given as a name or as name=text.
func projectOf(t *testing.T, files ...string) *project.Project {
	t.Helper()
	root := t.TempDir()
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		name = filepath.Join(root, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return &project.Project{Root: root}
}

// planned spells a plan: its commands, then what it leaves out, with "!" for what bars success.
func planned(config manifest.DevTest, p *project.Project, req Request) string {
	pl, err := makePlan(config, p, req, nil)
	if err != nil {
		return strings.ReplaceAll(err.Error(), p.Root, "")
	}
	var parts []string
	for _, j := range pl.jobs {
		for _, st := range j.allSteps() {
			if _, typed, ok := commandLine(j, st, false, ""); ok {
				parts = append(parts, strings.Join(append(st.env, display(j.dir, typed)), " "))
			}
		}
	}
	for _, o := range pl.notRun {
		parts = append(parts, fmt.Sprint(map[bool]string{true: "!", false: "-"}[o.blocks], o.Paths))
	}
	return strings.Join(parts, "; ")
}

func scripts(members string) string { return `package.json={"scripts":{` + members + `}}` }

func TestPlans(t *testing.T) {
	const crate, vitest = "Cargo.toml=[package]\nname = 'a'", `package.json={"scripts":{"test":"vitest run"}}`
	mixed := []string{"api/go.mod=module example.com/api", "api/a/a_test.go", "api/a/a.go", "web/" + vitest, "web/src/a.test.ts", "web/lib/b.ts", "ml/tests/test_a.py", "ml/a.py"}
	for _, c := range []struct {
		name   string
		files  []string
		config manifest.DevTest
		req    Request
		want   string
	}{
		{name: "side by side", files: mixed, want: "cd api && go test ./...; cd ml && pytest; cd web && vitest run"},
		{name: "a path finds its project", files: mixed, req: Request{Path: "web/src"}, want: "cd web && vitest run ./src; -[api ml]"},
		{name: "a Go file is its package", files: mixed, req: Request{Path: "api/a/a.go"}, want: "cd api && go test ./a; -[ml web]"},
		{name: "coverage of code runs its project", files: mixed, req: Request{Path: "web/lib", Coverage: true}, want: "cd web && vitest run; -[api ml]"},
		{name: "a file as filter", files: mixed, req: Request{Filter: "ml/tests/test_a.py"}, want: "cd ml && pytest ./tests/test_a.py; -[api web]"},
		{name: "a package as filter", files: mixed, req: Request{Filter: "example.com/api/a"}, want: "cd api && go test ./a/...; -[ml web]"},
		{name: "one runner", files: mixed, config: manifest.DevTest{Runner: "Go"}, want: "cd api && go test ./...; -[ml web]"},
		{name: "a command", files: mixed, config: manifest.DevTest{Command: []string{"make"}}, req: Request{Path: "web"}, want: "make ./web"},
		{name: "a runner's command", files: mixed, config: manifest.DevTest{Runner: "pytest", Command: []string{"uv", "run", "pytest"}}, want: "uv run pytest; -[api web]"},
		{name: "excluded", files: mixed, config: manifest.DevTest{Exclude: []string{"w*/", "ml"}}, want: "cd api && go test ./...; -[ml web]"},
		{name: "a nested module", files: []string{"go.mod", "a_test.go", "x/go.mod", "x/a_test.go"}, want: "go test ./...; cd x && go test ./..."},
		{name: "two languages in a folder", files: []string{"go.mod", vitest, "a.test.js"}, want: "go test ./...; vitest run"},
		{name: "a Cargo workspace", files: []string{"Cargo.toml=[workspace]", "a/" + crate, "a/src/lib.rs", "b/" + crate, "b/tests/it.rs", "target/CACHEDIR.TAG", "target/c/" + crate},
			want: "cd a && cargo test; cd b && cargo test"},
		{name: "an npm workspace", files: []string{scripts(`"test":"npm test --workspaces"`), "p/a/" + vitest, "p/b/package.json={}", "p/b/b.test.js"},
			want: "cd p/a && vitest run; cd p/b && node --test ./b.test.js"},
		{name: "a workspace's own runner", files: []string{`package.json={"devDependencies":{"jest":"1"},"scripts":{"test":"pnpm -r test"}}`, "p/package.json={}", "p/a.test.js"}, want: "cd p && jest"},
		{name: "a root that runs its members", files: []string{vitest, "p/a/package.json={}", "p/a/a.test.js", "p/b/" + vitest}, want: "vitest run '--exclude=p/b/**'; cd p/b && vitest run"},
		{name: "TypeScript under Node", files: []string{scripts(`"test":"node --test"`), "a.test.js", "src/b.test.ts", "test/c.d.ts", "node_modules/tsx/package.json"},
			want: "node --test --import=tsx ./a.test.js ./src/b.test.ts"},
		{name: "Django", files: []string{"manage.py=django", "requirements.txt=Django", "shop/tests.py"}, want: "python3 manage.py test"},
		{name: "pytest-django", files: []string{"pytest.ini=DJANGO_SETTINGS_MODULE", "src/manage.py=django", "src/test_a.py"}, want: "pytest"},
		{name: "a bundle", files: []string{"Gemfile", "spec/a_spec.rb", "test/a_test.rb", "test/test_helper.rb", "bin/rails", "test/system/b_test.rb"},
			want: "bundle exec rspec; bundle exec ruby -Ilib -Itest ./test/a_test.rb"},
		{name: "no runner of ours", files: []string{"go.mod", "app/src/test/java/ATest.java"}, want: "go test ./...; ![app/src/test/java/ATest.java]"},
		{name: "other people's", files: []string{"go.mod", "a_test.go", ".gitignore=\uFEFF# built\r\n/out/\r\ntmp*\r\n!tmp2\r\n", "out/go.mod", "a/tmp1/go.mod", "tmp2/go.mod", "vendor/a/go.mod",
			"testdata/go.mod", "env/pyvenv.cfg", "env/test_a.py", ".cache/go.mod", "tree/.git=gitdir: x", "tree/go.mod"}, want: "go test ./...; cd tmp2 && go test ./...; -[tree]"},
		{name: "a path enters any folder", files: []string{"testdata/go.mod"}, req: Request{Path: "testdata"}, want: "cd testdata && go test ./..."},
		{name: "nothing", files: []string{scripts(`"test":"echo \"Error: no test specified\" && exit 1"`)}, want: "No test runner was found"},
	} {
		got := planned(c.config, projectOf(t, c.files...), c.req)
		if got != c.want && (c.name != "nothing" || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestScripts(t *testing.T) {
	for _, c := range []struct{ scripts, path, want string }{
		{`"test":"cross-env TZ=UTC A='b c' jest --config test/jest.json --watch"`, "", "TZ=UTC A=b c jest --config test/jest.json"},
		{`"test":"mocha -r test/setup.js --exit test/*.test.js"`, "", "mocha -r test/setup.js --exit ./test/a.test.js ./test/b.test.js"},
		{`"test":"mocha -r test/setup.js --exit 'test/**/*.js'"`, "test/a.test.js", "mocha -r test/setup.js --exit ./test/a.test.js"},
		{`"test":"tsx --test --test-reporter dot \"test/*.test.js\""`, "", "node --import=tsx --test ./test/a.test.js ./test/b.test.js"},
		{`"test":"c8 --all mocha"`, "", "c8 --all mocha"},
		{`"test":"node --experimental-vm-modules node_modules/jest/bin/jest.js"`, "test", "node --experimental-vm-modules node_modules/jest/bin/jest.js ./test"},
		{`"pretest":"tsc","test":"npm run lint&&yarn unit -- --bail","lint":"eslint .","unit":"pnpm exec vitest watch","//":[]`, "", "tsc; eslint .; vitest --bail"},
		{`"test":"npm run build --workspaces && node --test"`, "", "npm run build --workspaces; node --test"},
		{`"test":"yarn mocha -r test/setup.js"`, "", "mocha -r test/setup.js"},
		{`"test":"npm run test:unit -- -w 2","test:unit":"jest"`, "", "jest -w 2"},
		{`"test":"ava"`, "test", "ava"},
		{`"test":"jest | tee log"`, "test", "npm test"},
		{`"test":"jest $ARGS"`, "", "npm test"},
		{`"test":"cd test && jest"`, "", "npm test"},
		{`"test":"npm test"`, "", "npm test"},
		{`"test":"jest 'open"`, "", "npm test"},
		{`"test":"jest",`, "", "npm test"},
	} {
		for _, start := range []string{"", "\uFEFF\r\n"} {
			p := projectOf(t, strings.Replace(scripts(c.scripts), "=", "="+start, 1), "test/a.test.js", "test/b.test.js", "test/setup.js", "test/jest.json")
			if got := planned(manifest.DevTest{}, p, Request{Path: c.path}); got != c.want {
				t.Errorf("%s:\n got %s\nwant %s", c.scripts, got, c.want)
			}
		}
	}
}

func TestFilters(t *testing.T) {
	f := &folder{project: projectOf(t, "tests/test_a.py"), dir: "."}
	for _, c := range []struct{ runner, filter, want string }{
		{"go", "TestA", `-run=TestA`},
		{"go", "TestIt/a_(b)", `-run=TestIt/a_(b)|^TestIt$/^a_\(b\)$`},
		{"go", "TestIt/*p", `-run=^TestIt$/^\*p$`},
		{"go", "TestIt/c++", `-run=^TestIt$/^c\+\+$`},
		{"jest", "a(?!b)", `--testNamePattern=a(?!b)|^a\(\?!b\)$`},
		{"mocha", "/a.b/i", `--grep=/a.b/i`},
		{"phpunit", "testA#2", `--filter=testA#2`},
		{"phpunit", "A::testA@b", `--filter=A::testA@b`},
		{"pytest", "a and not (b or c[1])", `-k=a and not (b or c[1])`},
		{"pytest", "a|b", `-k=a or b`},
		{"pytest", "tests/test_a.py::A::b", `./tests/test_a.py::A::b`},
		{"pytest", "../tests/test_a.py::b", `none`},
		{"pytest", "outer > inner", `none`},
		{"django", "a|b", `-k=a -k=b`},
		{"cargo", "src/lib.rs - add (line 4)", `-- src/lib.rs`},
		{"cargo", "--list", `none`},
	} {
		args, ok := runnerNamed(c.runner).selects(job{suite: &suite{folder: f}, path: ".", filter: c.filter}, nil)
		if !ok {
			args = []string{"none"}
		}
		if got := strings.Join(args, " "); got != c.want {
			t.Errorf("%s %s:\n got %s\nwant %s", c.runner, c.filter, got, c.want)
		}
	}
}

func FuzzScript(f *testing.F) {
	f.Add(`A=b npx jest "a b" && npm run test -- x`)
	f.Add(`pnpm exec`)
	in := &folder{project: &project.Project{Root: f.TempDir()}, dir: "."}
	f.Fuzz(func(t *testing.T, line string) {
		r := scriptReader{folder: in, scripts: map[string]string{"test": line}}
		r.read("test", nil, nil, 0)
		for _, st := range r.steps {
			if st.runner == nil || len(st.argv) == 0 {
				t.Errorf("a step has nothing to run: %+v", st)
			}
		}
	})
}
