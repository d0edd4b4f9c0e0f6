package binder

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// The units of a time that are macros. Each other is a function.
var (
	timeFields = map[string]string{
		"quarter": "(extract(month FROM $1)::int + 2) / 3", "isodow": "(extract(dow FROM $1)::int + 6) % 7 + 1", "decade": "extract(year FROM $1)::int / 10",
		"doy":     "$1::date - date_trunc('year', $1)::date + 1",
		"week":    "(extract(doy FROM date_trunc('week', $1)::date + 3)::int + 6) / 7", // a week is in the year of its Thursday
		"isoyear": "extract(year FROM date_trunc('week', $1)::date + 3)",
		"second":  `"- time"($1, date_trunc('minute', $1)) / 1000000.0`, "epoch": `"- time"($1, '1970-01-01') / 1000000.0`,
	}
	timeStarts = map[string]string{"quarter": "date_trunc('year', $1) + (extract(quarter FROM $1)::int - 1) * interval '3 months'"}
)

// unitsOf returns those of extract or date_trunc.
func unitsOf(name string) (all []string) {
	for _, fn := range function.Named(name) {
		all = append(all, strings.TrimPrefix(fn.ID, name+"_"))
	}
	if name == "extract" {
		return append(all, slices.Sorted(maps.Keys(timeFields))...)
	}
	return append(all, slices.Sorted(maps.Keys(timeStarts))...)
}

// ofUnit binds a function of a time whose first argument is a unit, such as 'month'. A time with a zone is taken in UTC.
func (b *binder) ofUnit(name string, args []expr.Expr, at int32) expr.Expr {
	var unit string
	if len(args) == 2 {
		given, _ := constantOf(args[0])
		unit = strings.TrimSuffix(strings.ToLower(given.String()), "s")
	}
	if !slices.Contains(unitsOf(name), unit) {
		return b.fail(at, "%s() takes a time, and one of these units: %s.", name, strings.Join(unitsOf(name), ", "))
	}
	kind, typed := kindOf(args[1])
	if span, ok := args[1].(interval); ok && name == "extract" && intervalFields[unit] != "" {
		return b.convert(b.expand(intervalFields[unit], at, span.months, span.micros), value.Decimal, at)
	} else if typed && kind.IsNumber() {
		return b.fail(at, "%s() takes a time, and this is a number. One date less another is a number of days.", name)
	}
	result := b.convert(args[1], value.DateTime, at)
	switch fn := function.WithID(name + "_" + unit); {
	case fn != nil:
		result = b.apply(fn, result)
	case name == "extract":
		result = b.expand(timeFields[unit], at, result)
	default:
		result = b.expand(timeStarts[unit], at, result)
	}
	switch {
	case name == "extract":
		return b.convert(result, value.Decimal, at)
	case isUnknown(args[1]):
		return unknown{}
	case kind == value.Date || kind == value.Instant:
		return b.convert(result, value.Instant, at)
	}
	return result
}

// timezone binds AT TIME ZONE, whose zone comes first.
func (b *binder) timezone(args []expr.Expr, at int32) expr.Expr {
	if len(args) == 2 {
		if zone, _ := constantOf(args[0]); strings.EqualFold(zone.String(), "UTC") && args[1].Type().Kind == value.DateTime {
			return b.convert(args[1], value.Instant, at)
		} else if strings.EqualFold(zone.String(), "UTC") {
			return b.convert(args[1], value.DateTime, at)
		}
	}
	return b.fail(at, "AT TIME ZONE takes only 'UTC', since not every database knows the zones. Add an interval.")
}

// timePattern is a pattern of to_char: a number with some digits, or else a text.
type timePattern struct {
	pattern, sql string
	digits       int
}

const (
	monthName = "split_part('January February March April May June July August September October November December', ' ', extract(month FROM $1)::int)"
	dayName   = "split_part('Sunday Monday Tuesday Wednesday Thursday Friday Saturday', ' ', extract(dow FROM $1)::int + 1)"
	halfOfDay = "CASE WHEN extract(hour FROM $1) < 12 THEN 'AM' WHEN $1 IS NOT NULL THEN 'PM' END"
	hourOf12  = "(extract(hour FROM $1) + 11) % 12 + 1"
)

