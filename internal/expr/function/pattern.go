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

// compile takes a pattern from Portable. Of the matches at one place it prefers the longest, as PostgreSQL does.
func compile(portable value.Value) (*regexp.Regexp, error) {
	text := "(?s)" + portable.String()
	if last := lastPattern.Load(); last != nil && last.String() == text {
		return last, nil
	}
	pattern, err := regexp.Compile(text)
	if err == nil {
		pattern.Longest()
		lastPattern.Store(pattern)
	}
	return pattern, err
}

func matches(a values) (value.Value, error) {
	pattern, err := compile(a[1])
	return value.Bool(err == nil && pattern.MatchString(a[0].String())), err
}

// maxReplaced is the most bytes of a text whose matches are replaced. Each may take a search of all the rest.
const maxReplaced = 16 << 10

func replaceAll(a values) (value.Value, error) {
	pattern, err := compile(a[1])
	switch {
	case err != nil:
		return value.Value{}, err
	case len(a[0].String()) > maxReplaced || strings.Contains(a[2].String(), `\`) || pattern.MatchString("") && a[2].String() != "":
		return value.Value{}, errOutOfRange
	}
	return value.String(pattern.ReplaceAllLiteralString(a[0].String(), a[2].String())), nil
}

var errNotPortable = errors.New(`it may have classes, groups, alternatives, greedy repeats, ^ and $, but no look-around or back reference, and no word boundary: for that, write (^|\W) or (\W|$)`)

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
	if re.Flags&syntax.NonGreedy != 0 {
		return false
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
