package manifest

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/names"
)

func wires(fields []*Field) (out []string) {
	WireNames(fields)
	for _, f := range fields {
		out = append(out, f.Wire)
	}
	return out
}

func TestWireNames(t *testing.T) {
	fields := []*Field{{Name: "unit_price"}, {Name: "Zip", As: "code", Expose: true}}
	for _, name := range []string{"Unit Price", "名前", "confirm", "Dry Run", "Team", "a b", "a_b", "FirstName", strings.Repeat("x", 70)} {
		fields = append(fields, &Field{Name: name, Expose: true})
	}
	equal(t, "wire names", wires(fields), []string{"unit_price_2", "code", "unit_price", "field_3", "confirm_field",
		"dry_run_field", "team_field", "a_b_2", "a_b", "FirstName", strings.Repeat("x", 64)})
}

func TestHiddenColumnsNeverShapeVisibleNames(t *testing.T) {
	column := rapid.SampledFrom([]string{"a b", "a_b", "A B", "a_b_2", "名", "前", "field_1", "field_2", "team", "team_field"})
	rapid.Check(t, func(t *rapid.T) {
		var all []*Field
		for _, name := range rapid.SliceOfDistinct(column, rapid.ID).Draw(t, "columns") {
			all = append(all, &Field{Name: name, Expose: rapid.Bool().Draw(t, "expose")})
		}
		seen := map[string]bool{}
		var visible []*Field
		var want []string
		for i, wire := range wires(all) {
			if seen[wire] || !names.IsSafe(wire) || isControl(wire) {
				t.Fatalf("%q is named %q", all[i].Name, wire)
			}
			if seen[wire] = true; all[i].Expose {
				visible, want = append(visible, all[i]), append(want, wire)
			}
		}
		if got := wires(visible); !slices.Equal(got, want) {
			t.Fatalf("alone %q, beside hidden columns %q", got, want)
		}
	})
}

func TestParseOrder(t *testing.T) {
	for text, want := range map[string][]Sort{
		" ":                          nil,
		"total desc, id":             {{"total", true}, {"id", false}},
		"Unit Price\tDESC,Due Day":   {{"Unit Price", true}, {"Due Day", false}},
		"desc, desc desc, desc  asc": {{"desc", false}, {"desc", true}, {"desc", false}},
		"a,a,a,a,a,a,a,a":            slices.Repeat([]Sort{{"a", false}}, 8),
	} {
		got, err := ParseOrder(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		}
		equal(t, text, got, want)
	}
	for _, text := range []string{"a,", ",a", "a,a,a,a,a,a,a,a,a"} {
		if _, err := ParseOrder(text); err == nil {
			t.Errorf("%q parsed", text)
		}
	}
}
