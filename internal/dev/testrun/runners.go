package testrun

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/lazy"
)

// runner is how to start a test framework and read its results. In an argument, {report} is the file
// that read gets, and {temp} a folder that is removed afterwards.
type runner struct {
	name     string
	detect   func(folder) bool
	program  func(folder) []string // dev.test.command replaces it
	args     []string
	filter   string // the filter is joined to it
	cover    []string
	target   func(f folder, path string) []string // path is "" for every test
	read     func(io.Reader, *tally)              // nil if the results are go test's events on stdout
	coverage func() *regexp.Regexp                // finds the percentage in a line of stdout
}

var linesCovered = lazy.Regexp(`^\s*Lines\s*:\s*([\d.]+)%`)

// runners are in the order of detection.
var runners = []runner{{
	name:    "go",
	detect:  func(f folder) bool { return f.has("go.mod") },
	program: fixed("go", "test"),
	args:    []string{"-json", "-fullpath", "-count=1"},
	filter:  "-run=",
	cover:   []string{"-coverprofile={temp}/cover"},
	target:  goPackages,
}, {
	name:     "pest",
	detect:   func(f folder) bool { return f.has("vendor/bin/pest", "tests/Pest.php") },
	program:  fixed("php", "vendor/bin/pest"),
	args:     []string{"--colors=never", "--log-junit={report}"},
	filter:   "--filter=",
	cover:    []string{"--coverage-text"},
	target:   onePath,
	read:     readJUnit,
	coverage: linesCovered,
}, {
	name: "phpunit",
	detect: func(f folder) bool {
		return f.has("vendor/bin/phpunit", "phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
	},
	program:  phpunitProgram,
	args:     []string{"--colors=never", "--log-junit={report}"},
	filter:   "--filter=",
	cover:    []string{"--coverage-text"},
	target:   onePath,
	read:     readJUnit,
	coverage: linesCovered,
}, {
	name: "pytest",
	detect: func(f folder) bool {
		return f.has("pytest.ini", "conftest.py", "{.,test,tests}/{test_*,*_test,conftest}.py", "{test_*,*_test}.py") ||
			f.mentions("pytest", "pyproject.toml", "setup.cfg", "tox.ini")
	},
	program:  pytestProgram,
	args:     []string{"-q", "--color=no", "--tb=short", "--junitxml={report}", "--override-ini=junit_family=xunit1"},
	filter:   "-k=",
	cover:    []string{"--cov=.", "--cov-report=term"},
	target:   onePath,
	read:     readJUnit,
	coverage: lazy.Regexp(`^TOTAL\s.*\s([\d.]+)%`),
}, {
	name:     "vitest",
	detect:   func(f folder) bool { return f.has("vitest.config.*") || f.mentions(`"vitest`, "package.json") },
	program:  nodeScript("vitest/vitest.mjs"),
	args:     []string{"--run", "--reporter=default", "--reporter=junit", "--outputFile.junit={report}"},
	filter:   "--testNamePattern=",
	cover:    []string{"--coverage.enabled=true", "--coverage.reportOnFailure=true", "--coverage.reporter=text-summary", "--coverage.reportsDirectory={temp}/cover"},
	target:   onePath,
	read:     readJUnit,
	coverage: linesCovered,
}, {
	name:     "jest",
	detect:   func(f folder) bool { return f.has("jest.config.*") || f.mentions(`"jest"`, "package.json") },
	program:  nodeScript("jest/bin/jest.js"),
	args:     []string{"--ci", "--json", "--outputFile={report}"},
	filter:   "--testNamePattern=",
	cover:    []string{"--coverageReporters=text-summary", "--coverageDirectory={temp}/cover", "--coverage=true"},
	target:   func(f folder, name string) []string { return onePath(f, regexp.QuoteMeta(name)) },
	read:     readJest,
	coverage: linesCovered,
}, {
	name:    "node",
	detect:  func(f folder) bool { return f.has("package.json", "*.test.{js,mjs,cjs}", "test/*.{js,mjs,cjs}") },
	program: fixed("node"),
	args: []string{"--test", "--test-reporter=spec", "--test-reporter-destination=stdout",
		"--test-reporter=junit", "--test-reporter-destination={report}"},
	filter:   "--test-name-pattern=",
	cover:    []string{"--experimental-test-coverage"},
	target:   nodeFiles,
	read:     readJUnit,
	coverage: lazy.Regexp(`all files\s*\|\s*([\d.]+)`),
}}

// bare runs a dev.test.command that has no runner.
var bare = runner{filter: "--filter=", target: onePath}

// folder is a project, asked what it holds.
type folder struct{ *project.Project }

func (f folder) has(globs ...string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		found, _ := doublestar.Glob(os.DirFS(f.Root), glob)
		return len(found) > 0
	})
}

func (f folder) mentions(word string, files ...string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		text, _ := f.ReadText(file, 1<<20)
		return strings.Contains(text, word)
	})
}

func (f folder) isFile(name string) bool {
	info, err := os.Stat(filepath.Join(f.Root, name))
	return err == nil && !info.IsDir()
}

func fixed(argv ...string) func(folder) []string { return func(folder) []string { return argv } }

func phpunitProgram(f folder) []string {
	if f.isFile("vendor/bin/phpunit") {
		return []string{"php", "vendor/bin/phpunit"}
	}
	return []string{"phpunit"}
}

func pytestProgram(f folder) []string {
	for _, python := range []string{".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe", "venv/Scripts/python.exe"} {
		if f.isFile(python) {
			return []string{python, "-m", "pytest"}
		}
	}
	return []string{"pytest"}
}

// nodeScript finds a package's script as Node does, in the nearest node_modules that has it.
func nodeScript(script string) func(folder) []string {
	return func(f folder) []string {
		own := "node_modules/" + script
		for dir, name := f.Root, own; dir != filepath.Dir(dir); dir, name = filepath.Dir(dir), "../"+name {
			if f.isFile(name) {
				return []string{"node", name}
			}
		}
		return []string{"node", own}
	}
}

// onePath starts a path with "./", so that no runner takes it for a subcommand or an @file of options.
func onePath(_ folder, name string) []string {
	if name == "" {
		return nil
	}
	return []string{"./" + name}
}

func goPackages(f folder, name string) []string {
	if f.isFile(name) {
		return []string{"./" + path.Dir(name)}
	}
	return []string{"./" + path.Join(name, "...")}
}

// nodeFiles lists a folder's tests, since Node 20 takes no glob and Node 22 no folder.
func nodeFiles(f folder, name string) []string {
	const tests = "**/{test/**/*,test,test-*,*[._-]test}.{js,mjs,cjs}"
	if name == "" || f.isFile(name) {
		return onePath(f, name)
	}
	var files []string
	_ = fs.WalkDir(os.DirFS(f.Root), name, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && doublestar.MatchUnvalidated(tests, file) {
			files = append(files, "./"+file)
		}
		return nil
	})
	if files == nil {
		return onePath(f, name)
	}
	return files
}
