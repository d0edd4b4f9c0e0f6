package policytest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// maxPages is the most pages that a case looks through.
const maxPages = 2000

// page is the part of a result that says how much of the answer it holds.
type page struct {
	Total       *int              `json:"total"`
	TotalCapped bool              `json:"total_capped"`
	Rows        []json.RawMessage `json:"rows"`
	Truncated   bool              `json:"truncated"`
	NextCursor  string            `json:"next_cursor"`
}

// pageOf returns the zero page for a result of another shape, such as a row that has a field named total.
func pageOf(result []byte) (p page) {
	if json.Unmarshal(result, &p) != nil || p.Rows == nil {
		return page{}
	}
	return p
}

// changedBy returns how many rows a bulk tool changed or, in a dry run, would change. For any other it returns nil.
func changedBy(name string, spec *manifest.Tool, result []byte) *int {
	var rows struct{ Count, Created, Updated, Deleted int }
	isBulk := spec != nil && spec.Verb.IsBulk() || spec == nil && manifest.IsBulkFold(name)
	if !isBulk || json.Unmarshal(result, &rows) != nil {
		return nil
	}
	return new(rows.Count + rows.Created + rows.Updated + rows.Deleted)
}

// checkResult checks a call that succeeded. spec is nil for a built-in tool.
func (c Case) checkResult(ctx context.Context, tools Tools, spec *manifest.Tool, result []byte) (problems []string) {
	p := pageOf(result)
	total := cmp.Or(p.Total, changedBy(c.Tool, spec, result))
	switch want := c.Expect.Total; {
	case want == nil:
	case total == nil:
		problems = append(problems, "Expected a total, but the result of "+c.Tool+" has none.")
	case p.TotalCapped:
		problems = append(problems, fmt.Sprintf("Expected a total of %d, but counting stopped at %d. Narrow the call.", *want, *p.Total))
	case *total != *want:
		problems = append(problems, fmt.Sprintf("Expected a total of %d, got %d.", *want, *total))
	}
	found, rows, pages := newSearch(c.Expect), len(p.Rows), 1
	for found.inJSON(result, "the result"); p.NextCursor != "" && !found.settled(); rows += len(p.Rows) {
		pages++
		if pages > maxPages {
			return append(problems, fmt.Sprintf("The result has over %d pages to look through. Narrow the call, or raise its limit.", maxPages))
		}
		next, err := withCursor(c.Arguments, p.NextCursor)
		if err == nil {
			result, err = tools.Rehearse(ctx, c.Tool, next)
		}
		if err != nil {
			return append(problems, fmt.Sprintf("Page %d could not be read: %v", pages, err))
		}
		p = pageOf(result)
		found.inJSON(result, fmt.Sprintf("page %d of the result", pages))
	}
	problems = append(problems, found.problems()...)
	// Rows past a saved query's own limit reach nobody.
	limited := spec != nil && spec.Query != nil && spec.Query.Limit > 0 && rows >= spec.Query.Limit
	partial := found.cut || !limited && (p.Truncated || p.Total != nil && rows < *p.Total)
	if partial && len(problems) == 0 && len(c.Expect.Absent) > 0 {
		return []string{"Part of the result was cut or left out, so a text cannot be shown to be absent. Ask for fewer columns or rows, or raise the limit."}
	}
	return problems
}

func withCursor(arguments []byte, cursor string) (_ []byte, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &members); err != nil {
		return nil, err
	}
	members["cursor"], err = json.Marshal(cursor)
	if err != nil {
		return nil, err
	}
	return json.Marshal(members)
}

// search looks for a case's texts.
type search struct {
	Expect
	present map[string]bool
	leaked  map[string]string // where each text was first met
	cut     bool              // a cell, or a list of included rows, was cut
}

func newSearch(e Expect) *search {
	return &search{Expect: e, present: map[string]bool{}, leaked: map[string]string{}}
}

// in looks through text. What must be absent must be so however it is typed.
func (s *search) in(text, where string) {
	for _, want := range s.Present {
		if strings.Contains(text, want) {
			s.present[want] = true
		}
	}
	text = names.Fold(text)
	for _, banned := range s.Absent {
		if s.leaked[banned] == "" && strings.Contains(text, names.Fold(banned)) {
			s.leaked[banned] = where
		}
	}
}

// inJSON looks through JSON as it is written, and through each of its strings with the escapes undone,
// also where a string holds JSON itself. A cursor is left out, since any short text may occur in one by chance.
func (s *search) inJSON(result []byte, where string) {
	if cursor := pageOf(result).NextCursor; cursor != "" {
		result = bytes.Replace(result, []byte(cursor), nil, 1)
	}
	s.in(string(result), where)
	decoder := json.NewDecoder(bytes.NewReader(result))
	decoder.UseNumber()
	var last string
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		s.cut = s.cut || token == true && strings.HasSuffix(last, "_truncated")
		text, ok := token.(string)
		last = text
		if ok {
			s.in(text, where)
			s.cut = s.cut || value.IsCut(text)
			if strings.Contains(text, `\`) && json.Valid([]byte(text)) {
				s.inJSON([]byte(text), where)
			}
		}
	}
}

// settled reports whether more pages could not change the verdict.
func (s *search) settled() bool {
	return len(s.Absent) == 0 && len(s.problems()) == 0
}

func (s *search) problems() (problems []string) {
	for _, want := range s.Present {
		if !s.present[want] {
			problems = append(problems, fmt.Sprintf("Expected %s to be present, but it is not.", names.Quote(want)))
		}
	}
	for _, banned := range s.Absent {
		if where := s.leaked[banned]; where != "" {
			problems = append(problems, fmt.Sprintf("Expected %s to be absent, but it is in %s.", names.Quote(banned), where))
		}
	}
	return problems
}
