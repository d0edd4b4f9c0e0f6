package mysql

import (
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// asText returns text in the collation in which the server computes with it, which tells letter cases apart.
func asText(sql string) string { return "(CONVERT(" + sql + " USING utf8mb4) COLLATE utf8mb4_bin)" }

var timeTypes = map[value.Kind]string{value.Date: "DATE", value.Time: "TIME(6)", value.DateTime: "DATETIME(6)", value.Instant: "DATETIME(6)"}

func (d *dialect) Plain(x db.Operand) string {
	switch kind, class := x.Type.Kind, typeOf(x.Column).class; {
	case x.IsComputed():
		return x.Expr
	case kind == value.Text || kind == value.UUID:
		return asText(d.Read(x))
	case kind == value.Boolean:
		return "(" + d.Read(x) + " = 1)"
	case kind.IsNumber() && class == classText:
		return "CAST(" + x.Expr + " AS DECIMAL(65, 30))"
	case kind.IsNumber():
		return d.Sortable(x)
	case timeTypes[kind] != "" && class == classText:
		return "CAST(" + x.Expr + " AS " + timeTypes[kind] + ")"
	}
	return x.Expr
}

func (*dialect) Literal(s *db.SQL, kind value.Kind, decoded value.Value) {
	if at, ok := value.StoredTime(decoded.String()); ok && kind == value.Instant {
		decoded = function.TimeValue(value.DateTime, at)
	}
	switch number, isNumber := value.ParseDecimal(decoded.String()); {
	case decoded.IsNull():
		s.Add("NULL")
	case kind == value.Text || kind == value.UUID:
		s.Add(asText(s.Capture(func() { s.Bind(decoded) })))
	case kind == value.Decimal && isNumber:
		s.Add("CAST(").Bind(decoded).Add(" AS DECIMAL(65, ", strconv.Itoa(min(max(-int(number.Exponent), 0), maxScale)), "))")
	case kind == value.Integer || kind == value.Boolean:
		s.Add("CAST(").Bind(decoded).Add(" AS SIGNED)")
	case timeTypes[kind] != "":
		s.Add("CAST(").Bind(decoded).Add(" AS ", timeTypes[kind], ")")
	default:
		s.Bind(decoded)
	}
}

// Comparable has text equal byte for byte, as in a filter. A test by the columns' collation is there for an index.
func (d *dialect) Comparable(left, right db.Operand, equality bool) (lefts, rights []string) {
	if strings.HasPrefix(left.Expr, "(SELECT ") { // bare before IN, MariaDB gets it wrong from a prepared statement's third run
		left.Expr = "COALESCE(" + left.Expr + ")"
	}
	a, b, kind := typeOf(left.Column), typeOf(right.Column), left.Type.Kind
	switch {
	case kind == value.UUID && !left.IsComputed() && a.name == b.name && a.collation == b.collation:
		return []string{left.Expr}, []string{right.Expr}
	case kind != value.Text:
		return []string{d.Plain(left)}, []string{d.Plain(right)}
	case equality && a.collation != "" && a.collation == b.collation && a.members == nil && b.members == nil:
		lefts, rights = []string{left.Expr}, []string{right.Expr}
	}
	return append(lefts, "CAST("+d.Plain(left)+" AS BINARY)"), append(rights, "CAST("+d.Plain(right)+" AS BINARY)")
}

// signed keeps an unsigned column from making a negative result an error.
const signed = "CAST($1 AS SIGNED)"

const jsonMember = "JSON_EXTRACT($1, CONCAT('$.', JSON_QUOTE($2)))"

var functions = map[string]string{
	"add_integer": "(" + signed + " + CAST($2 AS SIGNED))", "subtract_integer": "(" + signed + " - CAST($2 AS SIGNED))",
	"multiply_integer": "(" + signed + " * CAST($2 AS SIGNED))", "divide_integer": "(" + signed + " DIV CAST($2 AS SIGNED))", "modulo_integer": "MOD($1, $2)",
	"add_decimal": "($1 + $2)", "subtract_decimal": "($1 - $2)", "multiply_decimal": "($1 * $2)",
	"add_float": "($1 + $2)", "subtract_float": "($1 - $2)", "multiply_float": "($1 * $2)",
	"divide_float": "($1 / $2)", "divide_decimal": "ROUND(CAST($1 AS DECIMAL(65, 30)) / $2, " + strconv.Itoa(function.QuotientPlaces) + ")",
	"floor": "FLOOR($1)", "ceil": "CEILING($1)", "boolean_to_integer": "$1",
	"text_to_integer": "IF($1 REGEXP '^ *[-+]?[0-9]{1,18} *$', CAST($1 AS SIGNED), NULL)", // or any text would be 0
	"abs_integer":     "ABS($1)", "abs_decimal": "ABS($1)", "round": "ROUND($1)", "round_to": "ROUND($1, $2)",
	"integer_to_decimal": "CAST($1 AS DECIMAL(65, 0))", "integer_to_text": asText("$1"), "integer_to_float": "($1 + 0E0)", "decimal_to_float": "($1 + 0E0)",
	"decimal_to_integer": "CAST(ROUND($1) AS SIGNED)",

	"lower": "LOWER($1)", "upper": "UPPER($1)", "btrim": "TRIM($1)", "length": "CHAR_LENGTH($1)", "concat": "CONCAT($1, $2)",
	"replace":     "IF($2 IS NULL OR $3 IS NULL, NULL, REPLACE($1, $2, $3))",
	"left":        "LEFT($1, IF($2 < 0, CAST(CHAR_LENGTH($1) AS SIGNED), 0) + $2)",
	"right":       "RIGHT($1, IF($2 < 0, CAST(CHAR_LENGTH($1) AS SIGNED), 0) + $2)",
	"starts_with": "(LOCATE($2, $1) = 1)", "strpos": "LOCATE($2, $1)", "like": "($1 LIKE $2 ESCAPE X'5C')", "uuid_to_text": "LOWER($1)",
	"json_member": asText("IF(JSON_TYPE(" + jsonMember + ") = 'NULL', NULL, JSON_UNQUOTE(" + jsonMember + "))"),
	"json_child":  jsonMember, "ltrim": "LTRIM($1)", "rtrim": "RTRIM($1)",
	"substr_from": "SUBSTRING($1, GREATEST($2, 1))", "substr": "SUBSTRING($1, GREATEST($2, 1), $3 + LEAST($2 - 1, 0))",
	"split_part": "SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT($1, REPEAT($2, $3)), $2, $3), $2, -1)",
	"array_has":  "JSON_CONTAINS($1, JSON_QUOTE($2))",

	"extract_year": "YEAR($1)", "extract_month": "MONTH($1)", "extract_day": "DAY($1)", "extract_hour": "HOUR($1)", "extract_minute": "MINUTE($1)",
	"extract_dow": "(DAYOFWEEK($1) - 1)", "micros_between": "TIMESTAMPDIFF(MICROSECOND, $2, $1)",
	"date_trunc_year": "CAST(DATE_FORMAT($1, '%Y-01-01') AS DATETIME(6))", "date_trunc_month": "CAST(DATE_FORMAT($1, '%Y-%m-01') AS DATETIME(6))",
	"date_trunc_week": "CAST(DATE($1) - INTERVAL WEEKDAY($1) DAY AS DATETIME(6))", "date_trunc_day": "CAST(DATE($1) AS DATETIME(6))",
	"date_trunc_hour": "CAST(DATE_FORMAT($1, '%Y-%m-%d %H:00:00') AS DATETIME(6))",
	"add_interval":    "($1 + INTERVAL $2 MONTH + INTERVAL $3 MICROSECOND)", "add_days": "($1 + INTERVAL $2 DAY)", "subtract_days": "($1 - INTERVAL $2 DAY)",
	"days_between": "DATEDIFF($1, $2)", "date_to_datetime": "CAST($1 AS DATETIME(6))", "date_to_timestamptz": "CAST($1 AS DATETIME(6))",
	"datetime_to_date": "DATE($1)", "timestamptz_to_date": "DATE($1)", "datetime_to_timestamptz": "$1", "timestamptz_to_datetime": "$1",
}

func (*dialect) Function(fn *function.Function) string { return functions[fn.ID] }
