package sqlite

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"modernc.org/sqlite"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// The SQL functions that Postern adds to every connection.
func init() {
	sqlite.MustRegisterCollationUtf8("postern_number", compareNumerals)
	registerTextFunction("postern_lower", func(text string) driver.Value { return strings.ToLower(text) })
	registerAggregate("postern_sum", func() sqlite.AggregateFunction { return &exactSum{} })
	registerAggregate("postern_concat", func() sqlite.AggregateFunction { return &concatenation{} })
	registerAggregate(traits.OneRow, func() sqlite.AggregateFunction { return &onlyValue{} })
	sqlite.MustRegisterFunction("postern_clip", &sqlite.FunctionImpl{NArgs: 2, Deterministic: true, VolatileArgs: true, Scalar: clipCell})
	sqlite.MustRegisterFunction("postern_piece", &sqlite.FunctionImpl{NArgs: 3, Deterministic: true, VolatileArgs: true, Scalar: pieceOfCell})
}

const sortableTime = "2006-01-02 15:04:05.000000000"

func registerTextFunction(name string, f func(string) driver.Value) {
	sqlite.MustRegisterDeterministicScalarFunction(name, 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		if text, ok := args[0].(string); ok {
			return f(text), nil
		}
		return args[0], nil
	})
}

func registerAggregate(name string, start func() sqlite.AggregateFunction) {
	sqlite.MustRegisterFunction(name, &sqlite.FunctionImpl{
		NArgs: 1, Deterministic: true,
		MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return start(), nil },
	})
}

// compareNumerals orders numbers that are kept as text by their value, ahead of any other text.
func compareNumerals(a, b string) int {
	x, okX := value.ParseDecimal(a)
	y, okY := value.ParseDecimal(b)
	switch {
	case okX && okY:
		return x.Cmp(y)
	case okX:
		return -1
	case okY:
		return 1
	}
	return strings.Compare(a, b)
}

// clipCell is in Go because SQLite's own functions stop at a NUL.
func clipCell(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	n := int(args[1].(int64))
	switch v := args[0].(type) {
	case string:
		return string(clip(v, n)), nil
	case []byte:
		return clip(v, n), nil
	}
	return args[0], nil
}

func clip[T string | []byte](v T, n int) []byte {
	const tail = 16 // four characters at their longest
	if len(v) <= n {
		return append([]byte{}, v...)
	}
	return fmt.Appendf(nil, "%s%s%*d", v[:n], v[len(v)-tail:], db.ClipSizeDigits, len(v))
}

func pieceOfCell(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	after := func(text string, characters int64) int {
		for at := range text {
			if characters == 0 {
				return at
			}
			characters--
		}
		return len(text)
	}
	switch v := args[0].(type) {
	case string:
		v = v[after(v, args[1].(int64)):]
		return strings.Clone(v[:after(v, args[2].(int64))]), nil
	case []byte:
		return []byte{0}, nil
	}
	return args[0], nil
}

// exactSum adds the digits that each cell shows. SQLite's own sum adds binary fractions, and overflows.
// One cell that is no number makes the sum "NaN".
type exactSum struct {
	total, cell apd.Decimal
	count       int
}

func (s *exactSum) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	return s.add(args[0], 1)
}

// WindowInverse takes out a cell that has left a window.
func (s *exactSum) WindowInverse(_ *sqlite.FunctionContext, args []driver.Value) error {
	return s.add(args[0], -1)
}

func (s *exactSum) add(cell driver.Value, sign int) error {
	switch cell := cell.(type) {
	case nil:
		return nil
	case int64:
		s.cell.SetInt64(cell)
	case float64:
		if _, err := s.cell.SetFloat64(cell); err != nil || s.cell.Form != apd.Finite {
			s.cell.Form = apd.NaN
		}
	default:
		text, _ := cell.(string)
		if number, ok := value.ParseDecimal(text); ok {
			s.cell.Set(number)
		} else {
			s.cell.Form = apd.NaN
		}
	}
	s.count += sign
	if sign < 0 {
		s.cell.Neg(&s.cell)
	}
	_, err := apd.BaseContext.Add(&s.total, &s.total, &s.cell)
	return err
}

func (s *exactSum) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	if s.count == 0 {
		return nil, nil
	}
	return s.total.Text('f'), nil
}

func (*exactSum) Final(*sqlite.FunctionContext) {}

// concatenation joins texts. SQLite's own group_concat puts commas between distinct ones.
type concatenation struct {
	text strings.Builder
	seen bool
}

func (c *concatenation) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if text, ok := args[0].(string); ok {
		c.text.WriteString(text)
		c.seen = true
	}
	return nil
}

func (c *concatenation) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	if !c.seen {
		return nil, nil
	}
	return c.text.String(), nil
}

func (*concatenation) WindowInverse(*sqlite.FunctionContext, []driver.Value) error {
	return driver.ErrSkip
}

func (*concatenation) Final(*sqlite.FunctionContext) {}

// onlyValue is the value of a subquery. SQLite's own would be the first of several rows.
type onlyValue struct {
	value value.Value
	seen  bool
}

func (o *onlyValue) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if o.seen {
		return errors.New(computeFailed + "a subquery has several rows")
	}
	o.seen = true
	return o.value.Scan(args[0])
}

func (o *onlyValue) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	return o.value.Driver(), nil
}

func (*onlyValue) WindowInverse(*sqlite.FunctionContext, []driver.Value) error { return driver.ErrSkip }

func (*onlyValue) Final(*sqlite.FunctionContext) {}
