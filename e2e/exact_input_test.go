package e2e

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
)

// Whatever the column and the manifest's type, a number is refused or comes back as given.
func TestNumbersComeBackOrAreRefused(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		var columns, fields, names []string
		for _, column := range []string{"{double}", "FLOAT(24)", "DECIMAL(30,10)", "BIGINT", "{json}"} {
			for _, kind := range []string{"float", "decimal", "text", "json"} {
				name := fmt.Sprint("c", len(names))
				columns, fields, names = append(columns, name+" "+column), append(fields, name+" "+kind), append(names, name)
			}
		}
		db.Exec("CREATE TABLE reading (id {serial}, " + strings.Join(columns, ", ") + ")")
		guardedManifest(p, `"fields": {`+guardedFields("reading", append([]string{"id integer"}, fields...)...)+`},`, "", "reading")
		s := p.Serve()
		s.OK("create_reading", `{"c0": 0.30000000000000004}`)
		s.OK("create_reading", `{"c0": 5e-324}`)
		for i, name := range names {
			for _, number := range []string{"1e-400", "-1e-400", "1e-4000", "1e400", "1e4000", "3e-324", "1e-50", "9007199254740993", "0.1234567890123456789"} {
				if strings.HasSuffix(fields[i], "json") && strings.HasPrefix(number, "1e4") {
					continue // a server's JSON keeps it, and the kit could not read the reply
				}
				r := s.Call("create_reading", fmt.Sprintf(`{%q: %q}`, name, number))
				if r.IsError {
					continue
				}
				row := s.OK("list_reading", `{"order": "id desc", "limit": 1}`).Get("rows.0")
				got := strings.Trim(string(row.Get(name)), `"`)
				given, _ := new(big.Rat).SetString(number)
				if back, ok := new(big.Rat).SetString(got); !value.IsCut(got) && (!ok || back.Cmp(given) != 0) {
					t.Errorf("%s as %s: %s came back as %.40s", columns[i], fields[i], number, got)
				}
			}
		}
		s.Refused("create_reading", `{"c0": 1e-400}`, "too close to 0")
		s.Refused("list_reading", `{"filters": {"c0": 1e-400}}`, "too close to 0")
		guardedSame(t, "a comparison with more digits", s.OK("list_reading", `{"filters": {"c0": 0.300000000000000044}}`).Get("total"), "1")
	})
}

func TestJSONInAStringHasTheDepthLimit(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("sqlite")
	db.Exec("CREATE TABLE doc (id {serial}, body {json})")
	guardedManifest(p, `"fields": {`+guardedFields("doc", "id integer", "body json")+`},`,
		`{"id": "import_doc", "verb": "import", "entity": "doc", "program": "Data"},`, "doc")
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	s := p.Serve()
	s.OK("create_doc", `{"body": "`+nested(64)+`"}`)
	s.Refused("create_doc", `{"body": "`+nested(65)+`"}`, "deeper than 64")
	s.Refused("import_doc", `{"rows": `+strconv.Quote(`[{"body": `+nested(63)+`}]`)+`}`, "deeper than 64")
	s.Refused("import_doc", `{"rows": [`+strconv.Quote(`{"body": `+nested(64)+`}`)+`]}`)
	s.Refused("list_doc", `{"filters": "`+nested(5000)+`"}`, "deeper than 64")
	tokenFails(t, p, 1, "deeper than 64", "call", "create_doc", `{"body": `+nested(64)+`}`)
	guardedSame(t, "rows", db.Query("SELECT count(*) FROM doc"), "1")
}
