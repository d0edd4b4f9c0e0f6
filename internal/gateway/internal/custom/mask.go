package custom

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Mask masks JSON of any shape by the names of its members, as one caller sees one entity.
// The zero Mask hides nothing.
type Mask struct {
	// folded has each name in lower case; squeezed also drops what stands between words, so that
	// passwordHash is password_hash.
	folded, squeezed map[string]rule
	// SawClear is set once a masked field has gone out in the clear.
	SawClear bool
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

// NewMask returns how a caller sees an entity in a table: in a team or, if that is nil, in any.
func NewMask(m *manifest.Manifest, caller *policy.Caller, team *policy.Team, e *manifest.Entity, table *catalog.Table) *Mask {
	mask := &Mask{folded: map[string]rule{}, squeezed: map[string]rule{}}
	put := func(rules map[string]rule, name string, r rule) {
		if old, taken := rules[name]; !taken || r.strictness() > old.strictness() {
			rules[name] = r
		}
	}
	add := func(name string, f *manifest.Field) {
		r, name := rule{policy.SightIn(m, caller, team, f), f}, strings.ToLower(name)
		if r.Withheld { // with no row to test, it is withheld from all
			r.Sight = policy.Sight{}
		}
		put(mask.folded, name, r)
		put(mask.squeezed, separators.Replace(name), r)
	}
	for _, f := range e.Fields {
		add(f.Name, f)
		add(f.Wire, f)
	}
	for _, column := range table.Columns {
		add(column.Name, e.Column(column.Name))
	}
	return mask
}

// MaskOf returns how a caller sees an entity, which may be nil. Without its table, the columns that it does not list
// would be unknown.
func MaskOf(m *manifest.Manifest, caller *policy.Caller, team *policy.Team, e *manifest.Entity, s *schema.Schema) (*Mask, error) {
	if e == nil {
		return &Mask{}, nil
	}
	table := s.Catalog.Table(e.Table)
	if table == nil || table.Unreadable != "" {
		return nil, refusal.Setup.Errorf("The database has no readable table %q, so nothing was run. Tell the user to run `postern lint`.", e.Table)
	}
	return NewMask(m, caller, team, e, table), nil
}

// ruleFor returns the rule of the column that a member is named after, if there is one.
func (mask *Mask) ruleFor(name string) (rule, bool) {
	name = strings.ToLower(name)
	if r, ok := mask.folded[name]; ok {
		return r, true
	}
	r, ok := mask.squeezed[separators.Replace(name)]
	return r, ok
}

// ruleForParam is ruleFor, and also takes new_email for email.
func (mask *Mask) ruleForParam(name string) (rule, bool) {
	for {
		r, ok := mask.ruleFor(name)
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
func (mask *Mask) appendValue(dst, src []byte, at jsonPlace) (out, rest []byte, err error) {
	if src[0] != '{' && src[0] != '[' {
		end := valueEnd(src)
		dst, err = mask.appendScalar(dst, src[:end], at)
		return dst, src[end:], err
	}
	at.depth++
	if at.depth > maxResultDepth {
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
			r, named = mask.ruleFor(value.Literal(name[:len(name)-1]))
			if named && !r.Visible {
				src = src[valueEnd(src):]
				continue
			}
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, name...)
		if named {
			dst, src, err = mask.appendField(dst, src, r, at)
		} else {
			dst, src, err = mask.appendValue(dst, src, at)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return append(dst, src[0]), src[1:], nil
}

// appendField is appendValue for the value of a visible field.
func (mask *Mask) appendField(dst, src []byte, r rule, at jsonPlace) (out, rest []byte, err error) {
	if r.Mask == manifest.MaskNone || value.IsAbsent(src) {
		mask.SawClear = mask.SawClear || r.Clear && r.spec.Mask != manifest.MaskNone
		return mask.appendValue(dst, src, at)
	}
	end, kind := valueEnd(src), r.Mask
	if src[0] == '{' || src[0] == '[' || src[0] == 't' || src[0] == 'f' || !r.spec.Type.Kind.IsOrdered() {
		kind = manifest.MaskFull
	}
	return value.AppendString(dst, policy.Masked(kind, value.Literal(src[:end]))), src[end:], nil
}

// maxSafeInteger is the largest integer that every JSON parser keeps.
const maxSafeInteger = "9007199254740991"

func (mask *Mask) appendScalar(dst, src []byte, at jsonPlace) ([]byte, error) {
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
	if len(mask.folded) == 0 || text == "" || !strings.ContainsAny(text[:1], `{["`) || json.Compact(&held, []byte(text)) != nil {
		return append(dst, src...), nil
	}
	masked, _, err := mask.appendValue(nil, held.Bytes(), jsonPlace{depth: at.depth + 1})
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
