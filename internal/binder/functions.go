package binder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

var synonyms = map[string]string{
	"char_length": "length", "character_length": "length", "position": "strpos", "substring": "substr", "ceiling": "ceil", "date_part": "extract", "mod": "%",
	"pow": "power", "every": "bool_and", "variance": "var_samp", "stddev": "stddev_samp", "json_typeof": "jsonb_typeof", "json_array_length": "jsonb_array_length",
	"gen_random_uuid": "uuid_v4", "uuidv7": "uuid_v7",
}

func canonical(name string) string { return cmp.Or(synonyms[name], name) }

const splitting = "split_part(x, ',', n), for all parts with CROSS JOIN generate_series(1, 30) n; to test an array, = ANY or @>"

// replacements say what to write for a function of another database, or for one that is not supported.
var replacements = func() map[string]string {
	all := map[string]string{}
	for instead, list := range map[string]string{
		"coalesce()": "ifnull isnull nvl", "CASE": "if iif decode width_bucket", "strpos()": "instr locate charindex", "length()": "len", "=": "==",
		"now(), or a cast to timestamp": "datetime getdate sysdate", "current_date": "curdate", "extract()": "year month day quarter dayofweek weekday datepart unix_timestamp",
		"to_char(), extract() or date_trunc()": "strftime date_format monthname dayname", "a cast, such as '2025-03-01'::date": "to_date to_timestamp str_to_date to_number convert",
		"a::date - b::date for days, or age()": "datediff timestampdiff julianday date_diff", "+ n * interval '1 day'": "date_add date_sub dateadd make_interval",
		"string_agg(x, ', ')": "group_concat listagg array_to_string", "string_agg() or array_agg()": "json_agg jsonb_agg json_group_array json_arrayagg",
		"-> or ->>": "json_extract json_value jsonb_extract_path jsonb_extract_path_text json_extract_path_text", "a column for each value and a row for each child, and nest them in your answer": "json_build_object jsonb_build_object row_to_json to_json",
		"round() and ||": "printf format", "percentile_cont(0.5) WITHIN GROUP (ORDER BY x)": "median", "GROUP BY, ORDER BY count(*) DESC and LIMIT 1": "mode",
		"~ to test, and regexp_replace() or split_part() to change": "regexp_match regexp_matches regexp_substr translate",
		splitting: "string_to_array string_to_table regexp_split_to_array regexp_split_to_table substring_index unnest", "upper(left(x, 1)) || substr(x, 2)": "initcap",
		"ORDER BY random() in a query, with nothing around it": "random rand", "FROM generate_series(…)": "generate_series", "sum()": "total", "@> with its sides changed": "<@",
		"caller.id in a rule": "auth.uid", "caller.NAME in a rule": "current_setting", "uuid_v4() in a value": "uuid",
	} {
		for name := range strings.FieldsSeq(list) {
			all[name] = instead
		}
	}
	return all
}()

// special holds the functions whose form depends on a literal, or on how many values they have.
func (b *binder) special() map[string]func([]expr.Expr, int32) expr.Expr {
	return map[string]func([]expr.Expr, int32) expr.Expr{
		"concat": b.concat, "concat_ws": b.concatWith, "like_escape": b.likeEscape, "age": b.age, "to_char": b.toChar, "timezone": b.timezone,
		"regexp_replace": b.regexpReplace,
		"extract":        func(args []expr.Expr, at int32) expr.Expr { return b.ofUnit("extract", args, at) },
		"date_trunc":     func(args []expr.Expr, at int32) expr.Expr { return b.ofUnit("date_trunc", args, at) },
	}
}

// functionNames returns the names of those that any SQL may call: the plain ones, the aggregates, and those of windows alone.
func functionNames() (plain, ofGroups, ofWindows []string) {
	plain = slices.AppendSeq([]string{"now", "coalesce", "nullif", "greatest", "least"}, maps.Keys(new(binder).special()))
	for _, fn := range function.All {
		plain = append(plain, fn.Name)
	}
	for key := range macros {
		name, _, _ := strings.Cut(key, "/")
		plain = append(plain, name)
	}
	ofGroups = slices.AppendSeq(slices.AppendSeq(slices.Clone(aggregates), maps.Keys(statistics)), maps.Keys(percentiles))
	tidy := func(list []string) []string {
		for synonym, name := range synonyms {
			if slices.Contains(list, name) {
				list = append(list, synonym)
			}
		}
		list = slices.DeleteFunc(list, func(name string) bool {
			return !names.IsSafe(name) || slices.Contains([]string{"-", "cast", "like_escape"}, name)
		})
		slices.Sort(list)
		return slices.Compact(list)
	}
	return tidy(plain), tidy(ofGroups), tidy(slices.Clone(windowFunctions))
}

