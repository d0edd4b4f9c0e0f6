package db_test

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// samples holds some values of each kind that a function takes.
var samples = map[value.Kind][]string{
	value.Integer:  {"-7", "2", "30"},
	value.Decimal:  {"-2.5", "0.10", "123456789012345.675"},
	value.Float:    {"0.1", "-1e30"},
	value.Text:     {" Éa_ ", "a", "", `%\_%`, "n", " -12", "2024-02-29", `{"a": 1}`},
	value.UUID:     {"0195f3a0-7c1e-7b2a-9d4e-3f5a6b7c8d9e"},
	value.Date:     {"2024-02-29", "1999-12-31"},
	value.DateTime: {"2024-01-31 23:59:59.5"},
	value.Instant:  {"2024-12-31T23:30:00-05:00"},
	value.JSON:     {`{"a": "x y", "n": null, "": 5}`, `["a"]`},
	value.Array:    {`["a", "b"]`, `[]`, `["1", "2", "3.5"]`, `[-12]`},
}

// argumentLists returns every list of samples, or NULL, of some kinds.
func argumentLists(kinds []value.Kind) [][]value.Value {
	if len(kinds) == 0 {
		return [][]value.Value{nil}
	}
	firsts := []value.Value{{}}
	for _, text := range samples[kinds[0]] {
		v, _ := value.Type{Kind: kinds[0]}.Parse(text)
		firsts = append(firsts, v)
	}
	var lists [][]value.Value
	for _, rest := range argumentLists(kinds[1:]) {
		for _, first := range firsts {
			lists = append(lists, append([]value.Value{first}, rest...))
		}
	}
	return lists
}

// functionsClause wants each function's SQL to give what its Go code does, which folds constants for every engine.
func functionsClause(s *subject) {
	s.app.Exec("CREATE TABLE t (id INT)")
	s.table("t") // some spellings depend on what the server has
	literal := func(query *db.SQL, kind value.Kind, v value.Value) string {
		if kind == value.Array && s.name == "postgres" && !v.IsNull() {
			v = value.String("{" + strings.Trim(v.String(), "[]") + "}")
		}
		return query.Capture(func() { s.pool.Literal(query, kind, v) })
	}
	for _, fn := range function.All {
		for _, args := range argumentLists(fn.Params) {
			if (fn.ID == "matches" || fn.ID == "replace_all") && !args[1].IsNull() {
				pattern, _ := function.Portable(args[1].String()+"+$", true)
				args[1] = value.String(cmp.Or(pattern, "a"))
			}
			want, err := fn.Apply(args)
			if err != nil || fn.ID == "array_has" && args[1].IsNull() { // in an empty array, PostgreSQL finds no NULL either
				continue
			}
			query, pairs := s.sql(), []string{}
			for i, arg := range args {
				pairs = append(pairs, fmt.Sprint("$", i+1), literal(query, fn.Params[i], arg))
			}
			got := db.Computed(strings.NewReplacer(pairs...).Replace(s.pool.Function(fn)), fn.Result)
			if (fn.Result == value.JSON || fn.ID == "json_to_text") && !want.IsNull() { // which each spaces its own way
				continue
			}
			lefts, rights := s.pool.Comparable(got, db.Computed(literal(query, fn.Result, want), fn.Result), true)
			test := lefts[0] + " = " + rights[0]
			if want.IsNull() {
				test = got.Expr + " IS NULL"
			}
			if s.cells(query.Add("SELECT CASE WHEN ", test, " THEN 1 ELSE 0 END"))[0].Int() != 1 {
				s.Errorf("%s%q is not %q", fn.ID, args, want)
			}
		}
	}
}
