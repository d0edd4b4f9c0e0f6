package value

import "testing"

func TestMergePatch(t *testing.T) {
	for _, c := range []struct{ target, patch, want string }{
		{`{"x": 1.10, "y": 2}`, `{"y": 9007199254740993}`, `{"x":1.10,"y":9007199254740993}`},
		{`{"x": 1, "y": 2}`, `{"x": null, "z": null}`, `{"y":2}`},
		{`{"x": {"p": 1, "q": 2}}`, `{"x": {"p": null, "r": {"s": null}}}`, `{"x":{"q":2,"r":{}}}`},
		{`{"x": [1, 2]}`, `{"x": [null]}`, `{"x":[null]}`},
		{`{"x": 1, "x": 2}`, `{"y": 3}`, `{"x":2,"y":3}`},
		{`[1]`, `{"x": 1}`, `{"x":1}`},
		{`null`, `{"x": 1}`, `{"x":1}`},
		{`{"x": 1}`, ` "text"`, `"text"`},
	} {
		if got := string(MergePatch([]byte(c.target), []byte(c.patch))); got != c.want {
			t.Errorf("%s patched with %s is %s, want %s", c.target, c.patch, got, c.want)
		}
	}
}

func TestSameJSON(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`{"x": 1, "y": [1.0, "é"]}`, `{"y":[1,"\u00e9"],"x":1e0}`, true},
		{`9007199254740993`, `9007199254740992`, false},
		{`{"x": null}`, `{}`, false},
		{`[1, 2]`, `[2, 1]`, false},
		{`"1"`, `1`, false},
	} {
		if got := SameJSON([]byte(c.a), []byte(c.b)); got != c.same {
			t.Errorf("SameJSON(%s, %s) is %t", c.a, c.b, got)
		}
	}
}
