package testrun

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// runner is how to find a test framework, start it and read its results. In an argument, {temp} is a
// folder that holds the adapters and is removed afterwards, and {report} the file there that read gets.
type runner struct {
	name   string
	family *family
	// declared finds a file that makes a folder a project of this runner's. hinted finds a weaker sign.
	declared, hinted func(*folder) bool

	program func(*folder) []string // dev.test.command or a test script replaces it
	args    []string               // these only shape the report, so a result's command leaves them out
	env     func(*folder) []string
	targets func(j job, st step) []string
	// selects returns the arguments that choose the tests, targets among them, unless none can match.
	selects func(j job, targets []string) ([]string, bool)
	// cover adds what measures coverage to the program, which comes with args.
	cover func(f *folder, argv []string) []string

	read   func(io.Reader, *tally)              // for results in a report
	stream func(*tally, *headTailBuffer) stream // for results on stdout
	merged bool                                 // stream reads stderr too
	// namesFiles is whether the results tell which files ran.
	namesFiles bool
	// empty matches the output of a runner that fails only because it found no test.
	empty func() *regexp.Regexp
}

// stream reads results from a runner's output, and passes on what a person would see of it.
type stream interface {
	line([]byte)
	end()
}

// runners are in the order of detection.
var runners = []*runner{{
	name: "go", family: goFiles,
	declared: has("go.mod"),
	program:  fixed("go", "test"),
	args:     []string{"-json", "-fullpath", "-count=1"},
	env:      goWorkspace,
	targets:  goPackages,
	selects:  byPattern("-run=", goName),
	cover:    adding("-coverprofile={temp}/cover.out"),
	stream:   newGoEvents,
	empty:    lazy.Regexp(`no packages to test`),
}, {
	name: "pest", family: phpFiles,
	declared: func(f *folder) bool { return f.holds("vendor/bin/pest") || f.holds("tests/Pest.php") },
	program:  fixed("php", "vendor/bin/pest"),
	args:     []string{"--colors=never", "--log-junit={report}"},
	targets:  onePath,
	selects:  phpSelects,
	cover:    adding("--coverage-clover={temp}/cover.xml"),
	read:     readJUnit,
	empty:    lazy.Regexp(`No tests (executed|found)`),
}, {
	name: "phpunit", family: phpFiles,
	declared: func(f *folder) bool {
		return f.holds("vendor/bin/phpunit") || f.has("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
	},
	program: phpunitProgram,
	args:    []string{"--colors=never", "--log-junit={report}"},
	targets: onePath,
	selects: phpSelects,
	cover:   adding("--coverage-clover={temp}/cover.xml"),
	read:    readJUnit, namesFiles: true,
	empty: lazy.Regexp(`No tests executed`),
}, {
	name: "pytest", family: pythonFiles,
	declared: isPytestProject,
	hinted:   has("pyproject.toml", "setup.py", "requirements.txt", ".venv", "venv"),
	program:  pytestProgram,
	args:     []string{"-q", "--color=no", "--tb=short", "--junitxml={report}", "--override-ini=junit_family=xunit1", "--override-ini=junit_logging=out-err"},
	env:      fixed("COVERAGE_FILE={temp}/coverage"),
	targets:  skipping("--ignore=", ""),
	selects:  pytestSelects,
	cover:    adding("--cov=.", "--cov-report=xml:{temp}/cover.xml"),
	read:     readJUnit, namesFiles: true,
	empty: lazy.Regexp(`(?m)^(no tests ran|\d+ deselected(, \d+ warnings?)?) in `),
}, {
	name: "django", family: pythonFiles,
	declared: func(f *folder) bool {
		// pytest-django's settings may be above manage.py.
		return f.mentions("django", "manage.py") && f.nearest(func(f *folder) bool {
			return f.mentions("DJANGO_SETTINGS_MODULE", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini") && isPytestProject(f)
		}) == nil
	},
	program: func(f *folder) []string { return []string{python(f), "manage.py", "test"} },
	args:    []string{"--noinput", "--no-color", "--verbosity=2"},
	env:     fixed("PYTHONUNBUFFERED=1", "PYTHON_COLORS=0"),
	targets: djangoLabel,
	selects: djangoSelects,
	cover:   djangoCover,
	stream:  newUnittestOutput, merged: true, namesFiles: true,
	empty: lazy.Regexp(`Ran 0 tests`),
}, {
	name: "vitest", family: scriptFiles,
	declared: has("vitest.{config,workspace}.*"),
	hinted:   dependsOn(`"vitest`),
	program:  nodeScript("vitest"),
	args:     []string{"--run", "--reporter=default", "--reporter=junit", "--outputFile.junit={report}"},
	targets:  skipping("--exclude=", "/**"),
	selects:  byPattern("--testNamePattern=", vitestName),
	cover:    adding("--coverage.enabled=true", "--coverage.reportOnFailure=true", "--coverage.reporter=lcovonly", "--coverage.reportsDirectory={temp}/cover"),
	read:     readJUnit, namesFiles: true,
	empty: lazy.Regexp(`No test files found`),
}, {
	name: "jest", family: scriptFiles,
	declared: has("jest.config.*"),
	hinted:   dependsOn(`"jest"`),
	program:  nodeScript("jest"),
	args:     []string{"--ci", "--json", "--outputFile={report}"},
	targets:  jestPaths,
	selects:  byPattern("--testNamePattern=", wholeName),
	cover:    adding("--coverageReporters=lcovonly", "--coverageDirectory={temp}/cover", "--coverage=true"),
	read:     readJest, namesFiles: true,
	empty: lazy.Regexp(`No tests found`),
}, {
	name: "mocha", family: scriptFiles,
	declared: has(".mocharc.*"),
	hinted:   dependsOn(`"mocha"`),
	program:  nodeScript("mocha"),
	args:     []string{"--no-color", "--reporter={temp}/mocha.cjs"},
	targets:  mochaPaths,
	selects:  byPattern("--grep=", wholeName),
	cover:    mochaCover,
	read:     readAdapter, namesFiles: true,
	empty: lazy.Regexp(`No test files found`),
}, {
	name: "node", family: scriptFiles,
	hinted:  has("package.json"),
	program: fixed("node"),
	args: []string{"--test-reporter=spec", "--test-reporter-destination=stdout",
		"--test-reporter={temp-url}/node.mjs", "--test-reporter-destination={report}"},
	targets: nodeFiles,
	selects: byPattern("--test-name-pattern=", nodeName),
	cover:   adding("--experimental-test-coverage", "--test-reporter=lcov", "--test-reporter-destination={temp}/lcov.info"),
	read:    readAdapter, namesFiles: true,
}, {
	name: "cargo", family: rustFiles,
	declared: func(f *folder) bool { return crateName(f) != "" },
	program:  fixed("cargo", "test"),
	args:     []string{"--no-fail-fast", "--color=never", "--message-format=short"},
	targets:  cargoTargets,
	selects:  cargoSelects,
	stream:   newCargoOutput, merged: true,
}, {
	name: "rspec", family: rspecFiles,
	declared: func(f *folder) bool { return f.has(".rspec") || f.holds("spec/spec_helper.rb") },
	hinted:   has("Gemfile", "*.gemspec"),
	program:  bundled("rspec"),
	args:     []string{"--no-color", "--format=progress", "--require={temp}/rspec.rb", "--format=PosternFormatter", "--out={temp}/unused"},
	targets:  onePath,
	selects:  byPattern("--example-matches=", rspecName),
	cover:    adding("--require={temp}/cover.rb"),
	read:     readAdapter, namesFiles: true,
}, {
	name: "minitest", family: minitestFiles,
	declared: func(f *folder) bool { return f.holds("test/test_helper.rb") },
	hinted:   has("Gemfile", "*.gemspec"),
	program:  bundled("ruby", "-Ilib", "-Itest"),
	args:     []string{"{temp}/minitest.rb"},
	targets:  minitestPaths,
	selects:  minitestSelects,
	cover:    func(_ *folder, argv []string) []string { return slices.Insert(argv, len(argv)-1, "-r{temp}/cover.rb") },
	read:     readAdapter, namesFiles: true,
	empty: lazy.Regexp(`Nothing ran for filter`),
}}

var (
	// bare runs a dev.test.command that has no runner, and bareJUnit one that names a report.
	bare      = &runner{targets: onePath, selects: bareSelects, stream: newGoEvents}
	bareJUnit = &runner{targets: onePath, selects: bareSelects, read: readJUnit}
	// script runs a step of a test script that is no runner's. It is given nothing of the request.
	script = &runner{name: "script", family: scriptFiles, env: fixed("CI=true")}
)

// runnerNamed returns nil for a name that is no runner's.
func runnerNamed(name string) *runner {
	at := slices.IndexFunc(runners, func(r *runner) bool { return strings.EqualFold(r.name, name) })
	if at < 0 {
		return nil
	}
	return runners[at]
}

func isPytestProject(f *folder) bool {
	return f.has("pytest.ini", ".pytest.ini", "pytest.toml") || f.mentions("pytest", "pyproject.toml", "setup.cfg", "tox.ini") ||
		f.has("manage.py") && (f.has("conftest.py") || f.mentions("pytest", "requirements*.txt")) ||
		f.parent == nil && f.has("conftest.py")
}

func has(globs ...string) func(*folder) bool {
	return func(f *folder) bool { return f.has(globs...) }
}

// dependsOn finds a package that names a runner, or whose workspace does.
func dependsOn(word string) func(*folder) bool {
	return func(f *folder) bool {
		return f.has("package.json") && f.nearest(func(f *folder) bool { return f.mentions(word, "package.json") }) != nil
	}
}

func fixed(words ...string) func(*folder) []string {
	return func(*folder) []string { return words }
}

func adding(args ...string) func(*folder, []string) []string {
	return func(_ *folder, argv []string) []string { return append(argv, args...) }
}
