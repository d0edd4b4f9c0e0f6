package sqlite

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// SQLite computes with decoded values, through the functions' own Go code. So a decimal is text, and exact.
// An instant is a time in UTC with no offset, which sorts as text.

// decode returns a cell in the plain form of a kind, or NULL if it is not of that kind.
func decode(kind value.Kind, v value.Value) value.Value {
	switch class := v.Class(); {
	case v.IsNull() || !kind.IsOrdered():
		return v
	case kind == value.Decimal && (class == value.ClassInt || class == value.ClassReal && !math.IsInf(v.Real(), 0)):
		return value.String(v.String())
	case kind == value.Time:
		clock, _ := value.StoredClock(v)
		return clock
	case kind.IsCalendar():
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

// apply works out a function of plain values. Only a column that Plain leaves bare can hold another class.
func apply(fn *function.Function, args []value.Value) (value.Value, error) {
	for i, kind := range fn.Params {
		if class := args[i].Class(); kind == value.Integer && class != value.ClassInt || kind == value.Float && class != value.ClassReal {
			args[i] = decode(kind, args[i])
		}
	}
	result, err := fn.Apply(args)
	if fn.Result == value.Instant {
		result = decode(value.Instant, result)
	}
	return result, err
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
		decoded = decode(kind, decoded)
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
