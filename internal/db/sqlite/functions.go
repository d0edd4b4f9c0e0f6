package sqlite

import (
	"database/sql/driver"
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
	registerTextFunction("postern_time", func(text string) driver.Value {
		if at, ok := value.StoredTime(text); ok {
			return at.Format(sortableTime)
		}
		return nil
	})
	sqlite.MustRegisterFunction("postern_sum", &sqlite.FunctionImpl{
		NArgs: 1, Deterministic: true,
		MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &exactSum{}, nil },
	})
	sqlite.MustRegisterFunction("postern_clip", &sqlite.FunctionImpl{NArgs: 2, Deterministic: true, VolatileArgs: true, Scalar: clipCell})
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

// exactSum adds the digits that each cell shows. SQLite's own sum adds binary fractions, and overflows.
// One cell that is no number makes the sum "NaN".
type exactSum struct {
	total, cell apd.Decimal
	seen        bool
}

func (s *exactSum) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	switch cell := args[0].(type) {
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
	s.seen = true
	_, err := apd.BaseContext.Add(&s.total, &s.total, &s.cell)
	return err
}

func (s *exactSum) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	if !s.seen {
		return nil, nil
	}
	return s.total.Text('f'), nil
}

// WindowInverse is never called: no statement has the sum over a window.
func (*exactSum) WindowInverse(*sqlite.FunctionContext, []driver.Value) error { return driver.ErrSkip }

func (*exactSum) Final(*sqlite.FunctionContext) {}
