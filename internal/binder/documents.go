package binder

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

// elements binds a list that is written out: ARRAY[…], '{…}', a parameter or the caller's units. It returns false for
// anything else.
func (b *binder) elements(n *ast.Node) (items []expr.Expr, ok bool) {
	if cast := n.GetTypeCast(); cast != nil && cast.TypeName.ArrayBounds != nil {
		n = cast.Arg
	}
	var raw json.RawMessage
	switch {
	case n.GetAArrayExpr() != nil:
		return b.values(n.GetAArrayExpr().Elements), true
	case b.statement == nil && sqlparse.Name(n.GetColumnRef().GetFields()) == "caller.units":
		if b.Caller == nil {
			return []expr.Expr{unknown{}}, true
		}
		for _, unit := range b.Caller.Units() {
			items = append(items, untyped{text: value.String(unit)})
		}
		return items, true
	case n.GetParamRef() != nil && b.statement != nil && b.macro == nil:
		raw = b.param(n.GetParamRef())
	case n.GetAConst().GetSval() != nil:
		raw, _ = value.Type{Kind: value.Array}.Append(nil, value.String(n.GetAConst().GetSval().Sval))
	default:
		return nil, false
	}
	var all []json.RawMessage
	if json.Unmarshal(raw, &all) != nil || len(all) > maxElements {
		b.fail(locationOf(n), "Expected an array of at most %d values.", maxElements)
		return nil, true
	}
	for _, item := range all {
		items = append(items, b.literal(item, locationOf(n)))
	}
	b.size += len(items)
	return items, true
}

// maxElements is the most values of an array that is a parameter.
const maxElements = 1000

// quantified binds x op ANY(array), or with all, x op ALL(array).
func (b *binder) quantified(e *ast.A_Expr, name string, all bool) expr.Expr {
	at := e.Location
	items, listed := b.elements(e.Rexpr)
	x := b.repeated(e.Lexpr, max(len(items), 2))
	switch isIn := name == "=" && !all || name == "<>" && all; {
	case isIn && listed:
		return b.negateIn(all, b.among(x, items, at), at)
	case isIn:
		return negateIf(all, b.hasElement(b.value(e.Rexpr), x, at))
	case !listed:
		return b.fail(at, "With a column that is an array, use = ANY or <> ALL.")
	}
	for i, item := range items {
		items[i] = b.convert(b.binary(name, x, item, at), value.Boolean, at)
	}
	if all {
		return expr.All(items...)
	}
	return expr.Any(items...)
}

func (b *binder) hasElement(array, x expr.Expr, at int32) expr.Expr {
	switch kind, typed := kindOf(array); {
	case isUnknown(array):
		return unknownTest
	case !typed || kind != value.Array:
		return b.fail(at, "ANY takes ARRAY[…], a column that is an array, a subquery, or in a rule caller.units.")
	}
	elem, _ := b.commonKind([]expr.Expr{x, unknown{kind: array.Type().Elem, typed: true}}, at)
	// Not a call that folds: an empty array has no element, even for NULL.
	return expr.Call{Fn: function.WithID("array_has"), Args: []expr.Expr{array, b.convert(b.convert(x, elem, at), value.Text, at)}}
}

// documentOperators take JSON or an array on their left, and may take a list on their right.
var documentOperators = []string{"@>", "&&", "?", "?|", "?&", "#>", "#>>"}

