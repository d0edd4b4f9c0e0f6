package jsonedit_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/jsonedit"
)

func TestRemove(t *testing.T) {
	for _, c := range []struct{ text, path, want string }{
		{`{ "a": 1, "b": 2 }`, "a", `{ "b": 2 }`},
		{`{ "a": 1, "b": 2 }`, "b", `{ "a": 1 }`},
		{`{ "a": 1, "b": 2, }`, "b", `{ "a": 1, }`},
		{`{ "a": 1 }`, "b", `{ "a": 1 }`},
		{`{"a": [1, 2, 3]}`, "a.0", `{"a": [2, 3]}`},
		{`{"a": [1]}`, "a.0", `{"a": []}`},
		{`[1 /* one */, 2]`, "0", `[ /* one */ 2]`},
		{"[\n  1, // one\n  2\n]", "1", "[\n  1 // one\n]"},
		{"[\n  // first\n  1, // one\n  2\n]", "0", "[\n  // first\n  // one\n  2\n]"},
		{"\uFEFF[\r\n\t1,\r\n\t{\r\n\t},\r\n\t3\r\n]", "1", "\uFEFF[\r\n\t1,\r\n\t3\r\n]"},
		{"[ 1\n, 2\n, 3\n]", "2", "[ 1\n, 2\n\n]"},
	} {
		got, err := jsonedit.Remove([]byte(c.text), strings.Split(c.path, "."))
		if err != nil || string(got) != c.want {
			t.Errorf("%q without %s\ngot  %q, %v\nwant %q", c.text, c.path, got, err, c.want)
		}
	}
}