func (b *binder) funcCall(call *ast.FuncCall) expr.Expr {
	written, at := sqlparse.Name(call.Funcname), call.Location
	name := canonical(written)
	sql, special := cmp.Or(statistics[name], macros[fmt.Sprint(name, "/", len(call.Args))]), b.special()[name]
	switch {
	case percentiles[name] != "":
		return b.percentile(call, name)
	case slices.Contains(windowFunctions, name):
		return b.windowCall(call, name)
	case slices.Contains(aggregates, name) && !call.AggWithinGroup:
		return b.aggregate(call, name)
	case slices.Contains(ownFunctions, name) && b.statement == nil:
		return b.ownCall(call, name)
	case sql == "" && name != "now" && special == nil && (function.Named(name) == nil || b.macro == nil && !names.IsSafe(written) || name == "cast"):
		return b.noSuchFunction(written, at)
	case statistics[name] == "" && (call.Over != nil || call.AggFilter != nil) || call.AggStar || call.AggDistinct || call.AggOrder != nil || call.FuncVariadic:
		return b.fail(at, "%s() takes no OVER, FILTER, DISTINCT, ORDER BY or *.", name)
	case sql != "":
		return b.run(&macro{name: name, at: at, args: b.arguments(call.Args), call: call}, sql)
	case name == "now":
		return b.now(value.Instant)
	}
	args := make([]expr.Expr, len(call.Args))
	for i, arg := range call.Args {
		args[i] = b.repeated(arg, cmp.Or(copies[name], 1))
	}
	if name == "split_part" && len(args) == 3 && expr.Is(b.compare(args[2], expr.Lt, integer(0), at), true) { // which counts from the end
		return b.expand("reverse(split_part(reverse($1), reverse($2), -$3))", at, args...)
	}
	if strings.HasSuffix(name, "trim") && len(args) == 2 {
		return b.trim(name, args, at)
	}
	if special != nil {
		return special(args, at)
	}
	return b.call(name, at, args...)
}

// call binds the first form of a function that the arguments fit.
func (b *binder) call(name string, at int32, args ...expr.Expr) expr.Expr {
	forms := function.Named(name)
	if len(forms) == 0 {
		return b.noSuchFunction(name, at)
	}
	if (name == "round" && len(args) == 2 || name == "trunc") && len(args) > 0 && args[0].Type().Kind == value.Float { // where PostgreSQL wants a cast
		args[0] = b.convert(args[0], value.Decimal, at)
	}
	for _, fn := range forms {
		fits := len(args) == len(fn.Params)
		for i := 0; fits && i < len(args); i++ {
			kind, typed := kindOf(args[i])
			fits = !typed || widens(kind, fn.Params[i])
		}
		switch {
		case !fits:
			continue
		case len(forms) > 1 && slices.ContainsFunc(args, isUnknown):
			return unknown{}
		}
		converted := make([]expr.Expr, len(args))
		for i, arg := range args {
			converted[i] = b.convert(arg, fn.Params[i], at)
		}
		return b.apply(fn, converted...)
	}
	var given []value.Kind
	for _, arg := range args {
		given = append(given, b.settle(arg).Type().Kind)
	}
	var taken []string
	for _, fn := range forms {
		taken = append(taken, spellKinds(fn.Params))
	}
	name = cmp.Or(map[string]string{"~~": "LIKE", "#matches": "~"}[name], strings.TrimPrefix(name, "#"))
	return b.fail(at, "%s does not take %s. It takes %s.", name, spellKinds(given), strings.Join(taken, " or "))
}

func spellKinds(kinds []value.Kind) string {
	words := make([]string, len(kinds))
	for i, kind := range kinds {
		words[i] = kind.String()
	}
	return "(" + strings.Join(words, ", ") + ")"
}

func (b *binder) noSuchFunction(name string, at int32) expr.Expr {
	plain, ofGroups, ofWindows := functionNames()
	known := slices.Concat(plain, ofGroups, ofWindows)
	if b.statement == nil {
		known = append(known, ownFunctions...)
	}
	hint := names.Hint(name, known)
	if instead := replacements[name]; instead != "" {
		hint = " Use " + instead + "."
	}
	return b.fail(at, "The function or operator %s is not supported.%s", names.Quote(name), hint)
}

func (b *binder) keyword(n *ast.Node, word *ast.SQLValueFunction) expr.Expr {
	switch word.Op {
	case ast.SQLValueFunctionOp_SVFOP_CURRENT_DATE:
		return b.now(value.Date)
	case ast.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:
		return b.now(value.Instant)
	case ast.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP:
		return b.now(value.DateTime)
	default:
		if b.statement != nil {
			return b.unsupported(n, "This keyword", "The time is now(). A table or a column of this name goes in double quotes.")
		}
		return b.unsupported(n, "This keyword", "The caller is caller.id or caller.login, and the time now(). A column of this name goes in double quotes.")
	}
}

func (b *binder) now(kind value.Kind) expr.Expr {
	b.Clock = true
	if b.Now.IsZero() {
		return unknown{kind: kind, typed: true}
	}
	return constantAs(function.TimeValue(kind, b.Now.Truncate(time.Microsecond)), kind)
}
