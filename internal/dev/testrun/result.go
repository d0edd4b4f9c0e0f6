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
	Name    string `json:"name"` // which works as a filter
	File    string `json:"file"` // from the project's root; "" if unknown
	Line    int    `json:"line"` // 0 if unknown
	Message string `json:"message"`
}

// Omission is tests that did not run for one reason.
type Omission struct {
	Paths  []string `json:"paths"`
	More   int      `json:"more,omitempty"` // paths beyond those listed
	Reason string   `json:"reason"`
	blocks bool     // they were asked for and might fail, so the run is no success
}

type omissions []Omission

// add names what the request or the project's own settings leave out.
func (all *omissions) add(reason string, paths ...string) {
	all.merge(Omission{Reason: reason}, paths)
}

// block names what should have run.
func (all *omissions) block(reason string, paths ...string) {
	all.merge(Omission{Reason: reason, blocks: true}, paths)
}

func (all *omissions) merge(o Omission, paths []string) {
	const maxPaths = 8
	if len(paths) == 0 {
		return
	}
	at := slices.IndexFunc(*all, func(other Omission) bool { return other.Reason == o.Reason })
	if at < 0 {
		at, *all = len(*all), append(*all, o)
	}
	entry := &(*all)[at]
	entry.blocks = entry.blocks || o.blocks
	for _, name := range paths {
		switch {
		case slices.Contains(entry.Paths, name):
		case len(entry.Paths) < maxPaths:
			entry.Paths = append(entry.Paths, name)
		default:
			entry.More++
		}
	}
}

func (all omissions) blocks() bool {
	return slices.ContainsFunc(all, func(o Omission) bool { return o.blocks })
}

func (all omissions) String() string {
	var sentences []string
	for _, o := range all {
		sentences = append(sentences, fmt.Sprintf("Not run: %s. %s", strings.Join(o.Paths, ", "), o.Reason))
	}
	return strings.ReplaceAll(strings.Join(sentences, " "), "Not run: .. ", "")
}

// Result is the outcome of a run, or its state so far.
type Result struct {
	Success     bool        `json:"success"`
	ExitCode    int         `json:"exitCode"`
	Running     bool        `json:"running,omitempty"`
	ID          string      `json:"id,omitempty"`
	TimedOut    bool        `json:"timedOut,omitempty"`
	Note        string      `json:"note,omitempty"`
	Folder      string      `json:"folder"`
	Passed      int64       `json:"passed"`
	Failed      int64       `json:"failed"`
	Skipped     int64       `json:"skipped"`
	Failures    []Failure   `json:"failures"`
	NotRun      omissions   `json:"notRun,omitempty"`
	Coverage    *float64    `json:"coverage,omitempty"`
	Uncovered   []Uncovered `json:"uncovered,omitempty"`
	Truncated   bool        `json:"truncated,omitempty"`
	Command     string      `json:"command"`
	Output      string      `json:"output"`
	ErrorOutput string      `json:"errorOutput"`
}

func (r *Result) addOutput(output, errorOutput string) {
	const size = maxOutput + len(gap)
	r.Output, r.ErrorOutput = shorten(joinLines(r.Output, output), size), shorten(joinLines(r.ErrorOutput, errorOutput), size)
}

// JSON returns the result in at most limit bytes, which must be at least 1000. Output gives way first,
// then the uncovered lines, the length of the messages, and the last failures.
func (r *Result) JSON(limit int) []byte {
	fit := *r
	fit.Failures = append([]Failure{}, r.Failures...)
	fit.Truncated = !r.Running && int64(len(r.Failures)) < r.Failed || strings.Contains(r.Output, gap) || strings.Contains(r.ErrorOutput, gap)
	if whole := fit.encode(); len(whole) <= limit {
		return whole
	}
	// most leaves the result at the largest size up to n that fits in room, or at 0.
	most := func(room, n int, resize func(int)) {
		resize(sort.Search(n, func(i int) bool {
			resize(i + 1)
			return len(fit.encode()) > room
		}))
	}
	messages := func(size int) {
		for i := range fit.Failures {
			fit.Failures[i].Message = shorten(r.Failures[i].Message, size)
		}
	}
	const shortMessage = 200
	messages(shortMessage)
	all := fit.Failures
	fit.Truncated, fit.Output, fit.ErrorOutput, fit.Failures, fit.NotRun, fit.Uncovered = true, "", "", all[:0], nil, nil
	fit.Command, fit.Folder, fit.Note = shorten(r.Command, limit/16), shorten(r.Folder, limit/8), shorten(r.Note, limit/6)
	most(limit*2/3, len(r.NotRun), func(n int) { fit.NotRun = r.NotRun[:n] })
	most(limit, len(all), func(n int) { fit.Failures = all[:n] })
	most(limit, maxMessage-shortMessage, func(n int) { messages(shortMessage + n) })
	most(limit, len(r.Uncovered), func(n int) { fit.Uncovered = r.Uncovered[:n] })
	most(limit, min(limit, 2*maxOutput), func(n int) {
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
