package postgres

import (
	"fmt"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// plainType returns the server's type for the computed values of a kind.
func plainType(kind value.Kind) string {
	switch kind {
	case value.JSON:
		return "jsonb"
	case value.Array:
		return "text[]"
	default:
		return familyOf(db.Operand{Type: value.Type{Kind: kind}})
	}
}

// Plain casts a column only if its field is declared as another kind than it has.
func (*dialect) Plain(x db.Operand) string {
	kind, family := x.Type.Kind, familyOf(x)
	switch to := plainType(kind); {
	case x.IsComputed() || family == to && x.Column.Declared != "citext":
		return x.Expr
	case kind == value.Text:
		return asText(x)
	case kind.IsNumber():
		return asNumber(x) + "::" + to
	case kind == value.Boolean && family == familyInteger:
		return "(" + x.Expr + " = 1)"
	case kind == value.Instant && family == familyTimestamp, kind == value.DateTime && family == familyTimestamptz:
		return "(" + x.Expr + " AT TIME ZONE 'UTC')"
	default:
		return "(" + x.Expr + ")::" + to
	}
}

func (*dialect) Literal(s *db.SQL, kind value.Kind, decoded value.Value) {
	s.Bind(decoded).Add("::", plainType(kind))
}

func (d *dialect) Comparable(left, right db.Operand, _ bool) (lefts, rights []string) {
	if familyOf(left) == familyText && familyOf(right) == familyText && !left.Type.Kind.IsNumber() && !left.Type.Kind.IsCalendar() {
		return []string{left.Expr}, []string{right.Expr} // so that an index serves a UUID that is kept as text
	}
	return []string{d.Plain(left)}, []string{d.Plain(right)}
}

func (d *dialect) Function(fn *function.Function) string {
	switch fn.ID {
	case "lower", "upper":
		collation, _ := d.foldCase.Load().(string)
		return "(" + fn.ID + "($1" + collation + `) COLLATE "default")`
	case "date_to_timestamptz":
		return "(($1)::timestamp AT TIME ZONE 'UTC')"
	case "datetime_to_timestamptz", "timestamptz_to_datetime":
		return "($1 AT TIME ZONE 'UTC')"
	case "timestamptz_to_date":
		return "($1 AT TIME ZONE 'UTC')::date"
	case "add_interval":
		return "($1 + $2 * interval '1 month' + ($3 || ' microseconds')::interval)"
	case "add_days", "subtract_days":
		return "($1 " + fn.Name + " ($2)::int4)"
	case "micros_between":
		return "(extract(epoch FROM $1 - $2) * 1000000)::int8"
	case "divide_decimal":
		return fmt.Sprintf("round(round($1, 40) / $2, %d)", function.QuotientPlaces)
	case "boolean_to_integer":
		return "($1)::int4"
	case "substr":
		return "substr($1, ($2)::int4, ($3)::int4)"
	case "split_part":
		return "split_part($1, $2, ($3)::int4)"
	case "left", "right", "round_to", "substr_from":
		return fn.Name + "($1, ($2)::int4)"
	case "round", "abs_decimal", "btrim", "ltrim", "rtrim", "length", "floor", "ceil":
		return fn.Name + "($1)"
	case "abs_integer":
		return "abs(($1)::int8)"
	case "starts_with", "strpos":
		return fn.Name + "($1, $2)"
	case "replace":
		return "replace($1, $2, $3)"
	case "array_has":
		return "($2 = ANY($1))"
	}
	switch unit := strings.TrimPrefix(fn.ID, fn.Name+"_"); {
	case fn.Name == "extract":
		return "extract(" + unit + " FROM $1)::int8"
	case fn.Name == "date_trunc":
		return "date_trunc('" + unit + "', $1)"
	case fn.Name == "cast":
		return "($1)::" + plainType(fn.Result)
	case fn.Params[0] == value.Integer: // a column may be narrower
		return "(($1)::int8 " + fn.Name + " $2)"
	}
	return "($1 " + fn.Name + " $2)"
}
