package binder

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

var (
	synonyms = map[string]string{"char_length": "length", "character_length": "length", "position": "strpos", "substring": "substr", "ceiling": "ceil", "date_part": "extract", "mod": "%", "gen_random_uuid": "uuid_v4", "uuidv7": "uuid_v7"}
	// replacements say what to write for a function of another database, or for one that is not supported.
	replacements = map[string]string{
		"ifnull": "coalesce()", "isnull": "coalesce()", "if": "CASE", "iif": "CASE", "instr": "strpos()", "datetime": "now()",
		"curdate": "current_date", "uuid": "uuid_v4()", "auth.uid": "caller.id", "current_setting": "caller.NAME",
		"year": "extract()", "strftime": "extract() or date_trunc()", "json_extract": "->>", "~": "LIKE", "~*": "ILIKE", "==": "=",
	}
	ownFunctions = []string{"has_program", "in_group", "readable", "now", "uuid_v4", "uuid_v7", "ulid", "cuid", "random_token"}
)

func (b *binder) funcCall(n *ast.Node, call *ast.FuncCall) expr.Expr {
	name, at := sqlparse.Name(call.Funcname), call.Location
	name = cmp.Or(synonyms[name], name)
	switch {
	case call.Over != nil || call.AggOrder != nil || call.FuncVariadic:
		return b.unsupported(n, "OVER, ORDER BY or VARIADIC in a call", "")
	case slices.Contains(aggregates, name):
		return b.aggregate(call, name)
	case call.AggStar || call.AggDistinct || call.AggFilter != nil:
		return b.fail(at, "Only an aggregate takes *, DISTINCT or FILTER.")
	case name == "has_program" || name == "in_group":
		return b.callerHas(name, call)
	case name == "readable":
		return b.readable(call)
	case name == "random_token":
		return b.randomToken(call)
	case slices.Contains(ownFunctions, name) && len(call.Args) > 0:
		return b.fail(at, "%s() takes no argument.", name)
	case name == "now":
		return b.now(value.Instant)
	case name == "uuid_v4":
		return b.random(at, value.UUID, uuid.NewString())
	case name == "uuid_v7":
		return b.random(at, value.UUID, uuid.Must(uuid.NewV7()).String())
	case name == "ulid":
		return b.random(at, value.Text, ulid.MustNew(ulid.Now(), rand.Reader).String())
	case name == "cuid": // its shape, with random digits for its counter and fingerprint
		return b.random(at, value.Text, fmt.Sprintf("c%08s%s", strconv.FormatInt(time.Now().UnixMilli(), 36), randomDigits(16, 36)))
	}
	args := make([]expr.Expr, len(call.Args))
	for i, arg := range call.Args {
		args[i] = b.repeated(arg, 3) // as often as any engine's spelling has it
	}
	switch name {
	case "concat":
		return b.concat(args, at)
	case "extract", "date_trunc":
		return b.ofUnit(name, args, at)
	case "like_escape":
		return b.likeEscape(args, at)
	}
	return b.call(name, at, args...)
}

// concat passes over NULLs.
func (b *binder) concat(args []expr.Expr, at int32) expr.Expr {
	empty := constantAs(value.String(""), value.Text)
	text := empty
	for _, arg := range args {
		text = b.call("||", at, text, b.coalesce([]expr.Expr{b.convert(arg, value.Text, at), empty}, at))
	}
	return text
}

// ofUnit binds a function of a time whose first argument is a unit, such as 'month'. A time with a zone is taken in UTC.
func (b *binder) ofUnit(name string, args []expr.Expr, at int32) expr.Expr {
	var known []string
	for _, fn := range function.Named(name) {
		unit := strings.TrimPrefix(fn.ID, name+"_")
		known = append(known, unit)
		if len(args) != 2 {
			continue
		}
		if given, _ := constantOf(args[0]); strings.EqualFold(given.String(), unit) {
			result := b.apply(fn, b.convert(args[1], value.DateTime, at))
			switch kind, typed := kindOf(args[1]); {
			case name == "extract":
				return b.convert(result, value.Decimal, at)
			case !typed:
				return unknown{}
			case kind != value.DateTime:
				return b.convert(result, value.Instant, at)
			}
			return result
		}
	}
	return b.fail(at, "%s() takes a time, and one of these units: %s.", name, strings.Join(known, ", "))
}

// likeEscape returns the pattern of LIKE … ESCAPE with a backslash as its escape.
func (b *binder) likeEscape(args []expr.Expr, at int32) expr.Expr {
	var texts []string
	for _, arg := range args {
		if literal, _ := arg.(untyped); literal.literal > 0 {
			texts = append(texts, literal.text.String())
		}
	}
	if len(args) != 2 || len(texts) != 2 || len(texts[1]) != 1 {
		return b.fail(at, "ESCAPE takes one character, after a pattern that is a literal.")
	}
	var pattern strings.Builder
	escaped := false
	for _, r := range texts[0] {
		if !escaped && string(r) == texts[1] {
			escaped = true
			continue
		}
		if escaped || r == '\\' {
			pattern.WriteByte('\\')
		}
		pattern.WriteRune(r)
		escaped = false
	}
	if escaped {
		return b.fail(at, "The pattern ends in its escape.")
	}
	return constantAs(value.String(pattern.String()), value.Text)
}

