package function

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/postern/postern/internal/value"
)

// lastPattern saves compiling one pattern again for each row.
var lastPattern atomic.Pointer[regexp.Regexp]

// matches takes a pattern from Portable.
func matches(a values) (value.Value, error) {
	pattern := lastPattern.Load()
	if text := "(?s)" + a[1].String(); pattern == nil || pattern.String() != text {
		var err error
		pattern, err = regexp.Compile(text)
		if err != nil {
			return value.Value{}, err
		}
		lastPattern.Store(pattern)
	}
	return value.Bool(pattern.MatchString(a[0].String())), nil
}

var errNotPortable = errors.New("it may have classes, groups, alternatives, repeats, ^ and $, but no word boundary, look-around or back reference")

// Portable returns a regular expression in the syntax that all engines share, with its classes and letter cases
// spelled out. In it, a dot matches a new line too, and \z is the end.
func Portable(pattern string, anyCase bool) (string, error) {
	flags := syntax.Perl | syntax.DotNL
	if anyCase {
		flags |= syntax.FoldCase
	}
	tree, err := syntax.Parse(pattern, flags)
	if err != nil || len(pattern) > MaxPattern || strings.Contains(pattern, `\p`) || strings.Contains(pattern, `\P`) {
		return "", errNotPortable
	}
	var out strings.Builder
	if !spell(&out, tree) {
		return "", errNotPortable
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil || len(program.Inst) > MaxPattern {
		return "", errors.New("it is too long")
	}
	return out.String(), nil
}

// maxRepeat is PostgreSQL's bound on {n,m}.
const maxRepeat = 255

func spell(out *strings.Builder, re *syntax.Regexp) bool {
	group := func(separator, end string) bool {
		out.WriteString("(?:")
		for i, sub := range re.Sub {
			if i > 0 {
				out.WriteString(separator)
			}
			if !spell(out, sub) {
				return false
			}
		}
		out.WriteString(")" + end)
		return true
	}
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			cases := []rune{r, r}
			for other := unicode.SimpleFold(r); other != r && re.Flags&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
				cases = append(cases, other, other)
			}
			spellClass(out, cases)
		}
	case syntax.OpCharClass:
		spellClass(out, re.Rune)
		return len(re.Rune) > 0
	case syntax.OpAnyChar:
		out.WriteByte('.')
	case syntax.OpAnyCharNotNL:
		out.WriteString("[^\n]")
	case syntax.OpBeginText:
		out.WriteByte('^')
	case syntax.OpEndText:
		out.WriteString(`\z`)
	case syntax.OpEmptyMatch, syntax.OpConcat, syntax.OpCapture:
		return group("", "")
	case syntax.OpAlternate:
		return group("|", "")
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest:
		return group("", map[syntax.Op]string{syntax.OpStar: "*", syntax.OpPlus: "+", syntax.OpQuest: "?"}[re.Op])
	case syntax.OpRepeat:
		return max(re.Min, re.Max) <= maxRepeat && group("", strings.Replace(fmt.Sprintf("{%d,%d}", re.Min, re.Max), "-1", "", 1))
	default:
		return false
	}
	return true
}

// spellClass takes pairs of first and last characters. One that has both ends of Unicode is written as what it lacks.
func spellClass(out *strings.Builder, ranges []rune) {
	out.WriteByte('[')
	if n := len(ranges); n > 2 && ranges[0] == 0 && ranges[n-1] == unicode.MaxRune {
		out.WriteByte('^')
		gaps := make([]rune, 0, n)
		for i := 1; i < n-1; i += 2 {
			gaps = append(gaps, ranges[i]+1, ranges[i+1]-1)
		}
		ranges = gaps
	}
	for i, r := range ranges {
		if i%2 == 1 && r == ranges[i-1] {
			continue
		} else if i%2 == 1 {
			out.WriteByte('-')
		}
		if r < unicode.MaxASCII && (unicode.IsPunct(r) || unicode.IsSymbol(r)) {
			out.WriteByte('\\')
		}
		out.WriteRune(max(r, 1)) // no text has a NUL
	}
	out.WriteByte(']')
}
