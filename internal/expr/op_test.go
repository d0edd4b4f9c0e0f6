package expr

import (
	"slices"
	"testing"
)

func TestParseOp(t *testing.T) {
	for text, want := range map[string]Op{"<>": Ne, "NOT  IN": NotIn, "is null": IsNull, " Is Not Null": NotNull, "Not Exists": HasNoRow, "LIKE": Like, ">=": Ge, "~": "", "< >": "", "": ""} {
		if got, ok := ParseOp(text, ConditionOps); got != want || ok != (want != "") {
			t.Errorf("ParseOp(%q) = %q, %v", text, got, ok)
		}
	}
	if op, ok := ParseOp("exists", Ops); ok {
		t.Errorf("%s is read as an operator on a value", op)
	}
	for op, want := range map[Op][]int{Eq: {1}, Like: {1}, In: {1, 2, 3}, Between: {2}, NotNull: {0}, HasRow: {0}} {
		if got := slices.DeleteFunc([]int{0, 1, 2, 3}, func(n int) bool { return op.Check(n) != nil }); !slices.Equal(got, want) {
			t.Errorf("%s takes %v values, want %v", op, got, want)
		}
	}
}
