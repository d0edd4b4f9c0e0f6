package db

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// SQL is a statement being written. Values enter it only through Bind.
type SQL struct {
	text     []byte
	args     []value.Value
	numbered bool
	// AsApplication is set on a statement that writes the application's rows. Their defaults and triggers must
	// then see the time of day that the application's own session would.
	AsApplication bool

	capturing int
	held      []heldValue // the values in the texts that Capture has returned
}

type heldValue struct {
	value.Value
	number int // of its parameter, once it has one that can be named again
}

// NewSQL starts a statement.
func NewSQL(d Dialect, parts ...string) *SQL {
	s := &SQL{text: make([]byte, 0, 640), numbered: d.Traits().NumberedParams}
	return s.Add(parts...)
}

// Add appends SQL text: keywords, identifiers that are quoted already, and what Capture returned.
func (s *SQL) Add(parts ...string) *SQL {
	for _, part := range parts {
		for s.capturing == 0 && len(s.held) > 0 && strings.Contains(part, heldMark) {
			before, rest, _ := strings.Cut(part, heldMark)
			place, after, _ := strings.Cut(rest, heldMark)
			at, _ := strconv.Atoi(place)
			s.text, part = append(s.text, before...), after
			s.bindHeld(&s.held[at])
		}
		s.text = append(s.text, part...)
	}
	return s
}

func (s *SQL) bindHeld(h *heldValue) {
	if h.number > 0 {
		s.text = strconv.AppendInt(append(s.text, '$'), int64(h.number), 10)
		return
	}
	s.Bind(h.Value)
	if s.numbered {
		h.number = len(s.args)
	}
}

// heldMark stands on both sides of a captured value's place. No identifier has it.
const heldMark = "\x00"

// Capture returns, in place of appending it, what write appends. Its values are bound wherever, and as often as,
// that text is added to s.
func (s *SQL) Capture(write func()) string {
	start := len(s.text)
	s.capturing++
	write()
	s.capturing--
	text := string(s.text[start:])
	s.text = s.text[:start]
	return text
}

// Append appends another statement and its values, in a dialect whose parameters have no numbers.
func (s *SQL) Append(other *SQL) *SQL {
	s.text, s.args = append(s.text, other.text...), append(s.args, other.args...)
	return s
}

// Join appends separator before every item of a list but the first, whose index is 0.
func (s *SQL) Join(index int, separator string) *SQL {
	if index > 0 {
		s.Add(separator)
	}
	return s
}

// Bind appends a parameter for each value, with commas between them.
func (s *SQL) Bind(values ...value.Value) *SQL {
	s.args = slices.Grow(s.args, max(len(values), 4))
	for i, v := range values {
		s.Join(i, ", ")
		if s.capturing > 0 {
			s.Add(heldMark, strconv.Itoa(len(s.held)), heldMark)
			s.held = append(s.held, heldValue{Value: v})
			continue
		}
		s.args = append(s.args, v)
		if s.numbered {
			s.text = strconv.AppendInt(append(s.text, '$'), int64(len(s.args)), 10)
		} else {
			s.text = append(s.text, '?')
		}
	}
	return s
}

// BindTo binds a stored value that is assigned to a column. Only the column tells whether a time is an instant.
func (s *SQL) BindTo(column *catalog.Column, stored value.Value) *SQL {
	return s.Bind(stored.AsUTC(column.Type.Kind == value.Instant))
}

// BindText binds one text.
func (s *SQL) BindText(text string) *SQL { return s.Bind(value.String(text)) }

// Limit appends LIMIT, and OFFSET unless it is 0. The limit is part of the text, where planners see it.
func (s *SQL) Limit(limit, offset int) *SQL {
	s.Add(" LIMIT ", strconv.Itoa(limit))
	if offset > 0 {
		s.Add(" OFFSET ").Bind(value.Int(int64(offset)))
	}
	return s
}

func (s *SQL) String() string { return string(s.text) }

// Bytes returns the text without a copy.
func (s *SQL) Bytes() []byte { return s.text }

// Args returns the values that are bound, in order.
func (s *SQL) Args() []value.Value { return s.args }

// QuoteWith puts an identifier between two marks, and doubles those within it.
func QuoteWith(mark, identifier string) string {
	return mark + strings.ReplaceAll(identifier, mark, mark+mark) + mark
}

// Compare appends the standard SQL for any operator but the three that match patterns.
func Compare(s *SQL, sql string, op expr.Op, values []value.Value, bind func(value.Value)) {
	s.Add(sql)
	switch op {
	case expr.IsNull:
		s.Add(" IS NULL")
	case expr.NotNull:
		s.Add(" IS NOT NULL")
	case expr.Between:
		s.Add(" BETWEEN ")
		bind(values[0])
		s.Add(" AND ")
		bind(values[1])
	case expr.In, expr.NotIn:
		if op == expr.NotIn {
			s.Add(" NOT")
		}
		s.Add(" IN (")
		for i, v := range values {
			s.Join(i, ", ")
			bind(v)
		}
		s.Add(")")
	default:
		s.Add(" ", string(op), " ")
		bind(values[0])
	}
}

// Never appends a test of sql that no value passes, or with negated that every value does. Like any comparison, it
// is NULL for NULL.
func Never(s *SQL, sql string, negated bool) {
	if negated {
		s.Add("(", sql, " IS NOT NULL OR NULL)")
	} else {
		s.Add("(", sql, " IS NULL AND NULL)")
	}
}

// IsASCII reports whether a pattern has only characters whose case every database folds alike.
func IsASCII(pattern value.Value) bool {
	return utf8.RuneCountInString(pattern.String()) == len(pattern.String())
}

// Like appends a pattern test of lowered, an expression in lower case.
func Like(s *SQL, lowered string, op expr.Op, v value.Value) {
	pattern := strings.ToLower(v.String())
	if strings.ContainsAny(pattern, "σς") { // Σ has two lower cases, and databases choose differently
		pattern, lowered = strings.ReplaceAll(pattern, "ς", "σ"), "REPLACE("+lowered+", 'ς', 'σ')"
	}
	s.Add(lowered, " LIKE ").BindText(op.Pattern(pattern)).Add(" ESCAPE '", expr.PatternEscape, "'")
}
