package expr

import (
	"slices"
	"testing"
)

func TestParseOp(t *testing.T) {
	for text, want := range map[string]Op{"<>": Ne, "NOT  IN": NotIn, "is null": IsNull, " Is Not Null": NotNull, "LIKE": Like, ">=": Ge, "~": "", "< >": "", "": ""} {
		if got, ok := ParseOp(text); got != want || ok != (want != "") {
			t.Errorf("ParseOp(%q) = %q, %v", text, got, ok)
		}
	}
	for op, want := range map[Op][]int{Eq: {1}, Like: {1}, In: {1, 2, 3}, Between: {2}, NotNull: {0}} {
		if got := slices.DeleteFunc([]int{0, 1, 2, 3}, func(n int) bool { return op.Check(n) != nil }); !slices.Equal(got, want) {
			t.Errorf("%s takes %v values, want %v", op, got, want)
		}
	}
}
