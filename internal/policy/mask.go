package policy

import (
	"strings"
	"unicode"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/manifest"
)

const stars = "***"

// Sight is what a caller may do with one field.
type Sight struct {
	Visible bool
	Mask    manifest.Mask
	// Lookup allows a test for equality, and Clear every other use: sorting, grouping and comparing.
	Lookup, Clear bool
	// Withheld is set if the field's read_if makes it NULL in some rows, and Unmasks if its unmask_if lifts the mask
	// in some.
	Withheld, Unmasks bool
}

// SightOf returns how the caller sees a field in any team. A nil field is a column that the manifest does not list.
func SightOf(m *manifest.Manifest, c *Caller, f *manifest.Field) Sight { return SightIn(m, c, nil, f) }

// SightIn is SightOf for a call in a team, unless that is nil.
func SightIn(m *manifest.Manifest, c *Caller, team *Team, f *manifest.Field) Sight {
	if f == nil || !f.Expose {
		return Sight{}
	}
	decide := func(rule manifest.Rule, absent bool) (truth, decided bool) {
		switch {
		case len(rule) == 0:
			return absent, true
		case team == nil:
			return binder.Decided(rule, c.InAnyTeam())
		}
		return binder.Decided(rule, c.In(team))
	}
	shows, showsAlike := decide(f.ReadIf, true)
	unmasks, unmasksAlike := decide(f.UnmaskIf, false)
	switch {
	case showsAlike && !shows:
		return Sight{}
	case f.Mask == manifest.MaskNone || c.Holds(m.Settings.PIIProgram) || unmasks:
		return Sight{Visible: true, Lookup: true, Clear: true, Withheld: !showsAlike}
	}
	return Sight{Visible: true, Mask: f.Mask, Lookup: f.Lookup, Withheld: !showsAlike, Unmasks: !unmasksAlike}
}

// IsPlain reports whether the caller sees the field's value in every row that they see.
func (s Sight) IsPlain() bool { return s.Clear && !s.Withheld }

// Masked returns what is shown in place of text.
func Masked(mask manifest.Mask, text string) string {
	switch mask {
	case manifest.MaskPII:
		if local, ok := emailLocalPart(text); ok {
			return local + "@" + stars
		}
	case manifest.MaskLast4:
		if runes := []rune(text); len(runes) > 4 {
			return stars + string(runes[len(runes)-4:])
		}
	default:
	}
	return stars
}

// emailLocalPart accepts one whole address only: in a sentence that mentions one, what stands before
// the @ is not a local part.
func emailLocalPart(text string) (string, bool) {
	local, domain, found := strings.Cut(text, "@")
	for _, r := range text {
		if r <= unicode.MaxASCII && inNoAddress[r] || r > unicode.MaxASCII && unicode.IsSpace(r) {
			return "", false
		}
	}
	return local, found && local != "" && len(local) <= 64 && strings.Contains(domain, ".") && !strings.Contains(domain, "@")
}

var inNoAddress = func() (table [unicode.MaxASCII + 1]bool) {
	for c := range table {
		table[c] = c <= ' ' || strings.ContainsRune(`"(),/:;<>[\]{}`, rune(c))
	}
	return table
}()

// IsMasked reports whether text has the shape of what Masked returns.
func IsMasked(text string) bool {
	return strings.HasPrefix(text, stars) || strings.HasSuffix(text, "@"+stars)
}
