package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// env returns options that see only the given NAME=value pairs.
func env(pairs ...string) Options {
	return Options{Getenv: func(name string) (string, bool) {
		for _, pair := range pairs {
			if text, ok := strings.CutPrefix(pair, name+"="); ok {
				return text, true
			}
		}
		return "", false
	}}
}

func withDB(opts Options, dsn string) Options {
	opts.DB = dsn
	return opts
}

func mustParse(t testing.TB, text string, opts Options) *Manifest {
	t.Helper()
	m, err := Parse(filepath.Join("app", FileName), []byte(text), opts)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func faultsOf(t *testing.T, text string, opts Options) *Error {
	t.Helper()
	_, err := Parse(FileName, []byte(text), opts)
	faults, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	return faults
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func abs(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFullManifest(t *testing.T) {
	m, err := Load("testdata/full.json", env())
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "findings", m.Findings, nil)
	equal(t, "version", m.Version, "2.10")
	equal(t, "user", m.Users["ana"], User{ID: "9007199254740993", Groups: []Scalar{"sales", "7"}, Units: []Scalar{"1", "north"}})
	equal(t, "DSN", m.DSNs["archive"], abs(t, "testdata/old/archive.db")+"?_pragma=busy_timeout(100)")
	equal(t, "state", m.Settings.State, abs(t, "testdata/.postern/state.db"))
	equal(t, "dev", m.Dev.Enabled, true)

	var entities []string
	for _, e := range m.Entities {
		entities = append(entities, fmt.Sprintf("%s %s.%s key=%d tools=%d", e.Slug, e.Connection, e.Table, len(e.Key), len(e.Tools)))
	}
	equal(t, "entities", entities, []string{
		"order_lines shop.Order Lines key=2 tools=0", "orders shop.orders key=1 tools=3", "orders_2 archive.orders key=1 tools=1"})
	lines, orders := m.EntityBySlug("order_lines"), m.Entity("shop", "ORDERS")
	equal(t, "scope", *lines.Scope, Scope{Exempt: true, SoftDelete: SoftDelete{Off: true}})
	equal(t, "reference", lines.Fields[0].RefTable+" "+lines.Fields[0].RefColumn, "orders id")
	equal(t, "type", lines.Field("unit_price").Type, value.Type{Kind: value.Decimal, Precision: 10, Scale: 2})
	equal(t, "zone", orders.Field("DUE").Type.Zone.String(), "America/Lima")
	equal(t, "masks", []Mask{orders.Field("email").Mask, orders.Field("card").Mask, orders.Field("secret").Mask}, []Mask{MaskPII, MaskLast4, MaskNone})
	equal(t, "namespace", orders.Namespace.Label, "Orders")
	equal(t, "verb", m.Tool("delete_order").Verb, VerbDelete)
	if orders.Column("state") != nil || orders.Column("status") != orders.Field("state") || m.Entity("archive", "Order Lines") != nil {
		t.Error("a look-up matched by the wrong name")
	}

	unpaid := m.Tool("unpaid")
	if p := unpaid.Params[1]; p.Name != "state" || !p.Optional || p.Field != orders.Fields[1] || unpaid.Params[0].Optional {
		t.Errorf("params = %+v", unpaid.Params)
	}
	equal(t, "filters", unpaid.Query.Filters, []Filter{
		{"secret", expr.NotNull, nil},
		{"id", expr.NotIn, []json.RawMessage{[]byte("1"), []byte("9007199254740993")}},
		{"Status", expr.Ne, []json.RawMessage{[]byte(`"paid"`)}}})
}

func TestFindingLines(t *testing.T) {
	m := mustParse(t, read(t, "testdata/full.json"), env())
	runtime.GC()
	if m.source.tree.Value() != nil {
		t.Error("the syntax tree outlives the load")
	}
	lines := m.EntityBySlug("order_lines")
	for path, want := range map[string]int{
		lines.Path(): 13,
		lines.FieldPath(lines.Fields[2]) + ".mask": 16,
		lines.ScopePath():                          28,
		m.Tool("unpaid").Path() + ".query.filters": 38,
		JSONPath("scope", `no."such]`, "exempt"):   27,
		"namespaces[9].tools":                      31,
		"handlers":                                 1,
	} {
		equal(t, path, m.Finding(SeverityError, path, "", "").Line, want)
	}

	m = mustParse(t, "{\"fields\": {\"t\": [null,\n{\"name\": \"a\"}]}}", env())
	equal(t, "path after a null", m.Entities[0].FieldPath(m.Entities[0].Fields[0]), "fields.t[1]")
	equal(t, "text", Finding{SeverityError, "m.json", 3, "a.b", "Bad\x1b.", "one\ntwo"}.String(), "m.json:3: error: a.b: Bad\\u001b.\n    one\n    two")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := read(t, "testdata/full.json")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	dump := func(text string) string {
		m := mustParse(t, text, env())
		out, err := json.Marshal([]any{m, m.Findings})
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(strings.Replace(clean, "\n", " // mine\n", 1), "\n", "\r"),
		"comments":        "/* " + strings.Repeat("[", 99) + ` " */` + clean + "// " + strings.Repeat("{", 99),
		"trailing commas": strings.ReplaceAll(clean, " }", ", }"),
		"letter case":     strings.NewReplacer(`"deny"`, `"DENY"`, `"crud"`, `"Crud"`, `"delete"`, `"Delete"`, `"last4"`, `"LAST4"`, "not in", "NOT IN").Replace(clean),
		"nulls":           strings.Replace(clean, `"format": 1`, `"format": null, "teams": null, "identity": {"user": null}`, 1),
		"PHP":             strings.Replace(clean, `"format": 1`, `"identity": [], "sk\u0069lls": []`, 1),
	} {
		equal(t, name, dump(text), dump(clean))
	}
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("POSTERN_MANIFEST", "")
	if _, err := Find(""); !errors.Is(err, ErrNotFound) {
		t.Errorf("with no file: %v", err)
	}
	if _, err := Find("missing.json"); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("with a missing named file: %v", err)
	}
	expect := func(flag, path string) {
		t.Helper()
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		if got, err := Find(flag); err != nil || got != abs(t, path) {
			t.Errorf("Find(%q) = %q, %v; want %s", flag, got, err, path)
		}
	}
	expect("", "app/config/"+FileName)
	expect("", FileName)
	t.Setenv("POSTERN_MANIFEST", "env.json")
	expect("", "env.json")
	expect("flag.json", "flag.json")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{read(f, "testdata/full.json"), "", "[]", "null", "{}//", "/*/", `{"\`, "\xff\xfe{", `{"format":1e999}`,
		`{"fields":{"t":[null,1,{"name":"名前"}]},"scope":{"T":[]}}`, `{"namespaces":[{"tools":[{},{"kind":"query","query":{"filters":[[]]}}]}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(FileName, data, withDB(env(), "x.db"))
		if err != nil {
			if faults, ok := errors.AsType[*Error](err); !ok || len(faults.Findings) == 0 {
				t.Fatalf("an error with no findings: %v", err)
			}
			return
		}
		for _, tool := range m.Tools {
			if tool.Closed == "" && (tool.Program == "" || tool.Entity == nil && tool.Kind != KindCustom || m.Tool(tool.ID) != tool) {
				t.Errorf("%+v is open", tool)
			}
		}
		for _, e := range m.Entities {
			for _, field := range e.Fields {
				if e.Field(field.Wire) != field || isControl(field.Wire) {
					t.Errorf("%q is named %q", field.Name, field.Wire)
				}
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, tables := range []int{2, 300} {
		var fields, scope, tools strings.Builder
		for i := range tables {
			fmt.Fprintf(&fields, `"table%d": [{"name": "id", "type": "integer", "pk": true, "expose": true},`, i)
			for j := range 19 {
				fmt.Fprintf(&fields, `{"name": "column%d", "type": "varchar(80)", "expose": true, "desc": "A column"},`+"\n", j)
			}
			fields.WriteString("],")
			fmt.Fprintf(&scope, `"table%d": {"exempt": true},`, i)
			for _, verb := range []string{"list", "read", "create", "update", "del"} {
				fmt.Fprintf(&tools, `{"id": "%s_%d", "kind": "crud", "verb": %[1]q, "entity": "table%[2]d", "program": "P"},`+"\n", verb, i)
			}
		}
		text := fmt.Sprintf(`{"fields": {%s}, "scope": {%s}, "namespaces": [{"tools": [%s]}]}`, &fields, &scope, &tools)
		b.Run(fmt.Sprint(tables, "_tables"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if m := mustParse(b, text, withDB(env(), "x.db")); len(m.Findings) > 0 {
					b.Fatal(m.Findings[0])
				}
			}
		})
	}
}
