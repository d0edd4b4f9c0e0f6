package sqlite

import (
	"database/sql/driver"
	"errors"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// SQLite computes with decoded values, through the functions' own Go code. So a decimal is text, and exact.
// An instant is a time in UTC with no offset, which sorts as text.

func init() {
	sqlite.MustRegisterDeterministicScalarFunction("postern_plain", 2, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		kind, _ := args[0].(int64)
		return decode(value.Kind(kind), args[1]).Driver(), nil
	})
	sqlite.MustRegisterDeterministicScalarFunction("postern_call", -1, call)
	sqlite.MustRegisterFunction(traits.OneRow, &sqlite.FunctionImpl{
		NArgs: 1, Deterministic: true,
		MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &onlyValue{}, nil },
	})
}

// decode returns a cell in the plain form of a kind, or NULL if it is not of that kind.
func decode(kind value.Kind, cell driver.Value) value.Value {
	var v value.Value
	if v.Scan(cell) != nil || v.IsNull() || !kind.IsOrdered() {
		return v
	}
	if kind.IsCalendar() {
		at, ok := value.StoredTime(v.String())
		if !ok {
			return value.Value{}
		}
		return function.TimeValue(min(kind, value.DateTime), at)
	}
	decoded, err := value.Type{Kind: kind, Rounds: true}.Parse(v.String())
	if err != nil {
		return value.Value{}
	}
	return decoded
}

func call(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	place := int64(-1)
	if len(args) > 0 {
		place, _ = args[0].(int64)
	}
	if place < 0 || place >= int64(len(function.All)) || len(args) != 1+len(function.All[place].Params) { // as a view in the file could have it
		return nil, errors.New(computeFailed + "there is no such function")
	}
	fn := function.All[place]
	decoded := make([]value.Value, len(fn.Params))
	for i, kind := range fn.Params {
		decoded[i] = decode(kind, args[i+1])
	}
	result, err := fn.Apply(decoded)
	if fn.Result == value.Instant {
		result = decode(value.Instant, result.Driver())
	}
	if err != nil {
		return nil, errors.New(computeFailed + err.Error())
	}
	return result.Driver(), nil
}

// computeFailed starts the message of a function that cannot take its values.
const computeFailed = "postern cannot compute: "

func (*dialect) Plain(x db.Operand) string {
	switch kind, affinity := x.Type.Kind, affinityOf(x.Column); {
	case x.IsComputed() || !kind.IsOrdered(), kind == value.Integer && affinity == affinityNumeric, kind == value.Float && affinity == affinityReal,
		kind == value.Text && affinity == affinityText, kind == value.UUID:
		return x.Expr
	default:
		return "postern_plain(" + strconv.Itoa(int(kind)) + ", " + x.Expr + ")"
	}
}

func (*dialect) Literal(s *db.SQL, kind value.Kind, decoded value.Value) {
	if kind == value.Instant {
		decoded = decode(kind, decoded.Driver())
	}
	s.Bind(decoded)
}

func (d *dialect) Comparable(left, right db.Operand, _ bool) (lefts, rights []string) {
	collation := ""
	if left.Type.Kind == value.Decimal {
		collation = " COLLATE postern_number"
	}
	return []string{d.Plain(left) + collation}, []string{d.Plain(right) + collation}
}

func (*dialect) Function(fn *function.Function) string {
	args := []string{strconv.Itoa(slices.Index(function.All, fn))}
	for i := range fn.Params {
		args = append(args, "$"+strconv.Itoa(i+1))
	}
	return "postern_call(" + strings.Join(args, ", ") + ")"
}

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