func (b *binder) documentOperator(e *ast.A_Expr, name string) expr.Expr {
	before, at := b.size, e.Location
	left := b.value(e.Lexpr)
	isArray := left.Type().Kind == value.Array
	switch {
	case name == "@>" && !isArray:
		return b.containsJSON(b.convert(left, value.JSON, at), b.convert(b.value(e.Rexpr), value.JSON, at), at)
	case name == "?":
		return b.hasKey(left, b.value(e.Rexpr), at)
	}
	items, listed := b.elements(e.Rexpr)
	if !listed || len(items) == 0 || len(items) > maxDepth {
		return b.fail(at, "%s takes a list on its right, such as ARRAY['a', 'b'].", name)
	}
	b.repeat(before, len(items))
	for i, item := range items {
		switch key, _ := constantOf(item); {
		case name[0] == '?':
			items[i] = b.hasKey(left, item, at)
		case name[0] != '#':
			items[i] = b.expand("CASE WHEN $1 IS NOT NULL THEN $2 IS TRUE END", at, left, b.hasElement(left, item, at))
		default:
			operator := map[bool]string{true: "->>", false: "->"}[name == "#>>" && i == len(items)-1]
			if index, err := strconv.ParseInt(key.String(), 10, 32); err == nil {
				left = b.expand("coalesce($1 "+operator+" $2, $1 "+operator+" $3)", at, left, item, integer(index))
			} else {
				left = b.expand("$1 "+operator+" $2", at, left, item)
			}
		}
	}
	switch name {
	case "&&", "?|":
		return expr.Any(items...)
	case "@>", "?&":
		return expr.All(items...)
	}
	return left
}

// hasKey binds ?, which finds a member of an object, a string in an array, or a string itself.
func (b *binder) hasKey(document, key expr.Expr, at int32) expr.Expr {
	text, ok := constantOf(key)
	if !ok || text.IsNull() {
		return b.fail(at, "? takes a literal on its right.")
	}
	quoted := string(value.AppendString(nil, text.String()))
	return b.expand(`CASE jsonb_typeof($1) WHEN 'object' THEN ($1 -> $2::text) IS NOT NULL WHEN 'array' THEN "#contains"($1, $4) ELSE "#contains"($1, $3) END`,
		at, document, key, constantAs(value.String(quoted), value.JSON), constantAs(value.String("["+quoted+"]"), value.JSON))
}

// containsJSON binds @>. It goes down through the objects itself, since MySQL would find a value inside an array too.
func (b *binder) containsJSON(whole, part expr.Expr, at int32) expr.Expr {
	given, ok := constantOf(part)
	if !ok || given.IsNull() {
		return b.fail(at, "@> takes a literal on its right.")
	}
	var contains func(whole expr.Expr, raw json.RawMessage) expr.Expr
	contains = func(whole expr.Expr, raw json.RawMessage) expr.Expr {
		defer b.leave()
		part := constantAs(value.String(string(raw)), value.JSON)
		tests := []expr.Expr{b.expand("jsonb_typeof($1) = jsonb_typeof($2)", at, whole, part)}
		var members map[string]json.RawMessage
		if !b.enter() || json.Unmarshal(raw, &members) != nil || members == nil {
			return expr.All(tests[0], b.expand(`"#contains"($1, $2)`, at, whole, part))
		}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			tests = append(tests, isTrue(contains(b.call("->", at, whole, constantAs(value.String(name), value.Text)), members[name])))
		}
		return expr.All(tests...)
	}
	if text := strings.TrimSpace(given.String()); text[0] != '{' && text[0] != '[' { // at the top, an array has its elements
		return expr.Any(contains(whole, []byte(text)), contains(whole, []byte("["+text+"]")))
	}
	return b.expand("CASE WHEN $1 IS NOT NULL THEN $2 END", at, whole, contains(whole, given.View()))
}

// subscript binds array[n], which counts from 1.
func (b *binder) subscript(n *ast.Node, e *ast.A_Indirection) expr.Expr {
	index, at := e.Indirection[0].GetAIndices(), locationOf(n)
	array := b.value(e.Arg)
	if len(e.Indirection) > 1 || index == nil || index.IsSlice || array.Type().Kind != value.Array && !isUnknown(array) {
		return b.unsupported(n, "This subscript", "An array takes one number. For JSON, use -> or ->>.")
	}
	text := b.expand(`CASE WHEN $2 > 0 THEN "#as json"($1) ->> ($2::int - 1) END`, at, array, b.value(index.Uidx))
	return b.convert(text, array.Type().Elem, at)
}
