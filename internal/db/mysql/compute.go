package mysql

import (
	"slices"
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
	// Bare before IN, MariaDB gets an aggregate wrong, and a subquery from a prepared statement's third run.
	if start, _, _ := strings.Cut(strings.ToLower(left.Expr), "("); strings.HasPrefix(left.Expr, "(SELECT ") || slices.Contains([]string{"count", "sum", "min", "max"}, start) {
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

// failIf returns a value, or overflows if a test holds. For most faults the server would give NULL, and only warn.
func failIf(test, sql string) string { return "IF(~0 + (" + test + "), " + sql + ", NULL)" }

func unlessZero(sql string) string { return failIf("$2 = 0 AND $1 IS NOT NULL", sql) }

// parsed returns a value of a text that must match a pattern.
func parsed(pattern, sql string) string { return failIf("$1 NOT REGEXP '^"+pattern+"$'", sql) }

func jsonText(sql string) string {
	return asText("IF(JSON_TYPE(" + sql + ") = 'NULL', NULL, JSON_UNQUOTE(" + sql + "))")
}

const (
	jsonMember = "JSON_EXTRACT($1, CONCAT('$.', JSON_QUOTE($2)))"
	// A path's [0] would find a value that is no array, too.
	jsonElement = "IF(JSON_TYPE($1) = 'ARRAY' AND $2 >= -JSON_LENGTH($1), JSON_EXTRACT($1, CONCAT('$[', IF($2 < 0, JSON_LENGTH($1), 0) + $2, ']')), NULL)"
	wideDecimal = "CAST($1 AS DECIMAL(65, 30))"
)

var functions = map[string]string{
	"add_integer": "(" + signed + " + CAST($2 AS SIGNED))", "subtract_integer": "(" + signed + " - CAST($2 AS SIGNED))",
	"multiply_integer": "(" + signed + " * CAST($2 AS SIGNED))", "divide_integer": unlessZero(signed + " DIV CAST($2 AS SIGNED)"),
	"modulo_integer": unlessZero("MOD($1, $2)"), "modulo_decimal": unlessZero("MOD($1, $2) + 1 - 1"), // or MariaDB may give -0, which is not 0
	"add_decimal": "($1 + $2)", "subtract_decimal": "($1 - $2)", "multiply_decimal": "($1 * $2)",
	"add_float": "($1 + $2)", "subtract_float": "($1 - $2)", "multiply_float": "($1 * $2)",
	"divide_float": unlessZero("$1 / $2"), "divide_decimal": unlessZero("ROUND(" + wideDecimal + " / $2, " + strconv.Itoa(function.QuotientPlaces) + ")"),
	"power_float": "POW($1, $2)", "abs_float": "ABS($1)", "floor_float": "FLOOR($1)", "ceil_float": "CEILING($1)", "round_float": "ROUND($1)", "exp_float": "EXP($1)",
	"sqrt_float": failIf("$1 < 0", "SQRT($1)"), "ln_float": failIf("$1 <= 0", "LN($1)"), "log10_float": failIf("$1 <= 0", "LOG10($1)"), "trunc_to": "TRUNCATE($1, $2)",
	"float_to_decimal": failIf("ABS($1) >= 1E35", "ROUND("+wideDecimal+", IF($1 = 0, 0, 14 - FLOOR(LOG10(ABS($1)))))"),
	"text_to_decimal":  parsed(" *[-+]?([0-9]{1,35}[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})? *", wideDecimal),
	"digits":           asText("TRIM(TRAILING '.' FROM REGEXP_REPLACE(" + asText(wideDecimal) + ", CONCAT('0{0,', 30 - $2, '}$'), ''))"),
	"widen_integer":    signed, "widen_decimal": wideDecimal, "widen_float": "($1 + 0E0)", "widen_text": asText("CAST($1 AS CHAR(1000000))"),
	"widen_datetime": "CAST($1 AS DATETIME(6))", "widen_timestamptz": "CAST($1 AS DATETIME(6))",
	"floor": "FLOOR($1)", "ceil": "CEILING($1)", "boolean_to_integer": "$1",
	"text_to_integer": parsed(" *[-+]?[0-9]{1,18} *", signed),
	"abs_integer":     "ABS($1)", "abs_decimal": "ABS($1)", "round": "ROUND($1)", "round_to": "ROUND($1, $2)",
	"integer_to_decimal": "CAST($1 AS DECIMAL(20, 0))", "integer_to_text": asText("$1"), "integer_to_float": "($1 + 0E0)", "decimal_to_float": "($1 + 0E0)",
	"decimal_to_integer": "CAST(ROUND($1) AS SIGNED)",

	"lower": "LOWER($1)", "upper": "UPPER($1)", "btrim": "TRIM($1)", "length": "CHAR_LENGTH($1)", "concat": "CONCAT($1, $2)",
	"replace":     "IF($2 IS NULL OR $3 IS NULL, NULL, REPLACE($1, $2, $3))",
	"left":        "LEFT($1, IF($2 < 0, CAST(CHAR_LENGTH($1) AS SIGNED), 0) + $2)",
	"right":       "RIGHT($1, IF($2 < 0, CAST(CHAR_LENGTH($1) AS SIGNED), 0) + $2)",
	"starts_with": "(LOCATE($2, $1) = 1)", "strpos": "LOCATE($2, $1)", "like": "($1 LIKE $2 ESCAPE X'5C')", "uuid_to_text": "LOWER($1)",
	"repeat": failIf("OCTET_LENGTH($1) * $2 > "+strconv.Itoa(function.MaxText), "REPEAT($1, $2)"), "reverse": "REVERSE($1)",
	"matches": "($1 REGEXP CONCAT('(?s)', $2))", "replace_all": asText("IF(CONCAT($2, $3) IS NULL, NULL, REGEXP_REPLACE($1, CONCAT('(?s)', $2), $3))"),
	"text_to_uuid": parsed("[-0-9a-fA-F]{36}", "LOWER($1)"), "ltrim": "LTRIM($1)", "rtrim": "RTRIM($1)",
	"substr_from": "SUBSTRING($1, GREATEST($2, 1))", "substr": "SUBSTRING($1, GREATEST($2, 1), $3 + LEAST($2 - 1, 0))",
	"split_part": failIf("($3 < 1 OR OCTET_LENGTH($2) = 0) AND CONCAT($1, $2, $3) IS NOT NULL", "SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT($1, REPEAT($2, $3)), $2, $3), $2, -1)"),

	"json_child": jsonMember, "json_member": jsonText(jsonMember), "json_element": jsonElement, "json_element_text": jsonText(jsonElement),
	"json_type":   asText("CASE JSON_TYPE($1) WHEN 'INTEGER' THEN 'number' WHEN 'UNSIGNED INTEGER' THEN 'number' WHEN 'DOUBLE' THEN 'number' WHEN 'DECIMAL' THEN 'number' ELSE LOWER(JSON_TYPE($1)) END"),
	"json_length": failIf("JSON_TYPE($1) <> 'ARRAY'", "JSON_LENGTH($1)"), "json_contains": "JSON_CONTAINS($1, $2)",
	"text_to_json": failIf("NOT JSON_VALID($1)", "$1"), "json_to_text": asText("$1"), "array_to_json": "$1", "narrow": "$1",
	"number_at": "(JSON_UNQUOTE(JSON_EXTRACT($1, CONCAT('$[', GREATEST($2, 0), ']'))) + 0E0)",
	"array_has": "(JSON_CONTAINS($1, JSON_QUOTE($2)) OR JSON_CONTAINS($1, IF($2 REGEXP '^(0|-?[1-9][0-9]*|true|false)$', $2, JSON_QUOTE($2))))",

	"extract_year": "YEAR($1)", "extract_month": "MONTH($1)", "extract_day": "DAY($1)", "extract_hour": "HOUR($1)", "extract_minute": "MINUTE($1)",
	"extract_dow": "(DAYOFWEEK($1) - 1)", "micros_between": "TIMESTAMPDIFF(MICROSECOND, $2, $1)",
	"date_trunc_year": "CAST(DATE_FORMAT($1, '%Y-01-01') AS DATETIME(6))", "date_trunc_month": "CAST(DATE_FORMAT($1, '%Y-%m-01') AS DATETIME(6))",
	"date_trunc_week": "CAST(DATE($1) - INTERVAL WEEKDAY($1) DAY AS DATETIME(6))", "date_trunc_day": "CAST(DATE($1) AS DATETIME(6))",
	"date_trunc_hour":   "CAST(DATE_FORMAT($1, '%Y-%m-%d %H:00:00') AS DATETIME(6))",
	"date_trunc_minute": "CAST(DATE_FORMAT($1, '%Y-%m-%d %H:%i:00') AS DATETIME(6))", "date_trunc_second": "CAST(DATE_FORMAT($1, '%Y-%m-%d %T') AS DATETIME(6))",
	"iso_prefix":       asText("LEFT(DATE_FORMAT($1, '%Y-%m-%d %T.%f'), $2)"),
	"text_to_datetime": failIf("$1 NOT REGEXP '^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.]+)?$' OR CAST($1 AS DATETIME(6)) IS NULL AND $1 IS NOT NULL", "CAST($1 AS DATETIME(6))"),
	"add_interval":     "($1 + INTERVAL $2 MONTH + INTERVAL $3 MICROSECOND)", "add_days": "($1 + INTERVAL $2 DAY)", "subtract_days": "($1 - INTERVAL $2 DAY)",
	"days_between": "DATEDIFF($1, $2)", "date_to_datetime": "CAST($1 AS DATETIME(6))", "date_to_timestamptz": "CAST($1 AS DATETIME(6))",
	"datetime_to_date": "DATE($1)", "timestamptz_to_date": "DATE($1)", "datetime_to_timestamptz": "$1", "timestamptz_to_datetime": "$1",
}

func (*dialect) Function(fn *function.Function) string { return functions[fn.ID] }
