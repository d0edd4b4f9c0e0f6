package db

import (
	"database/sql/driver"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"modernc.org/sqlite"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

func init() {
	sqlite.MustRegisterFunction("postern_sum", &sqlite.FunctionImpl{
		NArgs: 1, Deterministic: true,
		MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &exactSum{}, nil },
	})
}

func (*sqliteDialect) Sum(x Operand) Operand {
	if x.Type.Kind == value.Float {
		return x.Over("sum(" + x.Expr + ")")
	}
	return Operand{Expr: "postern_sum(" + x.Expr + ")", Column: &catalog.Column{Native: affinityText}, Type: x.Type}
}

func (*sqliteDialect) Bucket(x Operand, length int) string {
	return "substr(postern_time(" + x.Expr + "), 1, " + strconv.Itoa(length) + ")"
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
