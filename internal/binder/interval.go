package binder

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// units holds the months and the microseconds in each unit of an interval. Times are in UTC, where a day is 24 hours.
var units = map[string][2]int64{
	"year": {12, 0}, "month": {1, 0}, "mon": {1, 0}, "week": {0, 7 * 86400e6}, "day": {0, 86400e6},
	"hour": {0, 3600e6}, "minute": {0, 60e6}, "min": {0, 60e6}, "second": {0, 1e6}, "sec": {0, 1e6},
}

// unitMasks holds the unit of INTERVAL '1' DAY, by the number that the grammar gives it.
var unitMasks = map[int32]string{1 << 1: "month", 1 << 2: "year", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}

func isInterval(x expr.Expr) bool {
	_, ok := x.(interval)
	return ok
}

// besideColumn returns a constant interval as its text, if the other value is a column of the database's own intervals.
func besideColumn(x, other expr.Expr) expr.Expr {
	span, ok := x.(interval)
	if column := ColumnBehind(other); !ok || column == nil || !column.Column.Ordered || column.Column.Declared != "interval" || !isConstant(span.months) || !isConstant(span.micros) {
		return x
	}
	months, _ := constantOf(span.months)
	micros, _ := constantOf(span.micros)
	return constantAs(value.Interval(months.Int(), micros), value.Text)
}

func (b *binder) asInterval(x expr.Expr, at int32) interval {
	span, _ := b.interval(x, nil, at).(interval)
	return span
}

// interval returns x, which may be a literal, as an interval.
func (b *binder) interval(x expr.Expr, masks []*ast.Node, at int32) expr.Expr {
	switch {
	case isInterval(x):
		return x
	case isNullConstant(x) || isUnknown(x):
		return interval{months: integer(0), micros: b.convert(x, value.Integer, at)}
	}
	literal, _ := x.(untyped)
	words := strings.Fields(strings.NewReplacer("- ", "-", "+ ", "+").Replace(strings.ToLower(literal.text.String())))
	for _, mask := range masks {
		words = append(words, unitMasks[mask.GetAConst().GetIval().GetIval()])
	}
	if len(words) == 1 {
		words = append(words, "second")
	}
	var months, micros int64
	valid := literal.literal > 0 && len(words) > 0 && len(words)%2 == 0 && len(words) <= 2*len(units)
	for i := 0; valid && i < len(words); i += 2 {
		n, err := strconv.ParseInt(words[i], 10, 32)
		unit, known := units[strings.TrimSuffix(words[i+1], "s")]
		valid = err == nil && known && max(n, -n) <= 1e17/max(unit[1], 1)
		months, micros = months+n*unit[0], micros+n*unit[1]
	}
	if !valid {
		b.fail(at, "An interval is a literal of whole numbers and units, such as '1 day 12 hours'. For a column's number of days, write days * interval '1 day'.")
	}
	return interval{months: integer(months), micros: integer(micros)}
}

func allZero(xs []expr.Expr) bool {
	return !slices.ContainsFunc(xs, func(x expr.Expr) bool {
		v, _ := constantOf(x)
		return v != value.Int(0)
	})
}

func (b *binder) split(spans []expr.Expr, at int32) (months, micros []expr.Expr) {
	for _, x := range spans {
		span := b.asInterval(x, at)
		months, micros = append(months, span.months), append(micros, span.micros)
	}
	return months, micros
}

// partwise makes an interval by doing the same to the months of some, and to their microseconds. An interval is NULL
// where its microseconds are.
func (b *binder) partwise(spans []expr.Expr, at int32, combine func(parts []expr.Expr) expr.Expr) expr.Expr {
	months, micros := b.split(spans, at)
	if allZero(months) {
		return interval{months: integer(0), micros: combine(micros)}
	}
	return interval{months: combine(months), micros: combine(micros)}
}

func (b *binder) coalesceIntervals(xs []expr.Expr, at int32) expr.Expr {
	tests := make([]expr.Expr, len(xs)-1)
	for i := range tests {
		tests[i] = expr.Negate(b.isNull(b.bound(xs[i])()))
	}
	return b.choose(tests, xs, at)
}

// lengthOf returns an interval's microseconds, with 30 days to a month.
func (b *binder) lengthOf(span interval, at int32) expr.Expr {
	if allZero([]expr.Expr{span.months}) {
		return span.micros
	}
	return b.call("+", at, span.micros, b.call("*", at, span.months, integer(30*units["day"][1])))
}

