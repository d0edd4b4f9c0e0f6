package function

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/value"
)

func texts() []*Function {
	const text, integer, boolean = value.Text, value.Integer, value.Boolean
	ofText := func(name string, change func(string) string) *Function {
		return &Function{name, name, kinds{text}, text, func(a values) (value.Value, error) { return value.String(change(a[0].String())), nil }}
	}
	ofTwo := func(name, id string, result value.Kind, apply func(a, b string) value.Value) *Function {
		return &Function{name, id, kinds{text, text}, result, func(a values) (value.Value, error) { return apply(a[0].String(), a[1].String()), nil }}
	}
	// A negative count leaves that many characters out, at the other end.
	ofEnd := func(name string, take func(runes []rune, n int) []rune) *Function {
		return &Function{name, name, kinds{text, integer}, text, func(a values) (value.Value, error) {
			runes, n := []rune(a[0].String()), a[1].Int()
			if n < 0 {
				n += int64(len(runes))
			}
			return value.String(string(take(runes, int(min(max(n, 0), int64(len(runes))))))), nil
		}}
	}
	return []*Function{
		ofText("lower", strings.ToLower), ofText("upper", strings.ToUpper), ofText("btrim", func(s string) string { return strings.Trim(s, " ") }),
		ofText("ltrim", func(s string) string { return strings.TrimLeft(s, " ") }), ofText("rtrim", func(s string) string { return strings.TrimRight(s, " ") }),
		{"substr", "substr_from", kinds{text, integer}, text, func(a values) (value.Value, error) { return substr(a[0], a[1].Int(), math.MaxInt32) }},
		{"substr", "substr", kinds{text, integer, integer}, text, func(a values) (value.Value, error) { return substr(a[0], a[1].Int(), a[2].Int()) }},
		{"split_part", "split_part", kinds{text, text, integer}, text, func(a values) (value.Value, error) {
			parts, n := strings.Split(a[0].String(), a[1].String()), a[2].Int()
			if n < 1 || a[1].String() == "" {
				return value.Value{}, errors.New("split_part takes a separator, and a place above 0")
			}
			if n > int64(len(parts)) {
				return value.String(""), nil
			}
			return value.String(parts[n-1]), nil
		}},
		newCast(text, integer, func(v value.Value) (value.Value, error) {
			n, err := strconv.ParseInt(strings.TrimSpace(v.String()), 10, 64)
			if err != nil {
				return value.Value{}, errors.New("a text is no integer")
			}
			return value.Int(n), nil
		}),
		{"length", "length", kinds{text}, integer, func(a values) (value.Value, error) {
			return value.Int(int64(utf8.RuneCountInString(a[0].String()))), nil
		}},
		ofEnd("left", func(runes []rune, n int) []rune { return runes[:n] }),
		ofEnd("right", func(runes []rune, n int) []rune { return runes[len(runes)-n:] }),
		{"||", "concat", kinds{text, text}, text, func(a values) (value.Value, error) {
			if len(a[0].String())+len(a[1].String()) > MaxText {
				return value.Value{}, errTooLong
			}
			return value.String(a[0].String() + a[1].String()), nil
		}},
		ofTwo("starts_with", "starts_with", boolean, func(a, b string) value.Value { return value.Bool(strings.HasPrefix(a, b)) }),
		ofTwo("strpos", "strpos", integer, func(a, b string) value.Value {
			before, _, found := strings.Cut(a, b)
			if !found {
				return value.Int(0)
			}
			return value.Int(1 + int64(utf8.RuneCountInString(before)))
		}),
		{"~~", "like", kinds{text, text}, boolean, func(a values) (value.Value, error) { return like([]rune(a[0].String()), []rune(a[1].String())) }},
		{"replace", "replace", kinds{text, text, text}, text, func(a values) (value.Value, error) {
			whole, old, next := a[0].String(), a[1].String(), a[2].String()
			if old == "" {
				return a[0], nil
			}
			if strings.Count(whole, old)*(len(next)-len(old)) > max(MaxText-len(whole), 0) {
				return value.Value{}, errTooLong
			}
			return value.String(strings.ReplaceAll(whole, old, next)), nil
		}},
		{"repeat", "repeat", kinds{text, integer}, text, func(a values) (value.Value, error) {
			times := int(min(max(a[1].Int(), 0), MaxText+1))
			if times*len(a[0].String()) > MaxText {
				return value.Value{}, errTooLong
			}
			return value.String(strings.Repeat(a[0].String(), times)), nil
		}},
		ofText("reverse", func(s string) string {
			runes := []rune(s)
			slices.Reverse(runes)
			return string(runes)
		}),
		{"#matches", "matches", kinds{text, text}, boolean, matches}, {"#replace all", "replace_all", kinds{text, text, text}, text, replaceAll},
		newCast(text, value.UUID, func(v value.Value) (value.Value, error) {
			return value.Type{Kind: value.UUID}.Parse(strings.ToLower(v.String()))
		}),
		newCast(value.UUID, text, func(v value.Value) (value.Value, error) { return value.String(strings.ToLower(v.String())), nil }),
	}
}

// substr counts from 1. Places before that count too, and hold nothing.
func substr(v value.Value, from, count int64) (value.Value, error) {
	if count < 0 || max(from, -from, count) > math.MaxInt32 {
		return value.Value{}, errOutOfRange
	}
	runes := []rune(v.String())
	place := func(n int64) int64 { return min(max(n-1, 0), int64(len(runes))) }
	return value.String(string(runes[place(from):place(from+count)])), nil
}

// MaxText is the most bytes to which a function lengthens a text.
const MaxText = 1 << 20

var errTooLong = errors.New("a text is too long")

// MaxPattern is the most characters of a pattern. To match one takes that many steps for each character of the text.
const MaxPattern = 500

// IsPattern reports whether LIKE takes a pattern, whatever the text.
func IsPattern(pattern string) bool {
	escapes := len(pattern) - len(strings.TrimRight(pattern, `\`))
	return escapes%2 == 0 && utf8.RuneCountInString(pattern) <= MaxPattern
}

// like matches in the same letter case. On a mismatch it lets the last % take one more character.
func like(text, pattern []rune) (value.Value, error) {
	if len(pattern) > MaxPattern {
		return value.Value{}, errTooLong
	}
	t, p, retryT, retryP := 0, 0, 0, -1
	for t < len(text) || p < len(pattern) {
		escaped := p < len(pattern) && pattern[p] == '\\'
		switch {
		case escaped && p+1 == len(pattern):
			return value.Value{}, errors.New("a pattern ends in a backslash")
		case p < len(pattern) && pattern[p] == '%':
			p++
			retryT, retryP = t, p
		case t < len(text) && escaped && pattern[p+1] == text[t]:
			t, p = t+1, p+2
		case t < len(text) && p < len(pattern) && !escaped && (pattern[p] == '_' || pattern[p] == text[t]):
			t, p = t+1, p+1
		case retryP >= 0 && retryT < len(text):
			retryT++
			t, p = retryT, retryP
		default:
			return value.Bool(false), nil
		}
	}
	return value.Bool(true), nil
}
