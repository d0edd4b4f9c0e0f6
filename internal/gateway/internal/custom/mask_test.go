package custom

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// FuzzMask checks the mask, which works on bytes, against the same rules applied to encoding/json's tokens.
func FuzzMask(f *testing.F) {
	for _, seed := range []string{
		`null`, `{"id":9007199254740992,"n":[-9007199254740991,1e400,0.10],"p_w":1,"u":{"a":"}"}}`,
		`[{"E":"ana@x.example","e":null,"c":4111111111111111,"C":"12\"34\\"},{"e":{"id":1},"c":true,"id":{"PW":[]}}]`,
		`{"\u0070-W":"x","a":" {\"e\": \"a@b.c\", \"n\": 9007199254740993, \"b\": \"[{\\\"u\\\":1}]\"} "}`,
		`"\"{\\\"c\\\":\\\"\\\\ud800 12345\\\"}\""`, `{"a":"{\"e\":1","":{}}`, strings.Repeat("[", 49) + strings.Repeat("]", 49),
	} {
		f.Add([]byte(seed))
	}
	m, err := manifest.Parse(manifest.FileName, []byte(`{"connections": {"main": "app.db"}, "fields": {"t": [
		{"name": "id", "expose": true}, {"name": "e", "expose": true, "pii": true}, {"name": "c", "expose": true, "mask": "last4"}, {"name": "p_w"}]}}`), manifest.Options{})
	if err != nil {
		f.Fatal(err)
	}
	v := NewMask(m, &policy.Caller{}, nil, m.Entities[0], &catalog.Table{Columns: []*catalog.Column{{Name: "u"}}})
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
