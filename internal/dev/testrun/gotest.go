package testrun

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// maxOpen bounds the tests whose output is held at once. Any others are still counted.
const maxOpen = 4096

// goEvents reads the lines of go test -json.
type goEvents struct {
	tally  *tally
	output *headTailBuffer
	open   map[goKey]*goTest
}

func newGoEvents(t *tally, output *headTailBuffer) stream {
	return &goEvents{tally: t, output: output, open: map[goKey]*goTest{}}
}

func (g *goEvents) end() {
	g.endOpen(func(goKey) bool { return true }, "The test was still running when the run ended.")
}

// goKey names a test, or a package if test is empty.
type goKey struct{ pkg, test string }

type goTest struct {
	log                      headTailBuffer
	hasChildren, childFailed bool
	passed                   int64 // of a package
}

var (
	goFraming = lazy.Regexp(`^\s*(=== [A-Z]+ |--- (PASS|FAIL|SKIP): |(PASS|FAIL)\n)`)
	goLogged  = lazy.Regexp(`(?m)^ +\S.*?\.go:\d+: `)
	goBuild   = lazy.Regexp(`^\S.*?\.go:\d+(:\d+)?: `)
)

func (g *goEvents) line(text []byte) {
	var e struct{ Action, Package, ImportPath, Test, Output, FailedBuild string }
	if text[0] != '{' || json.Unmarshal(text, &e) != nil || e.Action == "" {
		_, _ = g.output.Write(text)
		return
	}
	key := goKey{shorten(e.Package, maxName), shorten(e.Test, 2*maxName)}
	switch e.Action {
	case "build-output":
		g.output.add(e.Output)
		g.buildError(e.ImportPath, e.Output)
	case "run":
		g.get(key)
	case "output":
		// A filter that matches a test and none of its subtests passes the test, with this warning.
		if pkg := g.open[key]; pkg != nil && e.Output == "testing: warning: no tests to run\n" {
			g.tally.passed.Add(-pkg.passed)
			pkg.passed = 0
		}
		if !strings.HasPrefix(e.Output, "--- FAIL") && goFraming().MatchString(e.Output) {
			return
		}
		g.output.add(e.Output)
		if !strings.HasPrefix(e.Output, "--- FAIL") {
			g.get(key).log.add(e.Output)
		}
	case "pass", "skip", "fail":
		if key.test == "" {
			g.endPackage(key, e.Action == "fail" && (e.FailedBuild == "" || g.tally.failed.Load() == 0))
		} else {
			g.endTest(key, e.Action)
		}
	}
}

func (g *goEvents) get(key goKey) *goTest {
	test := g.open[key]
	if test == nil {
		test = (&goTest{log: headTailBuffer{size: maxMessage}})
		if len(g.open) < maxOpen {
			g.open[key] = test
		}
	}
	return test
}

func (g *goEvents) buildError(importPath, text string) {
	at := goBuild().FindString(text)
	if at == "" {
		return
	}
	f := Failure{Message: plain(text[len(at):])}
	f.Name, _, _ = strings.Cut(importPath, " ")
	f.Name = strings.TrimSuffix(strings.TrimSuffix(f.Name, ".test"), "_test") // the package, rather than what its tests are built as
	f.File, f.Line = g.tally.locate(at, "")
	g.tally.failOnce(f)
}

// endTest counts a test with subtests only if it has a failure of its own to tell.
func (g *goEvents) endTest(key goKey, action string) {
	test := g.get(key)
	delete(g.open, key)
	above := []*goTest{g.get(goKey{pkg: key.pkg})}
	for i, c := range key.test {
		if c == '/' && g.open[goKey{key.pkg, key.test[:i]}] != nil {
			above = append(above, g.open[goKey{key.pkg, key.test[:i]}])
		}
	}
	for _, parent := range above {
		parent.hasChildren, parent.childFailed = true, parent.childFailed || action == "fail"
	}
	switch log := test.log.String(); {
	case action == "fail" && (!test.childFailed || log != ""):
		g.fail(key.test, log)
	case test.hasChildren:
	case action == "pass":
		g.tally.passed.Add(1)
		above[0].passed++
	default:
		g.tally.skipped.Add(1)
	}
}

// fail places a failure at its panic, or else at the last line that it logged.
func (g *goEvents) fail(name, log string) {
	where := log
	if _, stack, ok := strings.Cut(log, "\ngoroutine "); ok {
		where = stack
	} else if logged := goLogged().FindAllString(log, -1); logged != nil {
		where = logged[len(logged)-1]
	}
	file, line := g.tally.locate(where, "")
	g.tally.failAt(Failure{Name: name, File: file, Line: line, Message: cmp.Or(log, noMessage)})
}

func (g *goEvents) endPackage(key goKey, failed bool) {
	if failed {
		g.endOpen(func(k goKey) bool { return k.pkg == key.pkg }, "The test did not finish.")
		if pkg := g.get(key); !pkg.childFailed {
			g.tally.whole = true
			g.fail(key.pkg, pkg.log.String())
		}
	}
	maps.DeleteFunc(g.open, func(k goKey, _ *goTest) bool { return k.pkg == key.pkg })
}

// endOpen fails the chosen tests that began and never ended, subtests first.
func (g *goEvents) endOpen(chosen func(goKey) bool, why string) {
	keys := slices.SortedFunc(maps.Keys(g.open), func(a, b goKey) int { return cmp.Or(cmp.Compare(a.pkg, b.pkg), cmp.Compare(b.test, a.test)) })
	for _, key := range keys {
		if key.test != "" && chosen(key) {
			if test := g.open[key]; !test.childFailed {
				test.log.add(why)
			}
			g.endTest(key, "fail")
		}
	}
}
