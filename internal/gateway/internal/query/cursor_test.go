package query

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// FuzzListCursor checks that a cursor is read back as the place for which it was made, whatever the row holds,
// and never as another once it is miscopied.
func FuzzListCursor(f *testing.F) {
	f.Add(uint64(0), "", uint16(0))
	f.Add(uint64(1<<63), "\x00\"\\<\u2028\xff", uint16(7))
	f.Add(math.Float64bits(math.Inf(1)), strings.Repeat("\u2028", 20), uint16(math.MaxUint16))
	f.Add(uint64(1<<53+1), strings.Repeat("x", maxCursorValues), uint16(1))
	view := &scope.View{Table: &schema.Table{Entity: &manifest.Entity{Slug: "t"}}, Access: &scope.Access{Manifest: &manifest.Manifest{}}}
	f.Fuzz(func(t *testing.T, bits uint64, text string, skipped uint16) {
		for _, row := range [][]value.Value{
			{value.String(text), value.Int(int64(bits))},
			{{}, value.Real(math.Float64frombits(bits)), value.Bytes([]byte(text))},
		} {
			sel := newSelection(view)
			o := order{keyed: true, paths: make([]string, len(row)), terms: slices.Repeat([]expr.Term{{X: &expr.Column{Column: &catalog.Column{}}}}, len(row))}
			given := cursor{Question: sel.question(o), Skip: int(skipped)}.next(row, 3)
			at := sel.readCursor(given, o)
			byValues := slices.Equal(at.After, row) && at.Skip == 0
			byCount := at.After == nil && at.Skip == int(skipped)+3 && len(text) > 20
			if len(sel.faults) > 0 || !byValues && !byCount {
				t.Fatalf("%#v came back from %s as %#v, %q", row, given, at, sel.faults)
			}
			for i := range given {
				typo := given[:i] + string(rune('A'+(bits+uint64(i))%26)) + given[i+1:]
				if other, ok := decodeCursor(typo); ok && (other.Skip != at.Skip || !slices.Equal(other.After, at.After)) {
					t.Fatalf("%s, miscopied as %s, was read as %#v", given, typo, other)
				}
			}
			o.terms[0].Desc = true
			if sel.readCursor(given, o); len(sel.faults) == 0 {
				t.Fatalf("%s was taken for another order", given)
			}
		}
	})
}
