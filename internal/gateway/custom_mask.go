package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// veil masks JSON of any shape by the names of its members, as one caller sees one entity.
// The zero veil hides nothing.
type veil struct {
	// folded has each name in lower case; squeezed also drops what stands between words, so that
	// passwordHash is password_hash.
	folded, squeezed map[string]rule
	// sawClear is set once a masked field has gone out in the clear.
	sawClear bool
}

// rule is what becomes of a member. The zero rule removes it.
type rule struct {
	policy.Sight
	spec *manifest.Field
}

// strictness orders rules, for a name that two columns share.
func (r rule) strictness() int {
	switch {
	case !r.Visible:
		return 4
	case r.Mask == manifest.MaskFull:
		return 3
	case r.Mask != manifest.MaskNone:
		return 2
	case r.spec.Mask != manifest.MaskNone:
		return 1
	}
	return 0
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func newVeil(m *manifest.Manifest, caller *policy.Caller, e *manifest.Entity, table *catalog.Table) *veil {
	v := &veil{folded: map[string]rule{}, squeezed: map[string]rule{}}
	put := func(rules map[string]rule, name string, r rule) {
		if old, taken := rules[name]; !taken || r.strictness() > old.strictness() {
			rules[name] = r
		}
	}
	add := func(name string, f *manifest.Field) {
		r, name := rule{policy.SightOf(m, caller, f), f}, strings.ToLower(name)
		put(v.folded, name, r)
		put(v.squeezed, separators.Replace(name), r)
	}
	for _, f := range e.Fields {
		add(f.Name, f)
		add(f.Wire, f)
	}
	for _, column := range table.Columns {
		add(column.Name, e.Column(column.Name))
	}
	return v
}

// veil returns how a caller sees the entity of the call's tool. Without the table, its unlisted columns
// would be unknown.
func (c *call) veil(caller *policy.Caller) (*veil, error) {
	e := c.tool.Entity
	if e == nil {
		return &veil{}, nil
	}
	table := c.catalog.Table(e.Table)
	if table == nil || table.Unreadable != "" {
		return nil, refuse("The database has no readable table %q, so nothing was run. Tell the user to run `postern lint`.", e.Table)
	}
	return newVeil(c.m, caller, e, table), nil
}

// ruleFor returns the rule of the column that a member is named after, if there is one.
func (v *veil) ruleFor(name string) (rule, bool) {
	name = strings.ToLower(name)
	if r, ok := v.folded[name]; ok {
		return r, true
	}
	r, ok := v.squeezed[separators.Replace(name)]
	return r, ok
}

// ruleForParam is ruleFor, and also takes new_email for email.
func (v *veil) ruleForParam(name string) (rule, bool) {
	for {
		r, ok := v.ruleFor(name)
		_, rest, more := strings.Cut(name, "_")
		if ok || !more {
			return r, ok
		}
		name = rest
	}
}

// maxResultDepth keeps a reply within what clients parse.
const maxResultDepth = 48

var errTooDeep = errors.New("is nested too deeply")

// jsonPlace is a place in the JSON that is being masked.
type jsonPlace struct {
	depth int
	// quoteBig turns an integer that a client would round into a string.
	quoteBig bool
}

// appendValue appends the value that compact, valid JSON starts with, and returns what follows it.
func (v *veil) appendValue(dst, src []byte, at jsonPlace) (out, rest []byte, err error) {
	if src[0] != '{' && src[0] != '[' {
		end := valueEnd(src)
		dst, err = v.appendScalar(dst, src[:end], at)
		return dst, src[end:], err
	}
	if at.depth++; at.depth > maxResultDepth {
		return nil, nil, errTooDeep
	}
	opening := src[0]
	dst, src = append(dst, opening), src[1:]
	for start := len(dst); src[0] != '}' && src[0] != ']'; src = bytes.TrimPrefix(src, []byte(",")) {
		var r rule
		var name []byte
		var named bool
		if opening == '{' {
			name = src[:valueEnd(src)+1] // with its colon
			src = src[len(name):]
			if r, named = v.ruleFor(value.Literal(name[:len(name)-1])); named && !r.Visible {
				src = src[valueEnd(src):]
				continue
			}
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if dst = append(dst, name...); named {
			dst, src, err = v.appendField(dst, src, r, at)
		} else {
			dst, src, err = v.appendValue(dst, src, at)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return append(dst, src[0]), src[1:], nil
}

// appendField is appendValue for the value of a visible field.
func (v *veil) appendField(dst, src []byte, r rule, at jsonPlace) (out, rest []byte, err error) {
	if r.Mask == manifest.MaskNone || value.IsAbsent(src) {
		v.sawClear = v.sawClear || r.Clear && r.spec.Mask != manifest.MaskNone
		return v.appendValue(dst, src, at)
	}
	end, mask := valueEnd(src), r.Mask
	if src[0] == '{' || src[0] == '[' || src[0] == 't' || src[0] == 'f' || !r.spec.Type.Kind.IsOrdered() {
		mask = manifest.MaskFull
	}
	return value.AppendString(dst, policy.Masked(mask, value.Literal(src[:end]))), src[end:], nil
}

// maxSafeInteger is the largest integer that every JSON parser keeps.
const maxSafeInteger = "9007199254740991"

func (v *veil) appendScalar(dst, src []byte, at jsonPlace) ([]byte, error) {
	if src[0] != '"' {
		digits := string(bytes.TrimPrefix(src, []byte("-")))
		big := len(digits) > len(maxSafeInteger) || len(digits) == len(maxSafeInteger) && digits > maxSafeInteger
		if at.quoteBig && big && !strings.ContainsAny(digits, ".eE") {
			return value.AppendString(dst, string(src)), nil
		}
		return append(dst, src...), nil
	}
	// A string may hold JSON, which is how SQLite and MariaDB give it. It changes only if it must.
	var held bytes.Buffer
	text := strings.TrimSpace(value.Literal(src))
	if len(v.folded) == 0 || text == "" || !strings.ContainsAny(text[:1], `{["`) || json.Compact(&held, []byte(text)) != nil {
		return append(dst, src...), nil
	}
	masked, _, err := v.appendValue(nil, held.Bytes(), jsonPlace{depth: at.depth + 1})
	if err != nil || bytes.Equal(masked, held.Bytes()) {
		return append(dst, src...), err
	}
	return value.AppendString(dst, string(masked)), nil
}

// valueEnd returns the length of the value that compact, valid JSON starts with.
func valueEnd(src []byte) int {
	depth := 0
	for i := 0; i < len(src); i++ {
		switch src[i] {
		case '"':
			for i++; src[i] != '"'; i++ {
				if src[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',', ':':
			if depth == 0 {
				return i
			}
		}
		if depth < 0 {
			return i
		}
	}
	return len(src)
}
