package value

import "testing"

func TestSharedSplitsNoCharacter(t *testing.T) {
	for _, c := range []struct {
		a, b       string
		start, end int
	}{{"", "x", 0, 0}, {"same", "same", 4, 0}, {"aaa", "aaaa", 3, 0}, {"one-two", "one+two", 3, 3}, {"xéy", "xèy", 1, 1}, {"é", "ũ", 0, 0}} {
		if start, end := Shared(c.a, c.b); start != c.start || end != c.end {
			t.Errorf("Shared(%q, %q) = %d, %d; want %d, %d", c.a, c.b, start, end, c.start, c.end)
		}
	}
	if got := Head("ééé", 3) + Tail("ééé", 3) + Head("ab", 2); got != "é……éab" {
		t.Errorf("got %q", got)
	}
}
