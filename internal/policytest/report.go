package policytest

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/names"
)

// Report is the outcome of a run.
type Report struct {
	// OK needs a case that passed, and none that failed.
	OK      bool `json:"ok"`
	Passed  int  `json:"passed"`
	Failed  int  `json:"failed"`
	Skipped int  `json:"skipped"` // by the filter
	// Problem says why the run as a whole failed.
	Problem string    `json:"problem,omitempty"`
	Cases   []Outcome `json:"cases"`
}

// Outcome is that of a case, or a fault in a file.
type Outcome struct {
	Name    string `json:"name"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Passed  bool   `json:"passed"`
	Message string `json:"message,omitempty"`
}

func (r *Report) add(o Outcome) {
	r.Cases = append(r.Cases, o)
	if o.Passed {
		r.Passed++
	} else {
		r.Failed++
	}
}

// String returns a line for each case, and the counts. It is safe for a terminal.
func (r *Report) String() string {
	var out strings.Builder
	for _, o := range r.Cases {
		verdict := "FAIL"
		if o.Passed {
			verdict = "ok  "
		}
		fmt.Fprintln(&out, names.Printable(fmt.Sprintf("%s %s:%d: %s", verdict, o.File, o.Line, o.Name)))
		for line := range strings.Lines(o.Message) {
			fmt.Fprintln(&out, "    ", names.Printable(strings.TrimSuffix(line, "\n")))
		}
	}
	if r.Problem != "" {
		fmt.Fprintln(&out, "FAIL", r.Problem)
	}
	fmt.Fprintf(&out, "%d passed, %d failed", r.Passed, r.Failed)
	if r.Skipped > 0 {
		fmt.Fprintf(&out, ", %d left out by the filter", r.Skipped)
	}
	return out.String() + "\n"
}

// JUnit returns the report as JUnit XML. A Problem is one more failed case, so that an empty run is not green.
func (r *Report) JUnit() ([]byte, error) {
	type failure struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testcase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		File    string   `xml:"file,attr,omitempty"`
		Line    int      `xml:"line,attr,omitempty"`
		Failure *failure `xml:"failure"`
	}
	type suite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testcase `xml:"testcase"`
	}
	s := suite{Name: "postern policy", Failures: r.Failed}
	for _, o := range r.Cases {
		c := testcase{Name: o.Name, Class: o.File, File: o.File, Line: o.Line}
		if !o.Passed {
			c.Failure = &failure{o.Message, o.Message}
		}
		s.Cases = append(s.Cases, c)
	}
	if r.Problem != "" {
		s.Cases = append(s.Cases, testcase{Name: "the run", Class: s.Name, Failure: &failure{r.Problem, r.Problem}})
		s.Failures++
	}
	s.Tests = len(s.Cases)
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   suite    `xml:"testsuite"`
	}{Suite: s}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}
