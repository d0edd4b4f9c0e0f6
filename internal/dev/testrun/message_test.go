package testrun

import "testing"

func TestMessages(t *testing.T) {
	for message, want := range map[string]string{
		"a.go:7: wrong":                "wrong",
		"a.go:7: in the end, wrong":    "in the end, wrong",
		"a.go:5: first\na.go:7: wrong": "a.go:5: first\na.go:7: wrong",
		"a.go:7":                       "a.go:7",
		"panic: x\n\ntesting.tRunner(0x1)\n\t/go/src/testing/testing.go:1 +0x1\nm.F()\n\ta.go:7 +0x2":   "panic: x\nm.F()\n\ta.go:7 +0x2",
		"x\n  File \"/usr/lib/b.py\", line 1, in f\n    f()\n  File \"b.py\", line 2, in g\n    g()\nE": "x\n  File \"b.py\", line 2, in g\n    g()\nE",
		"expected\n/etc/hosts\nto be\n/etc/passwd":                                                      "expected\n/etc/hosts\nto be\n/etc/passwd",
	} {
		if got := trimMessage(message, "a.go", 7); got != want {
			t.Errorf("%q:\n got %q\nwant %q", message, got, want)
		}
	}
}

func TestUncoveredRanges(t *testing.T) {
	if got := ranges(map[int]bool{1: false, 2: true, 3: false, 7: false, 8: true, 9: false}); got != "1,3-7,9" {
		t.Errorf("got %s", got)
	}
}
