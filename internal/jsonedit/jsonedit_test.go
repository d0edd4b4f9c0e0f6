package jsonedit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEdits(t *testing.T) {
	const block = "{\n  \"k\": 1\n}"
	for _, c := range []struct {
		name              string
		edit              func([]byte, []string, string) ([]byte, error)
		in, path, v, want string
	}{
		{"blank", Set, "", "a.b", "1", "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"},
		{"only a comment", Set, "// hi", "a", "1", "// hi\n{\n  \"a\": 1\n}\n"},
		{"comment after the last", Set, "{\n  \"a\": 1 // one\n} // end", "b", "2", "{\n  \"a\": 1, // one\n  \"b\": 2\n} // end"},
		{"trailing comma", Set, "{\n    \"a\": 1,\n}", "b", block, "{\n    \"a\": 1,\n    \"b\": {\n        \"k\": 1\n    },\n}"},
		{"BOM, CRLF, tabs", Set, bom + "{\r\n\t\"a\": 1 // x \r\n}\r\n", "b", block, bom + "{\r\n\t\"a\": 1, // x \r\n\t\"b\": {\r\n\t\t\"k\": 1\r\n\t}\r\n}\r\n"},
		{"one line", Set, `{ "a": 1 }`, "b", "2", `{ "a": 1, "b": 2 }`},
		{"replace", Set, `{"a": [0, /* x */ 1 /* y */]}`, "a.1", "2", `{"a": [0, /* x */ 2 /* y */]}`},
		{"empty array", Append, "{\n  \"a\": []\n}", "a", "1", "{\n  \"a\": [\n    1\n  ]\n}"},
		{"new array", Append, "{}", "a", "1", "{\n  \"a\": [\n    1\n  ]\n}"},
		{"hugging bracket", Append, "{\"a\": [\n  1 ] }", "a", "2", "{\"a\": [\n  1,\n  2 ] }"},
		{"twice", Set, `{"a": {}, "a": {}}`, "a.b", "1", `error: "a" is given twice`},
		{"wrong kind", Set, `{"a": []}`, "a.b", "1", `error: "a" is not an object`},
		{"no array", Append, `{"a": {}}`, "a", "1", `error: "a" is not an array`},
		{"a comment before CR", Set, "// mine\r{}\r", "a", "1", "error: its lines end in CR: save it with LF or CRLF"},
		{"UTF-16", Set, "\xff\xfe{\x00}\x00", "a", "1", "error: it is UTF-16: save it as UTF-8"},
	} {
		out, err := c.edit([]byte(c.in), strings.Split(c.path, "."), c.v)
		got := string(out)
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestAppendKeepsCommentsInAnyLayout(t *testing.T) {
	gap := rapid.SampledFrom([]string{"", " ", "\n", "\r\n\t", " // c,]\n", "/* c\n} */", "\n// c \n  "})
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SampledFrom([]string{"", "1", "1_,", "1_,_2", "1_,_2_,"}).Draw(t, "items")
		in := `_{_"a"_:_[_` + shape + `_]_}_`
		for strings.Contains(in, "_") {
			in = strings.Replace(in, "_", gap.Draw(t, "gap"), 1)
		}
		out, err := Append([]byte(in), []string{"a"}, "9")
		got, _ := Get(out, []string{"a"})
		want := "[" + strings.TrimPrefix(strings.TrimSuffix(strings.ReplaceAll(shape, "_", ""), ",")+",9]", ",")
		if err != nil || string(got) != want || strings.Count(string(out), " c") != strings.Count(in, " c") {
			t.Fatalf("%q became %q, %v", in, out, err)
		}
	})
}

func TestReplaceFileKeepsModeAndLink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs modes and links")
	}
	dir := t.TempDir()
	file, link := filepath.Join(dir, "sub", "file"), filepath.Join(dir, "link")
	if err := errors.Join(CreateFile(file, []byte("old"), 0o640), os.Symlink(file, link), ReplaceFile(link, []byte("new"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := CreateFile(file, nil, 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again: %v", err)
	}
	content, _ := os.ReadFile(file)
	info, _ := os.Stat(file)
	left, _ := os.ReadDir(filepath.Dir(file))
	if string(content) != "new" || info.Mode().Perm() != 0o640 || len(left) != 1 {
		t.Errorf("content %q, mode %v, folder %v", content, info.Mode(), left)
	}
}
