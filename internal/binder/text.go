package binder

import (
	"regexp"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// concat passes over NULLs.
func (b *binder) concat(args []expr.Expr, at int32) expr.Expr {
	if len(args) > maxDepth {
		return b.tooComplex()
	}
	empty := constantAs(value.String(""), value.Text)
	text := empty
	for _, arg := range args {
		if arg.Type().Kind == value.Boolean { // which is written as it is shown, and not as it is cast
			arg = b.call("left", at, b.convert(arg, value.Text, at), integer(1))
		}
		text = b.call("||", at, text, b.coalesce([]expr.Expr{b.convert(arg, value.Text, at), empty}, at))
	}
	return text
}

// concatWith has its separator first.
func (b *binder) concatWith(args []expr.Expr, at int32) expr.Expr {
	if len(args) < 2 {
		return b.fail(at, "concat_ws() takes a separator, and then some values.")
	}
	for i := 1; i < len(args); i++ {
		args[i] = b.expand("$1::text || $2", at, args[0], args[i])
	}
	return b.expand("substr($1, length($2) + 1)", at, b.concat(args[1:], at), args[0])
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

// match binds LIKE, ILIKE or a regular expression.
func (b *binder) match(name string, text, pattern expr.Expr, at int32) expr.Expr {
	given, isLiteral := constantOf(pattern)
	switch {
	case name == "~~*":
		return b.match("~~", b.call("lower", at, text), b.call("lower", at, pattern), at)
	case name == "~~" && isLiteral && !given.IsNull() && !function.IsPattern(given.String()):
		return b.fail(at, "A pattern may have at most %d characters, and may not end in its escape.", function.MaxPattern)
	case name == "~~":
		return b.call(name, at, text, pattern)
	case name != "~" && name != "~*":
		return b.noSuchFunction(name, at)
	case !isLiteral:
		return b.fail(at, "A regular expression must be a literal.")
	case given.IsNull():
		return expr.Null
	}
	return b.call("#matches", at, text, b.portable(given.String(), name == "~*", at))
}

func (b *binder) portable(pattern string, anyCase bool, at int32) expr.Expr {
	portable, err := function.Portable(pattern, anyCase)
	if err != nil {
		return b.fail(at, "The regular expression is not supported: %v.", err)
	}
	return constantAs(value.String(portable), value.Text)
}

// literals returns the texts of some constants, or nil if one is none.
func literals(xs []expr.Expr) (texts []string) {
	for _, x := range xs {
		v, ok := constantOf(x)
		if !ok || v.Class() != value.ClassText {
			return nil
		}
		texts = append(texts, v.String())
	}
	return texts
}

// regexpReplace takes only what means the same everywhere. MariaDB replaces every match, and each engine has its own
// way with an empty one, and with \ and $ in the replacement.
func (b *binder) regexpReplace(args []expr.Expr, at int32) expr.Expr {
	const usage = `regexp_replace() takes a text and then literals: a pattern that cannot match an empty text, a replacement with no \ or $, and the flags 'g' or 'gi'.`
	texts := literals(args[min(len(args), 1):])
	if len(texts) != 2 && len(texts) != 3 {
		return b.fail(at, usage)
	}
	pattern, replacement, flags := texts[0], texts[1], strings.Join(texts[2:], "")
	once := !strings.Contains(pattern, "|") && (strings.HasPrefix(pattern, "^") || strings.HasSuffix(pattern, "$") && !strings.HasSuffix(pattern, `\$`))
	empty, _ := regexp.MatchString(pattern, "")
	if strings.Trim(flags, "gi") != "" || !strings.Contains(flags, "g") && !once || empty && replacement != "" || strings.ContainsAny(replacement, `\$`) || len(replacement) > maxFormat {
		return b.fail(at, usage)
	}
	return b.call("#replace all", at, args[0], b.portable(pattern, strings.Contains(flags, "i"), at), args[2])
}

// trim binds btrim, ltrim or rtrim of some characters.
func (b *binder) trim(name string, args []expr.Expr, at int32) expr.Expr {
	characters := literals(args[1:])
	if characters == nil || characters[0] == "" {
		return b.fail(at, "%s() takes the characters as a literal.", name)
	}
	run := "[" + strings.ReplaceAll(regexp.QuoteMeta(characters[0]), "-", `\-`) + "]+"
	pattern := map[string]string{"ltrim": "^" + run, "rtrim": run + "$", "btrim": "^" + run + "|" + run + "$"}[name]
	return b.call("#replace all", at, args[0], b.portable(pattern, false, at), constantAs(value.String(""), value.Text))
}
