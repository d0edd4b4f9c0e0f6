package postgres

import (
	"fmt"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/names"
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

// dateAsTimestamp is NULL for a date beyond every timestamp, on which a cast would fail.
const dateAsTimestamp = "CASE WHEN $1 NOT BETWEEN '294276-01-01' AND '5874897-12-31' THEN ($1)::timestamp END"

func (d *dialect) Function(fn *function.Function) string {
	switch fn.ID {
	case "lower", "upper":
		collation, _ := d.foldCase.Load().(string)
		return "(" + fn.ID + "($1" + collation + `) COLLATE "default")`
	case "date_to_timestamptz":
		return "(" + dateAsTimestamp + " AT TIME ZONE 'UTC')"
	case "date_to_datetime":
		return dateAsTimestamp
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
	case "repeat": // the server refuses the greater count before it takes any memory
		return fmt.Sprintf("repeat($1, CASE WHEN octet_length($1) * ($2)::numeric > %d THEN 2147483647 ELSE ($2)::int4 END)", function.MaxText)
	case "digits": // greatest would pass over a NULL
		return "round($1, greatest(min_scale($1), ($2)::int4) + 0 * ($2)::int4)::text"
	case "iso_prefix":
		return "left(to_char($1, 'YYYY-MM-DD HH24:MI:SS.US'), ($2)::int4)"
	case "matches":
		return `($1 COLLATE "C" ~ replace($2, chr(92) || 'z', '$'))`
	case "replace_all":
		return `(regexp_replace($1 COLLATE "C", replace($2, chr(92) || 'z', '$'), $3, 'g') COLLATE "default")`
	case "json_element", "json_element_text":
		return "($1 " + fn.Name + " ($2)::int4)"
	case "json_contains":
		return "($1 @> $2)"
	case "number_at":
		return "(($1)[($2)::int4 + 1])::float8"
	case "narrow":
		return "$1"
	case "array_to_json":
		return "to_jsonb($1)"
	case "widen_text":
		return `(($1)::text COLLATE "default")`
	case "left", "right", "round_to", "trunc_to", "substr_from":
		return fn.Name + "($1, ($2)::int4)"
	case "abs_integer":
		return "abs(($1)::int8)"
	case "array_has":
		return "($2 = ANY($1))"
	}
	switch unit := strings.TrimPrefix(fn.ID, fn.Name+"_"); {
	case fn.Name == "extract":
		return "nullif(nullif(date_part('" + unit + "', $1), 'Infinity'), '-Infinity')::int8"
	case fn.Name == "date_trunc":
		return "date_trunc('" + unit + "', $1)"
	case fn.Name == "cast" || fn.Name == "#widen":
		return "($1)::" + plainType(fn.Result)
	case names.IsSafe(fn.Name) && len(fn.Name) > 1:
		return fn.Name + "(" + strings.Join([]string{"$1", "$2", "$3"}[:len(fn.Params)], ", ") + ")"
	case fn.Params[0] == value.Integer: // a column may be narrower
		return "(($1)::int8 " + fn.Name + " $2)"
	}
	return "($1 " + fn.Name + " $2)"
}