// call binds the first form of a function that the arguments fit.
func (b *binder) call(name string, at int32, args ...expr.Expr) expr.Expr {
	forms := function.Named(name)
	if len(forms) == 0 {
		return b.noSuchFunction(name, at)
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
		given = append(given, b.convert(arg, arg.Type().Kind, at).Type().Kind)
	}
	var taken []string
	for _, fn := range forms {
		taken = append(taken, spellKinds(fn.Params))
	}
	return b.fail(at, "%s does not take %s. It takes %s.", strings.Replace(name, "~~", "LIKE", 1), spellKinds(given), strings.Join(taken, " or "))
}

func spellKinds(kinds []value.Kind) string {
	words := make([]string, len(kinds))
	for i, kind := range kinds {
		words[i] = kind.String()
	}
	return "(" + strings.Join(words, ", ") + ")"
}

func (b *binder) noSuchFunction(name string, at int32) expr.Expr {
	known := slices.Clone(ownFunctions)
	for _, fn := range function.All {
		if names.IsSafe(fn.Name) && len(fn.Name) > 1 {
			known = append(known, fn.Name)
		}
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

func (b *binder) random(at int32, kind value.Kind, id string) expr.Expr {
	if !b.isValue {
		return b.fail(at, "A random id can only be a field's value.")
	}
	b.Random = true
	return constantAs(value.String(id), kind)
}

// maxToken is the most characters of a random_token.
const maxToken = 256

func (b *binder) randomToken(call *ast.FuncCall) expr.Expr {
	length := 0
	if len(call.Args) == 1 {
		length = int(call.Args[0].GetAConst().GetIval().GetIval())
	}
	if length < 1 || length > maxToken {
		return b.fail(call.Location, "random_token() takes its length, a number from 1 to %d.", maxToken)
	}
	return b.random(call.Location, value.Text, randomDigits(length, big.MaxBase))
}

// randomDigits draws from 0-9, a-z and then A-Z.
func randomDigits(length int, base int64) string {
	n, _ := rand.Int(rand.Reader, new(big.Int).Exp(big.NewInt(base), big.NewInt(int64(length)), nil)) // the reader never fails
	return fmt.Sprintf("%0*s", length, n.Text(int(base)))
}

func (b *binder) callerHas(name string, call *ast.FuncCall) expr.Expr {
	_, kind, _ := strings.Cut(name, "_")
	if len(call.Args) != 1 || call.Args[0].GetAConst().GetSval() == nil {
		return b.fail(call.Location, "%s() takes the name of one %s, in single quotes.", name, kind)
	}
	what := call.Args[0].GetAConst().GetSval().Sval
	b.Mentions = append(b.Mentions, Mention{Kind: kind, Name: what, Location: call.Location})
	switch {
	case b.Caller == nil:
		return unknownTest
	case kind == "program":
		return expr.Bool(b.Caller.Holds(what))
	}
	return expr.Bool(b.Caller.InGroup(what))
}

// readable binds the test that the caller's scope reaches the row with a key.
func (b *binder) readable(call *ast.FuncCall) expr.Expr {
	at := call.Location
	if len(call.Args) < 2 || call.Args[0].GetAConst().GetSval() == nil {
		return b.fail(at, "readable() takes a table's name in single quotes, and then the row's key.")
	}
	name, key := call.Args[0].GetAConst().GetSval().Sval, b.values(call.Args[1:])
	if b.Schema == nil {
		return unknownTest
	}
	t := b.Schema.Listed(name)
	switch {
	case t == nil:
		var known []string
		for _, listed := range b.Schema.Tables {
			known = append(known, listed.Entity.Table)
		}
		return b.fail(at, "readable() needs a table that both the manifest and the database have, and %s is none.%s", names.Quote(name), names.Hint(name, known))
	case len(t.Identity) != len(key):
		return b.fail(at, "The key of %s has %d columns, and readable() is given %d.", names.Quote(name), len(t.Identity), len(key))
	}
	b.Readable = append(b.Readable, t)
	rows, visible := &expr.Range{}, expr.Expr(unknownTest)
	if b.Open != nil {
		var err error
		rows, visible, err = b.Open(t)
		if err != nil {
			b.err = cmp.Or(b.err, err)
			return unknownTest
		}
	}
	var tests []expr.Expr
	for i, column := range t.Identity {
		var theirs expr.Expr = &expr.Column{Range: rows, Column: column, As: t.TypeOf(column)}
		if kind, typed := kindOf(key[i]); typed && kind == value.Text { // one column for the keys of several tables
			theirs = b.convert(theirs, value.Text, at)
		}
		tests = append(tests, b.compare(theirs, expr.Eq, key[i], at))
	}
	return exists(&expr.Select{From: rows, Where: expr.All(append(tests, visible)...)})
}