// intervalArithmetic binds an operator that has an interval on one side.
func (b *binder) intervalArithmetic(name string, left, right expr.Expr, at int32) expr.Expr {
	if isInterval(left) && !isInterval(right) && (name == "+" || name == "*") {
		left, right = right, left
	}
	span, ofInterval := right.(interval)
	kind, typed := kindOf(left)
	switch adds := name == "+" || name == "-"; {
	case isUnknown(left) && name != "*" || isUnknown(right):
		return unknown{}
	case adds && isInterval(left):
		return b.partwise([]expr.Expr{left, right}, at, func(parts []expr.Expr) expr.Expr { return b.call(name, at, parts...) })
	case adds && (!typed || kind.IsCalendar()):
		parts := []expr.Expr{b.convert(left, value.DateTime, at), span.months, span.micros}
		for i := 1; name == "-" && i < len(parts); i++ {
			parts[i] = b.call(name, at, integer(0), parts[i])
		}
		return b.convert(b.call(function.AddInterval.Name, at, parts...), max(kind, value.DateTime), at)
	case name == "*" && !isInterval(left):
		return b.scale(span, "$1 * $2", left, at)
	case name == "/" && !ofInterval:
		return b.scale(left.(interval), "$1::numeric / $2", right, at)
	}
	return b.convert(interval{}, kind, at)
}

// scale multiplies or divides an interval. A month has no fraction.
func (b *binder) scale(span interval, sql string, by expr.Expr, at int32) expr.Expr {
	if kind, typed := kindOf(by); !allZero([]expr.Expr{span.months}) && (typed && kind != value.Integer || strings.Contains(sql, "/")) {
		return b.fail(at, "An interval with months can only be multiplied by a whole number.")
	}
	return b.eachPart(span, func(part expr.Expr) expr.Expr { return b.convert(b.expand(sql, at, part, by), value.Integer, at) })
}

func (b *binder) summarizeInterval(name string, span interval, at int32, of func(expr.Expr) expr.Expr) expr.Expr {
	switch {
	case name == "count":
		return of(b.lengthOf(span, at))
	case name != "sum" && !allZero([]expr.Expr{span.months}):
		return b.fail(at, "%s() does not take an interval with months. Use extract() on it first, or subtract the times.", name)
	}
	return b.eachPart(span, func(part expr.Expr) expr.Expr {
		return b.convert(of(b.convert(part, value.Decimal, at)), value.Integer, at)
	})
}

// age binds the months, and then the time, from its second argument to its first.
func (b *binder) age(args []expr.Expr, at int32) expr.Expr {
	if len(args) != 2 {
		return b.fail(at, "age() takes one time or two.")
	}
	later, earlier := b.convert(args[0], value.DateTime, at), b.convert(args[1], value.DateTime, at)
	intoMonth := func(x expr.Expr) expr.Expr { return b.expand(`"- time"($1, date_trunc('month', $1))`, at, x) }
	rest := b.call("-", at, intoMonth(later), intoMonth(earlier))
	const borrowed = "CASE WHEN $1 >= $2 AND $3 < 0 THEN 1 WHEN $1 < $2 AND $3 > 0 THEN -1 ELSE 0 END"
	const first = "date_trunc('month', CASE WHEN $1 < $2 THEN $1 ELSE $2 END)"
	return interval{
		months: b.expand("((extract(year FROM $1) - extract(year FROM $2)) * 12 + extract(month FROM $1) - extract(month FROM $2))::int - "+borrowed, at, later, earlier, rest),
		micros: b.expand("$3 + "+borrowed+` * "- time"(`+first+" + interval '1 month', "+first+")", at, later, earlier, rest),
	}
}

// intervalFields have the months as $1, and the microseconds as $2.
var intervalFields = map[string]string{
	"year": "$1 / 12 + 0 * $2", "month": "$1 % 12 + 0 * $2", "day": "$2 / 86400000000", "hour": "$2 / 3600000000 % 24", "minute": "$2 / 60000000 % 60",
	"second": "$2 % 60000000 / 1000000.0", "epoch": "$1 / 12 * 31557600 + $1 % 12 * 2592000 + $2 / 1000000.0",
}
