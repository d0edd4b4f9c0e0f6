package expr

import (
	"reflect"
	"testing"
)

func TestConstantsFoldAway(t *testing.T) {
	const yes, no, a, b, c = Bool(true), Bool(false), Verbatim("a"), Verbatim("b"), Verbatim("c")
	without := func(test, gone Expr, as Bool) Expr {
		return Rewrite(test, func(part Expr) Expr {
			if part == gone {
				return as
			}
			return part
		})
	}
	for i, c := range []struct{ got, want Expr }{
		{All(), yes},
		{Any(), no},
		{All(yes, a), a},
		{All(a, no, b), no},
		{Any(no, a), a},
		{Any(a, yes), yes},
		{All(All(a, b), c), And{a, b, c}},
		{All(Any(a, b), c), And{Or{a, b}, c}},
		{without(All(Any(a, b), c), a, yes), c},
		{without(All(Any(a, b), c), a, no), And{b, c}},
		{without(All(Any(a, b), c), c, no), no},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("case %d: got %#v, want %#v", i, c.got, c.want)
		}
	}
}
