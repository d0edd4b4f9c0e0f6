package db

import "strings"

// Texts copies a driver's short texts into blocks that they share, which is quicker than an allocation for each. The zero Texts is ready.
type Texts struct{ block strings.Builder }

// A text that is kept also keeps its block, so that is small.
const maxSharedText, textBlock = 128, 1024

// Copy returns the text of some bytes.
func (t *Texts) Copy(text []byte) string {
	if len(text) > maxSharedText {
		return string(text)
	}
	if t.block.Cap()-t.block.Len() < len(text) {
		t.block.Reset()
		t.block.Grow(textBlock)
	}
	from := t.block.Len()
	t.block.Write(text)
	return t.block.String()[from:]
}
