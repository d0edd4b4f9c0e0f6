package testrun

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// Failure is a test that failed, or code that did not compile.
type Failure struct {
	Name    string `json:"name"`
	File    string `json:"file"` // from the project's root; "" if unknown
	Line    int    `json:"line"` // 0 if unknown
	Message string `json:"message"`
}

// Result is the outcome of a run.
type Result struct {
	Success     bool      `json:"success"`
	ExitCode    int       `json:"exitCode"`
	TimedOut    bool      `json:"timedOut,omitempty"`
	Note        string    `json:"note,omitempty"`
	Passed      int64     `json:"passed"`
	Failed      int64     `json:"failed"`
	Skipped     int64     `json:"skipped"`
	Failures    []Failure `json:"failures"`
	Coverage    *float64  `json:"coverage,omitempty"`
	Truncated   bool      `json:"truncated,omitempty"`
	Command     string    `json:"command"`
	Output      string    `json:"output"`
	ErrorOutput string    `json:"errorOutput"`
}

// conclude gives the verdict. counts is whether the runner reports each test that it runs.
func (r *Result) conclude(t *tally, req Request, stopped, counts bool) {
	// A run that broke outside any test, as on a PHP parse error, has only its output to tell why.
	if r.ExitCode != 0 && !stopped && t.failed.Load() == 0 {
		if file, line := t.locate(r.ErrorOutput+"\n"+r.Output, ""); file != "" {
			t.failAt(Failure{Name: file, File: file, Line: line, Message: r.ErrorOutput + "\n" + r.Output})
		}
	}
	for i, f := range t.failures {
		if f.File != "" && f.Line == 0 {
			_, t.failures[i].Line = t.locate(r.Output, f.File)
		}
	}
	r.Passed, r.Failed, r.Skipped, r.Failures = t.passed.Load(), t.failed.Load(), t.skipped.Load(), t.failures
	counts = counts || r.Passed+r.Failed+r.Skipped > 0 || strings.Contains(r.Output, "[no tests to run]")
	r.Success = r.ExitCode == 0 && !stopped && r.Failed == 0 && (r.Passed > 0 || !counts)
	switch {
	case r.TimedOut:
		r.Note = fmt.Sprintf("The run was stopped after %.0f s. Narrow it with path or filter, or raise timeout.", req.Timeout.Seconds())
	case stopped:
		r.Note = "The run was cancelled."
	case !counts:
		r.Note = "The command reports no tests, so success is its exit code alone."
	case r.Passed+r.Failed == 0 && req.Filter != "":
		r.Note = "No test ran: the filter matches none that is not skipped, or the runner stopped first. See the output."
	case r.Passed+r.Failed == 0:
		r.Note = "No test ran. See the output."
	case !r.Success && r.Failed == 0:
		r.Note = "The runner failed outside any test. See the output."
	case req.Coverage && r.Coverage == nil:
		r.Note = "The runner gave no coverage. It may lack its coverage driver or plug-in."
	}
}

// JSON returns the result in at most limit bytes, which must be at least 1000. Output gives way first,
// then the length of the messages, then the last failures.
func (r *Result) JSON(limit int) []byte {
	fit := *r
	fit.Failures = append([]Failure{}, r.Failures...)
	fit.Truncated = int64(len(r.Failures)) < r.Failed || strings.Contains(r.Output, gap) || strings.Contains(r.ErrorOutput, gap)
	if whole := fit.encode(); len(whole) <= limit {
		return whole
	}
	// most leaves the result at the largest size up to n that fits, or at 0.
	most := func(n int, resize func(int)) {
		resize(sort.Search(n, func(i int) bool {
			resize(i + 1)
			return len(fit.encode()) > limit
		}))
	}
	messages := func(size int) {
		for i := range fit.Failures {
			fit.Failures[i].Message = shorten(r.Failures[i].Message, size)
		}
	}
	const shortMessage = 200
	fit.Truncated, fit.Output, fit.ErrorOutput, fit.Command = true, "", "", shorten(r.Command, limit/16)
	messages(shortMessage)
	all := slices.Clone(fit.Failures)
	most(len(all), func(n int) { fit.Failures = all[:n] })
	most(maxMessage-shortMessage, func(n int) { messages(shortMessage + n) })
	most(min(limit, 2*maxOutput), func(n int) {
		fit.Output, fit.ErrorOutput = shorten(r.Output, n), shorten(r.ErrorOutput, n)
	})
	return fit.encode()
}

func (r *Result) encode() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // it holds nothing that JSON cannot
	return bytes.TrimSpace(out.Bytes())
}
