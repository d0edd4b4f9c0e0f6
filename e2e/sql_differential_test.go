package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

var sqlDraws = flag.Int("sql-draws", 300, "how many random queries the tests of the sql tool draw")

// TestSQLMeansWhatPostgreSQLMeans has PostgreSQL run the very text of random queries on a copy that holds only what
// the caller may see, and wants the same rows from Postern on each engine.
func TestSQLMeansWhatPostgreSQLMeans(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		oracle := testkit.NewProject(t).Database("postgres")
		oracle.Exec(firmTables(0) + firmAsSeen + "; SET TIME ZONE 'UTC'")
		db.Exec(firmTables(0))
		p.Write("mcp.config.json", firmManifest)
		s, d := p.Serve(), &ruleDice{rand.New(rand.NewPCG(15, 1)), sqlGrammar(false)}
		queries, answered := slices.Clone(sqlCases), 0
		for range *sqlDraws {
			queries = append(queries, d.draw("query", 3))
		}
		for _, sql := range queries {
			got := askSQL(s, sql)
			if got.IsError && db.Engine != "postgres" && strings.Contains(got.Text, "This database cannot run") && !strings.Contains(got.Text, "in this form") {
				continue
			} else if got.IsError {
				t.Errorf("%s\n%s", sql, got.Text)
				continue
			}
			var rows, want []string
			for _, row := range testkit.JSON(got.Text).Get("rows").Each() {
				rows = append(rows, canonicalRow(string(row)))
			}
			for line := range strings.Lines(oracle.Query("SELECT row_to_json(q) FROM (" + sql + ") q")) {
				want = append(want, canonicalRow(line))
			}
			if !strings.HasSuffix(sql, inOrder) {
				slices.Sort(rows)
				slices.Sort(want)
			}
			if len(want) > 0 {
				answered++
			}
			if !slices.Equal(rows, want) {
				for len(rows) > 0 && len(want) > 0 && rows[0] == want[0] {
					rows, want = rows[1:], want[1:]
				}
				t.Errorf("%s\n got …%.200s\nwant …%.200s", sql, fmt.Sprint(rows), fmt.Sprint(want))
			}
		}
		if answered < len(queries)/2 {
			t.Errorf("only %d of %d queries have rows", answered, len(queries))
		}
	})
}

func askSQL(s *testkit.Session, sql string, params ...string) testkit.Result {
	args, _ := json.Marshal(struct {
		SQL    string   `json:"sql"`
		Params []string `json:"params,omitempty"`
	}{sql, params})
	return s.Call("query_sql", string(args))
}

var isoTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:[\d.]+)(Z|\+00:00)?$`)

// canonicalRow returns the cells of a JSON array, or of an object without their names. A number has ten digits, as a
// string too, since a quotient has fewer places here than in PostgreSQL.
func canonicalRow(row string) string {
	var cells []string
	decoder := json.NewDecoder(strings.NewReader(row))
	start, _ := decoder.Token()
	for decoder.More() {
		if start == json.Delim('{') {
			_, _ = decoder.Token()
		}
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		text := strings.Trim(string(raw), `"`)
		switch number, err := strconv.ParseFloat(text, 64); {
		case err == nil && text[0] != '0' || text == "0" || strings.HasPrefix(text, "0.") && err == nil:
			text = strconv.FormatFloat(number+0, 'g', 10, 64)
			text = strings.Replace(text+" ", "-0 ", "0 ", 1)
		case raw[0] == '[' || raw[0] == '{':
			text = "[" + canonicalRow(string(raw)) + "]"
		default:
			text = isoTime.ReplaceAllString(text, "$1 $2")
		}
		cells = append(cells, text)
	}
	return strings.Join(cells, "|")
}
