package testrun

import (
	"strconv"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// unittestOutput reads what Python's unittest prints under manage.py test. A runner of Postern's own would
// replace the project's TEST_RUNNER.
type unittestOutput struct {
	tally    *tally
	output   *headTailBuffer
	previous string
	failure  *Failure // the one whose traceback this is
	log      headTailBuffer
	failed   map[string]bool // the tests that failed, in however many subtests
	ran      int64           // -1 until the summary
}

func newUnittestOutput(t *tally, output *headTailBuffer) stream {
	return &unittestOutput{tally: t, output: output, failed: map[string]bool{}, ran: -1}
}

var (
	unittestName    = lazy.Regexp(`^(FAIL: |ERROR: |UNEXPECTED SUCCESS: )?(\S+) \(([\pL\pN_.]+)\) ?(.*)`)
	unittestRan     = lazy.Regexp(`^Ran (\d+) tests? in `)
	unittestVerdict = lazy.Regexp(`^(OK|FAILED|NO TESTS RAN)( \(.*\))?$`)
	unittestSkipped = lazy.Regexp(`(?:skipped|expected failures)=(\d+)`)
	pythonNoise     = lazy.Regexp(`^(-{70}|Traceback \(most recent call last\):| +[~^]+)$`)
	unittestRule    = strings.Repeat("=", 70)
)

func (u *unittestOutput) line(raw []byte) {
	_, _ = u.output.Write(raw)
	text := strings.TrimRight(string(raw[:min(len(raw), maxMessage)]), "\r\n")
	afterRule := u.previous == unittestRule || strings.HasPrefix(u.previous, "UNEXPECTED SUCCESS: ")
	u.previous = text
	name, ran := unittestName().FindStringSubmatch(text), unittestRan().FindStringSubmatch(text)
	switch {
	case text == unittestRule:
		u.end()
	case ran != nil:
		u.end()
		u.ran, _ = strconv.ParseInt(ran[1], 10, 32)
	case name != nil && name[1] != "" && afterRule:
		u.end()
		u.begin(name[1], name[2], name[3], name[4])
	case u.failure != nil:
		if !pythonNoise().MatchString(text) {
			u.log.add(text + "\n")
		}
	case name != nil:
		u.tally.sawModule(name[3])
	case u.ran >= 0 && unittestVerdict().MatchString(text):
		var skipped int64
		for _, count := range unittestSkipped().FindAllStringSubmatch(text, -1) {
			n, _ := strconv.ParseInt(count[1], 10, 32)
			skipped += n
		}
		u.tally.skipped.Add(skipped)
		u.tally.passed.Add(max(0, u.ran-skipped-int64(len(u.failed))))
		u.ran = -1
	}
}

// begin starts a failure. where is the test's class, and from Python 3.11 its method too.
func (u *unittestOutput) begin(kind, method, where, subtest string) {
	name := strings.TrimSuffix(where, "."+method) + "." + method
	u.failure, u.log = &Failure{Name: name, File: fromRoot(u.tally.sawModule(where))}, headTailBuffer{size: 4 * maxMessage}
	switch {
	case strings.HasPrefix(where, "unittest.loader."):
		u.failure.Name, u.failure.File = "", fromRoot(u.tally.sawModule(method))
	case strings.HasPrefix(method, "setUp") || strings.HasPrefix(method, "tearDown"):
		u.failure.Name = where
		return // it is not among those that ran
	case kind == "UNEXPECTED SUCCESS: ":
		subtest = "The test passed, and was expected to fail."
	}
	u.log.add(subtest + "\n")
	if len(u.failed) < maxOpen {
		u.failed[name] = true
	}
}

func (u *unittestOutput) end() {
	if u.failure != nil {
		u.failure.Message = u.log.String()
		u.tally.fail(*u.failure)
		u.failure = nil
	}
}
