package testrun

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/dev/project"
)

func streamed(open func(*tally, *headTailBuffer) stream) func(io.Reader, *tally) {
	return func(report io.Reader, t *tally) {
		reader := open(t, &headTailBuffer{size: maxOutput})
		split := &lines{each: reader.line}
		_, _ = io.Copy(split, report)
		split.flush()
		reader.end()
	}
}

var readers = map[string]func(io.Reader, *tally){
	"go": streamed(newGoEvents), "junit": readJUnit, "jest": readJest, "adapter": readAdapter,
	"cargo": streamed(newCargoOutput), "unittest": streamed(newUnittestOutput),
}

func tallyIn(root string) *tally {
	return &tally{folder: &folder{project: &project.Project{Root: root}, dir: "."}}
}

// In a sample, PAD marks where a long text may go, and ROOT is the project's folder.
var samples = []struct{ format, report, want string }{
	{"junit", `<a><testcase name="p"><system-out>PAD</system-out></testcase><testcase name='s'><skipped/></testcase>`, "1 0 1 []"},
	{"junit", `<!-- <testcase/> PAD--><testcase name="a>&amp;" x="PAD"><error><![CDATA[<b>` + "\x1b[1m" + ` ROOT/a.js:3]]></error></testcase>`, "0 1 0 [{a>& a.js 3 <b> a.js:3}]"},
	{"junit", `<testcase name="f" file="a.js::f" line="2"><failure message="at ../a.js:9"/></testcase><testcase name="cut">PAD`, "0 1 0 [{f a.js 2 at ../a.js:9}]"},
	{"junit", `<testcase name="ROOT/a.js" classname="test"/>`, "0 0 0 []"},
	{"jest", `{"x":"PAD\u00e9\"","testResults":[{"assertionResults":[{"status":"passed"},{"status":"todo"},
		{"fullName":"f","failureMessages":["why"],"status":"failed"}],"name":"ROOT/a.js","status":"failed"}]}`, "1 1 1 [{f a.js 0 why}]"},
	{"go", "PAD\n" + `{"Action":"run","Package":"p","Test":"T"}
{"Action":"pass","Package":"p","Test":"T/a"}
{"Action":"run","Package":"p","Test":"T/b"}`, "1 1 0 [{T/b  0 The test was still running when the run ended.}]"},
	{"adapter", `PAD
{"status":"passed"}
{"status":"failed","file":"ROOT/a.js","message":"why"}
{"status":"fai`, "1 1 0 [{a.js a.js 0 why}]"},
	{"cargo", `PAD
test a ... ok
test b - should panic ... FAILED
test c ... ignored, slow
test d ... FAILED
failures:
---- b stdout ----
test printed ... ok
failures:
test result: FAILED.`, "1 2 1 [{b  0 test printed ... ok} {d  0 The test failed without a message.}]"},
	{"unittest", "PAD\n" + unittestRule + "\nFAIL: test_a (m.C) (i=1)\nwhy\n" + unittestRule + "\nFAIL: test_a (m.C.test_a) (i=2)\nwhy\n" +
		unittestRule + "\nERROR: setUpClass (m.D)\nhow\nRan 4 tests in 1s\n\nFAILED (failures=2, errors=1, skipped=1, expected failures=1)",
		"1 3 2 [{m.C.test_a  0 (i=1)\nwhy} {m.C.test_a  0 (i=2)\nwhy} {m.D  0 how}]"},
}

func TestReportsAsSaved(t *testing.T) {
	p := projectOf(t, "a.js")
	for _, c := range []struct{ file, format, report, want string }{
		{"report", "junit", "<a>\n<testcase name=\"é\"><failure>a\nb</failure></testcase>\n</a>\n", "[{é  0 a\nb}] []"},
		{"report", "jest", `{"testResults":[{"assertionResults":[{"fullName":"é","failureMessages":["why"],"status":"failed"}]}]}` + "\n", "[{é  0 why}] []"},
		{"cover.xml", "", `<class filename="a.js"><line number="1" hits="1"/><line number="2" hits="0"/></class>` + "\n", "[] [{a.js 2}]"},
		{"lcov.info", "", "SF:a.js\nDA:1,1\nDA:2,0\nend_of_record\n", "[] [{a.js 2}]"},
	} {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.report)
		if err != nil {
			t.Fatal(err)
		}
		for name, saved := range map[string]string{
			"clean":           c.report,
			"BOM":             "\uFEFF" + c.report,
			"UTF-16":          utf16,
			"CRLF":            strings.ReplaceAll(c.report, "\n", "\r\n"),
			"trailing spaces": strings.NewReplacer(">\n", "> \n", "0\n", "0 \n", ".js\n", ".js \n").Replace(c.report),
		} {
			temp, got, cover := projectOf(t, c.file+"="+saved).Root, tallyIn(p.Root), &coverage{}
			readReport(filepath.Join(temp, "report"), func(report io.Reader) { readers[c.format](report, got) })
			cover.read(temp, got)
			if text := fmt.Sprint(got.failures, cover.files); text != c.want {
				t.Errorf("%s %s, %s:\n got %q\nwant %q", c.format, c.file, name, text, c.want)
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), nil
}

func TestReportsInBoundedMemory(t *testing.T) {
	const padding = 16 << 20
	build, _ := debug.ReadBuildInfo()
	raced := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) // then regexp's pools drop their buffers
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "a.js"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, sample := range samples {
		var parts []io.Reader
		for i, part := range strings.Split(strings.ReplaceAll(sample.report, "ROOT", filepath.ToSlash(root)), "PAD") {
			if i > 0 {
				parts = append(parts, io.LimitReader(endless{}, padding))
			}
			parts = append(parts, strings.NewReader(part))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := tallyIn(root)
		readers[sample.format](io.MultiReader(parts...), got)
		runtime.ReadMemStats(&after)
		if text := fmt.Sprint(got.passed.Load(), got.failed.Load(), got.skipped.Load(), got.failures); text != sample.want {
			t.Errorf("%s\n got %s\nwant %s", sample.report, text, sample.want)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > padding/4 && !raced {
			t.Errorf("%s took %d bytes", sample.report, used)
		}
	}
}

func fuzzReport(f *testing.F, format string) {
	for _, sample := range samples {
		if sample.format == format {
			f.Add(sample.report)
		}
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, report string) {
		got := tallyIn(root)
		readers[format](strings.NewReader(report), got)
		run := &Run{tallies: []*tally{got}, result: Result{Output: report, Command: report, Failures: got.failures}}
		run.conclude()
		result := run.result
		if out := result.JSON(1000); len(out) > 1000 || !json.Valid(out) {
			t.Errorf("the result is too long or not JSON: %s", out)
		}
		if result.Passed < 0 || result.Success && len(result.Failures) > 0 {
			t.Errorf("the verdict contradicts the tests: %+v", result)
		}
	})
}

func FuzzGoEvents(f *testing.F) { fuzzReport(f, "go") }
func FuzzJUnit(f *testing.F)    { fuzzReport(f, "junit") }
func FuzzJest(f *testing.F)     { fuzzReport(f, "jest") }
func FuzzAdapter(f *testing.F)  { fuzzReport(f, "adapter") }
func FuzzCargo(f *testing.F)    { fuzzReport(f, "cargo") }
func FuzzUnittest(f *testing.F) { fuzzReport(f, "unittest") }
