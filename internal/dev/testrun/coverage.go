package testrun

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// Uncovered is the lines of a file that no test ran.
type Uncovered struct {
	File  string `json:"file"`
	Lines string `json:"lines"` // as "3-5,9"
}

// maxSourceLines bounds what a report can make Postern hold of one file.
const maxSourceLines = 200_000

// coverage gathers a run's reports, a file at a time.
type coverage struct {
	covered, all float64     // lines, or Go's statements
	files        []Uncovered // each one measured; Lines may be ""
	missing      []string    // the folders whose runner measured nothing

	tally *tally
	name  string       // of the current file, as its report has it
	ran   map[int]bool // by line
}

// read takes whichever report a runner left in temp.
func (c *coverage) read(temp string, t *tally) {
	c.tally = t
	before := c.all
	for name, read := range map[string]func(io.Reader){"cover.out": c.readGo, "cover.xml": c.readXML, "lcov.info": c.readLCOV, "cover/lcov.info": c.readLCOV} {
		readReport(filepath.Join(temp, name), read)
		c.start("")
	}
	if c.all == before && t.passed.Load()+t.failed.Load() > 0 || len(c.files) == 0 && c.all == 0 {
		c.missing = append(c.missing, t.folder.dir)
	}
}

// start ends the current file, unless it is the one named.
func (c *coverage) start(name string) {
	if name == c.name {
		return
	}
	if file := c.tally.relative(c.name); file != "" && len(c.ran) > 0 {
		c.files = append(c.files, Uncovered{file, ranges(c.ran)})
	}
	c.name, c.ran = name, map[int]bool{}
}

// add records lines, which count as weight towards the percentage. One that is partly run is not covered.
func (c *coverage) add(first, last, weight int, hits string) {
	ran := hits != "0"
	c.all += float64(weight)
	if ran {
		c.covered += float64(weight)
	}
	for line := max(first, 1); c.name != "" && weight > 0 && line <= min(last, maxSourceLines); line++ {
		before, known := c.ran[line]
		c.ran[line] = ran && (before || !known)
	}
}

// ranges spells the lines that did not run. A range goes on over lines that hold no code.
func ranges(ran map[int]bool) string {
	var spans []string
	lines := slices.Sorted(maps.Keys(ran))
	for i := 0; i < len(lines); i++ {
		if ran[lines[i]] {
			continue
		}
		first := i
		for i+1 < len(lines) && !ran[lines[i+1]] {
			i++
		}
		span := strconv.Itoa(lines[first])
		if i > first {
			span += "-" + strconv.Itoa(lines[i])
		}
		spans = append(spans, span)
	}
	return strings.Join(spans, ",")
}

var goBlock = lazy.Regexp(`^(.+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)$`)

func (c *coverage) readGo(profile io.Reader) {
	module := goModule(c.tally.folder)
	for rows := bufio.NewScanner(profile); rows.Scan(); {
		if block := goBlock().FindStringSubmatch(rows.Text()); block != nil {
			c.start(strings.TrimPrefix(block[1], module+"/"))
			c.add(number(block[2]), number(block[3]), number(block[4]), block[5])
		}
	}
}

func (c *coverage) readLCOV(report io.Reader) {
	for rows := bufio.NewScanner(report); rows.Scan(); {
		kind, rest, _ := strings.Cut(strings.TrimSpace(rows.Text()), ":")
		if fields := strings.Split(rest, ","); kind == "DA" && len(fields) > 1 {
			c.add(number(fields[0]), number(fields[0]), 1, fields[1])
		} else if kind == "SF" {
			c.start(rest)
		}
	}
}

// readXML reads Clover and Cobertura.
func (c *coverage) readXML(report io.Reader) {
	m := markup{bufio.NewReaderSize(report, maxLine)}
	for next := m.next(nil); next.name != ""; next = m.next(nil) {
		switch attrs := next.attrs; {
		case next.name == "file":
			c.start(attrs["name"])
		case attrs["filename"] != "":
			c.start(attrs["filename"])
		case next.name == "line" && attrs["type"] != "method":
			line := number(cmp.Or(attrs["num"], attrs["number"]))
			c.add(line, line, 1, cmp.Or(attrs["count"], attrs["hits"]))
		}
	}
}

func number(text string) int {
	n, _ := strconv.ParseUint(text, 10, 30)
	return int(n)
}

func (c *coverage) percentage() *float64 {
	if c.all == 0 {
		return nil
	}
	return new(math.Round(1000*c.covered/c.all) / 10)
}

// uncovered returns the gaps in the code under a path. If that holds only tests, it returns all gaps.
func (c *coverage) uncovered(target string) []Uncovered {
	code := slices.DeleteFunc(slices.Clone(c.files), func(u Uncovered) bool {
		return slices.ContainsFunc(families, func(y *family) bool { return y.isTest(u.File) }) || testFolder().MatchString(u.File)
	})
	outside := func(u Uncovered) bool { return !within(u.File, target) }
	if slices.ContainsFunc(code, func(u Uncovered) bool { return !outside(u) }) {
		code = slices.DeleteFunc(code, outside)
	}
	slices.SortStableFunc(code, func(a, b Uncovered) int { return cmp.Compare(a.File, b.File) })
	return slices.DeleteFunc(code, func(u Uncovered) bool { return u.Lines == "" })
}

var testFolder = lazy.Regexp(`(^|/)(tests?|spec|__tests__)(/|\.py$)`)
