// Package patch edits a manifest's text in steps, and keeps its comments, its layout and its encoding.
package patch

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/jsonedit"
)

// Step sets a member to Value, or if Appends, adds Value to an array. With no Value it removes what is at Path.
type Step struct {
	Path    []string
	Value   string
	Appends bool
}

// Apply returns the text with the steps taken, in order.
func Apply(text []byte, steps []Step) ([]byte, error) {
	codec := encodingOf(text)
	text, err := codec.NewDecoder().Bytes(text)
	for _, s := range steps {
		if err == nil {
			text, err = s.apply(text)
		}
	}
	if err != nil {
		return nil, err
	}
	return codec.NewEncoder().Bytes(text)
}

func (s Step) apply(text []byte) ([]byte, error) {
	edit := jsonedit.Set
	switch {
	case s.Value == "":
		return jsonedit.Remove(text, s.Path)
	case s.Appends:
		edit = jsonedit.Append
	}
	edited, err := edit(text, s.Path, s.Value)
	if err == nil {
		return edited, nil
	}
	// To a manifest, a block that is null is absent.
	if block, _ := jsonedit.Get(text, s.Path[:1]); string(block) != "null" {
		return nil, err
	}
	empty := "{}"
	if len(s.Path) == 1 {
		empty = "[]"
	}
	text, err = jsonedit.Set(text, s.Path[:1], empty)
	if err != nil {
		return nil, err
	}
	return edit(text, s.Path, s.Value)
}

// encodingOf returns the encoding that a manifest's BOM names. UTF-8 passes through untouched.
func encodingOf(text []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(text, []byte{0xFF, 0xFE}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(text, []byte{0xFE, 0xFF}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}
