package binder

import (
	"fmt"
	"sync"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/sqlparse"
)

// A macro is a function that is written in SQL, in terms of those that every engine spells.

// macros holds them by name and number of arguments.
var macros = map[string]string{
	"sign/1":  "CASE WHEN $1 > 0 THEN 1 WHEN $1 < 0 THEN -1 WHEN $1 = 0 THEN 0 END",
	"trunc/1": "trunc($1, 0)", "log/1": "log10($1)", "log/2": "ln($2) / ln($1)", "pi/0": "3.141592653589793::float8",
	"lpad/2": "lpad($1, $2, ' ')", "rpad/2": "rpad($1, $2, ' ')",
	"lpad/3":        "left(repeat($3, $2 - length($1)), greatest($2 - length($1), 0)) || left($1, greatest($2, 0))",
	"rpad/3":        "left($1 || repeat($3, $2 - length($1)), greatest($2, 0))",
	"date/1":        "$1::date",
	"make_date/3":   "(lpad($1::int::text, 4, '0') || '-' || lpad($2::int::text, 2, '0') || '-' || lpad($3::int::text, 2, '0'))::date",
	"age/1":         "age(current_date, $1)",
	"cardinality/1": `jsonb_array_length("#as json"($1))`, "array_length/2": "CASE WHEN $2 = 1 THEN nullif(cardinality($1), 0) END",
	"regexp_like/2": "$1 ~ $2",
}

// statistics are the macros that are aggregates. Their sums are exact.
var statistics = func() map[string]string {
	spread := func(x, y string) string {
		x, y = "("+x+")::numeric", "("+y+")::numeric"
		return fmt.Sprintf("(count(%[1]s) * sum(%[1]s * %[2]s) - sum(%[1]s) * sum(%[2]s))", x, y)
	}
	const x, y = "$1 + 0 * $2", "$2 + 0 * $1" // each is NULL where either is
	sample, all := spread("$1", "$1")+" / nullif(count($1) * (count($1) - 1), 0)", spread("$1", "$1")+" / nullif(count($1) * count($1), 0)"
	return map[string]string{
		"var_samp": sample, "var_pop": all, "stddev_samp": "sqrt(" + sample + ")", "stddev_pop": "sqrt(" + all + ")",
		"corr": spread(x, y) + "::float8 / nullif(sqrt(" + spread(x, x) + "::float8 * " + spread(y, y) + "), 0)",
	}
}()

// macro is one call of one.
type macro struct {
	name string // "" unless the agent wrote it
	at   int32
	args []argument
	// call has the FILTER and the OVER of its aggregates.
	call  *ast.FuncCall
	outer *macro
}

// argument binds a macro's argument, each time that its text has it.
type argument func() expr.Expr

func (b *binder) arguments(nodes []*ast.Node) (args []argument) {
	for _, n := range nodes {
		args = append(args, func() expr.Expr { return b.value(n) })
	}
	return args
}

// bound returns a value as an argument.
func (b *binder) bound(x expr.Expr) argument {
	return func() expr.Expr {
		b.eachPart(x, func(part expr.Expr) expr.Expr {
			expr.Walk(part, func(expr.Expr) bool {
				b.size++
				return b.size <= maxSize
			})
			return part
		})
		return x
	}
}

var parsedMacros sync.Map

// parsed returns the tree of one of this package's own texts.
func parsed(sql string) *ast.Node {
	if root, ok := parsedMacros.Load(sql); ok {
		return root.(*ast.Node)
	}
	x, err := sqlparse.Parse(sql)
	if err != nil {
		panic(err)
	}
	parsedMacros.Store(sql, x.Root)
	return x.Root
}

func (b *binder) within(m *macro, bind func()) {
	m.outer, b.macro = b.macro, m
	bind()
	b.macro = m.outer
}

// outside binds what was written around the macro that is being bound, if one is.
func (b *binder) outside(bind func()) {
	m := b.macro
	if m != nil {
		b.macro = m.outer
	}
	bind()
	b.macro = m
}

func (b *binder) run(m *macro, sql string) (x expr.Expr) {
	b.within(m, func() { x = b.value(parsed(sql)) })
	return x
}

// expand binds SQL in which $1, $2… are some values.
func (b *binder) expand(sql string, at int32, xs ...expr.Expr) expr.Expr {
	m := &macro{at: at}
	for _, x := range xs {
		m.args = append(m.args, b.bound(x))
	}
	return b.run(m, sql)
}

// parameter binds $n: a macro's argument, or one of an agent's params.
func (b *binder) parameter(ref *ast.ParamRef) (x expr.Expr) {
	switch m := b.macro; {
	case m != nil && int(ref.Number) > len(m.args):
		return b.fail(ref.Location, "a value is missing.")
	case m != nil:
		b.outside(func() { x = m.args[ref.Number-1]() })
		return x
	case b.statement == nil:
		return b.fail(ref.Location, "A parameter is not supported. The caller's values are caller.id, caller.login and so on.")
	}
	return b.literal(b.param(ref), ref.Location)
}
