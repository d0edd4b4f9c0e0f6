package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

func fuzzGateway(f *testing.F) *Gateway {
	m, err := manifest.Parse(filepath.Join(f.TempDir(), manifest.FileName), []byte(`{"connections": {"main": "app.db"}, "fields": {"t": [
		{"name": "id", "expose": true}, {"name": "e", "expose": true, "pii": true}, {"name": "c", "expose": true, "mask": "last4"}, {"name": "p_w"}]}}`),
		manifest.Options{Getenv: func(string) (string, bool) { return "", false }})
	if err != nil {
		f.Fatal(err)
	}
	pools := &db.Pools{}
	f.Cleanup(func() { pools.CloseExcept() })
	return New(m, pools, state.New(m, pools), slog.New(slog.DiscardHandler))
}

// FuzzListCursor checks that a cursor is read back as the place for which it was made, whatever the row holds,
// and never as another once it is miscopied.
func FuzzListCursor(f *testing.F) {
	f.Add(uint64(0), "", uint16(0))
	f.Add(uint64(1<<63), "\x00\"\\<\u2028\xff", uint16(7))
	f.Add(math.Float64bits(math.Inf(1)), strings.Repeat("\u2028", 20), uint16(math.MaxUint16))
	f.Add(uint64(1<<53+1), strings.Repeat("x", maxCursorValues), uint16(1))
	g := fuzzGateway(f)
	f.Fuzz(func(t *testing.T, bits uint64, text string, skipped uint16) {
		for _, row := range [][]value.Value{
			{value.String(text), value.Int(int64(bits))},
			{{}, value.Real(math.Float64frombits(bits)), value.Bytes([]byte(text))},
		} {
			sel := &selection{source: &source{entity: g.m.Entities[0], c: &call{Session: g.As(&policy.Caller{}, "")}}}
			o := order{keyed: true, terms: slices.Repeat([]term{{Operand: db.Operand{Column: &catalog.Column{}}}}, len(row))}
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
			o.terms[0].desc = true
			if sel.readCursor(given, o); len(sel.faults) == 0 {
				t.Fatalf("%s was taken for another order", given)
			}
		}
	})
}

// FuzzHistoryCursor checks that a sealed cursor opens only for its own user, and that no edit makes it
// open as another place.
func FuzzHistoryCursor(f *testing.F) {
	id := serial.New()
	f.Add("ana", uint8(0), uint8(0), "")
	f.Add("Ana", uint8(0), uint8(0), "")
	f.Add("ana", uint8(9), uint8(1), "A")
	f.Add("", uint8(1), uint8(255), "")
	f.Add("ana", uint8(0), uint8(255), strings.Repeat("z", len(id)))
	f.Add("ana", uint8(0), uint8(255), strings.Repeat("z", len(id))+"\n")
	g := fuzzGateway(f)
	sealed, err := g.As(&policy.Caller{Login: "ana"}, "").sealCursor(f.Context(), id)
	if err != nil || strings.Contains(sealed, id) {
		f.Fatalf("%s was sealed as %s, %v", id, sealed, err)
	}
	f.Fuzz(func(t *testing.T, login string, at, cut uint8, put string) {
		given := sealed[:min(int(at), len(sealed))] + put + sealed[min(int(at)+int(cut), len(sealed)):]
		got, err := g.As(&policy.Caller{Login: login}, "").openCursor(t.Context(), given)
		switch {
		case err != nil:
			if !errors.Is(err, errBadCursor) || login == "ana" && given == sealed {
				t.Errorf("%q: %v", given, err)
			}
		case got == given && len(got) == len(id) && strings.Trim(got, "0123456789abcdefghijklmnopqrstuvwxyz") == "":
		case got != id || login != "ana":
			t.Errorf("%q opened for %q as %q", given, login, got)
		}
	})
}

// FuzzMask checks the veil, which works on bytes, against the same rules applied to encoding/json's tokens.
func FuzzMask(f *testing.F) {
	for _, seed := range []string{
		`null`, `{"id":9007199254740992,"n":[-9007199254740991,1e400,0.10],"p_w":1,"u":{"a":"}"}}`,
		`[{"E":"ana@x.example","e":null,"c":4111111111111111,"C":"12\"34\\"},{"e":{"id":1},"c":true,"id":{"PW":[]}}]`,
		`{"\u0070-W":"x","a":" {\"e\": \"a@b.c\", \"n\": 9007199254740993, \"b\": \"[{\\\"u\\\":1}]\"} "}`,
		`"\"{\\\"c\\\":\\\"\\\\ud800 12345\\\"}\""`, `{"a":"{\"e\":1","":{}}`, strings.Repeat("[", 49) + strings.Repeat("]", 49),
	} {
		f.Add([]byte(seed))
	}
	m := fuzzGateway(f).m
	v := newVeil(m, &policy.Caller{}, m.Entities[0], &catalog.Table{Columns: []*catalog.Column{{Name: "u"}}})
	f.Fuzz(func(t *testing.T, printed []byte) {
		var compact bytes.Buffer
		if !utf8.Valid(printed) || json.Compact(&compact, printed) != nil {
			return
		}
		want := tokensOf(string(printed), true, true)
		out, rest, err := v.appendValue(nil, compact.Bytes(), jsonPlace{quoteBig: true})
		if errors.Is(err, errTooDeep) && len(want) > maxResultDepth {
			return
		}
		if err != nil || len(rest) > 0 || !json.Valid(out) || !utf8.Valid(out) {
			t.Fatalf("got %s with %q left, %v", out, rest, err)
		}
		if got := tokensOf(string(out), false, false); !slices.Equal(got, want) {
			t.Fatalf("%s\n got %q\nwant %q", out, got, want)
		}
	})
}

// tokensOf spells out valid JSON, and the JSON that its strings hold. With masks, it gives what the
// caller of FuzzMask should get.
func tokensOf(text string, masks, quoteBig bool) []string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Number:
		if n, whole := new(big.Int).SetString(token.String(), 10); whole && quoteBig && n.BitLen() > 53 {
			return []string{"string " + token.String()}
		}
	case string:
		if held := strings.TrimSpace(token); json.Valid([]byte(held)) && strings.ContainsAny(held[:1], `{["`) {
			return append([]string{"held"}, tokensOf(held, masks, false)...)
		}
	case json.Delim:
		all := []string{token.String()}
		for decoder.More() {
			name := json.Token("")
			if token == '{' {
				name, _ = decoder.Token()
			}
			var member json.RawMessage
			_ = decoder.Decode(&member)
			column := strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(name.(string)))
			if masks && (column == "pw" || column == "u") {
				continue
			}
			all = append(all, "name "+name.(string))
			switch mask, masked := map[string]manifest.Mask{"e": manifest.MaskPII, "c": manifest.MaskLast4}[column]; {
			case !masks || !masked || string(member) == "null":
				all = append(all, tokensOf(string(member), masks, quoteBig)...)
			case bytes.ContainsAny(member[:1], "{[tf"):
				all = append(all, "string ***")
			default:
				all = append(all, "string "+policy.Masked(mask, value.Literal(member)))
			}
		}
		return append(all, "end")
	}
	return []string{fmt.Sprintf("%T %[1]v", token)}
}