// timePatterns has each before any that it starts with.
var timePatterns = []timePattern{
	{"YYYY", "extract(year FROM $1)", 4}, {"IYYY", "extract(isoyear FROM $1)", 4}, {"YY", "extract(year FROM $1) % 100", 2}, {"Q", "extract(quarter FROM $1)", 1},
	{"MONTH", monthName, 0}, {"MON", "left(" + monthName + ", 3)", 0}, {"MM", "extract(month FROM $1)", 2}, {"IW", "extract(week FROM $1)", 2},
	{"DAY", dayName, 0}, {"DY", "left(" + dayName + ", 3)", 0}, {"DDD", "extract(doy FROM $1)", 3}, {"DD", "extract(day FROM $1)", 2},
	{"D", "extract(dow FROM $1) + 1", 1}, {"ID", "extract(isodow FROM $1)", 1}, {"HH24", "extract(hour FROM $1)", 2}, {"HH12", hourOf12, 2}, {"HH", hourOf12, 2},
	{"MI", "extract(minute FROM $1)", 2}, {"SS", "floor(extract(second FROM $1))", 2}, {"AM", halfOfDay, 0}, {"PM", halfOfDay, 0},
}

// patternNames returns those of to_char.
func patternNames() (all []string) {
	for _, p := range timePatterns {
		all = append(all, p.pattern)
	}
	return all
}

// isoPatterns holds the length of the formats that start a time's ISO text, which one call gives.
var isoPatterns = map[string]int64{"YYYY": 4, "YYYY-MM": 7, "YYYY-MM-DD": 10, "YYYY-MM-DD HH24": 13, "YYYY-MM-DD HH24:MI": 16, "YYYY-MM-DD HH24:MI:SS": 19}

const maxFormat = 100

func (b *binder) toChar(args []expr.Expr, at int32) expr.Expr {
	usage := "to_char() takes a time, and a literal with these patterns: " + strings.Join(patternNames(), ", ") + ". For a number, use round(), and add a currency or separators in your answer."
	if len(args) > 0 && isInterval(args[0]) {
		return b.fail(at, "to_char() does not take an interval. Select it as it is, or build the text from its seconds with /, %%, lpad() and ||.")
	}
	if len(args) != 2 || !isConstant(args[1]) || args[0].Type().Kind.IsNumber() {
		return b.fail(at, "%s", usage)
	}
	given, _ := constantOf(args[1])
	moment, format := b.convert(args[0], value.DateTime, at), given.String()
	if len(format) > maxFormat {
		return b.fail(at, "A format may have at most %d bytes.", maxFormat)
	}
	if length, ok := isoPatterns[strings.ToUpper(format)]; ok {
		return b.call("#iso", at, moment, integer(length))
	}
	result := b.call("#iso", at, moment, integer(0))
	for format != "" && b.size <= maxSize {
		trimmed := strings.HasPrefix(strings.ToUpper(format), "FM")
		if trimmed {
			format = format[2:]
		}
		var piece expr.Expr
		found := slices.IndexFunc(timePatterns, func(p timePattern) bool {
			return len(format) >= len(p.pattern) && strings.EqualFold(format[:len(p.pattern)], p.pattern)
		})
		switch first, size := utf8.DecodeRuneInString(format); {
		case found >= 0:
			size = len(timePatterns[found].pattern)
			piece, format = b.expand(timePatterns[found].spelled(format[:size], trimmed), at, moment), format[size:]
		case first == '"':
			var quoted string
			quoted, format, _ = strings.Cut(format[1:], `"`)
			piece = constantAs(value.String(quoted), value.Text)
		case unicode.IsLetter(first) && first != 'T':
			return b.fail(at, "%s", usage)
		default:
			piece, format = constantAs(value.String(format[:size]), value.Text), format[size:]
		}
		result = b.call("||", at, result, piece)
	}
	return result
}

// spelled returns the pattern's macro, in the letter case in which it was written, and with no padding if trimmed.
func (p timePattern) spelled(written string, trimmed bool) string {
	sql := p.sql
	switch {
	case p.digits > 0 && trimmed:
		return "(" + sql + ")::int::text"
	case p.digits > 0:
		return fmt.Sprintf("right('000' || (%s)::int, %d)", sql, p.digits)
	case !trimmed && (sql == monthName || sql == dayName):
		sql = "left(" + sql + " || '      ', 9)"
	}
	switch written {
	case p.pattern:
		return "upper(" + sql + ")"
	case strings.ToLower(written):
		return "lower(" + sql + ")"
	}
	return sql
}
