package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestATrigramIndexOnPostgresChangesNoAnswer(t *testing.T) {
	p, _ := newPostgresProject(t, `CREATE EXTENSION pg_trgm; CREATE TABLE word (id serial PRIMARY KEY, plain text, indexed text, lowered varchar(20));
		INSERT INTO word (plain) VALUES ('Straße'), ('İŞLEM'), ('ΟΔΟΣ'), ('50%_off!'), ('東京都'), ('Ärger'), ('Kiln'), (NULL), (U&'\212AILN');
		UPDATE word SET indexed = plain, lowered = plain;
		CREATE INDEX ON word USING gin (indexed gin_trgm_ops); CREATE INDEX ON word USING gist (lower(lowered) gist_trgm_ops)`)
	guardedManifest(p, `"scope": {"word": {"exempt": true}}, "fields": {`+guardedFields("word", "id integer", "plain text", "indexed text", "lowered text")+`},`,
		`{"id": "sql", "kind": "sql", "program": "Data"},`, "word")
	s := p.Serve()
	for _, c := range [][3]string{
		{"contains", "STRAß", "1"}, {"contains", "şlem", "2"}, {"contains", "οδος", "3"}, {"contains", "%_", "4"}, {"contains", "f!", "4"}, {"contains", "京都", "5"},
		{"starts_with", "är", "6"}, {"like", "k_LN", "7"}, {"like", "k_N", ""}, {"like", `50\%\_%`, "4"}, {"starts_with", "iln", ""},
	} {
		for _, field := range []string{"plain", "indexed", "lowered"} {
			wireEqual(t, fmt.Sprint(field, c), listedIDs(s.OK("list_word", fmt.Sprintf(`{"where": [{"field": %q, "op": %q, "value": %q}]}`, field, c[0], c[1]))), c[2])
		}
	}
	for test, want := range map[string]string{
		`$ ILIKE '%STRAß%'`: "1", `$ ILIKE '%lem'`: "2", `$ ILIKE 'kiln'`: "7,9", `$ LIKE 'Kiln'`: "7", `$ LIKE 'kiln'`: "", `lower($) LIKE 'är%'`: "6", `$ LIKE '%f!'`: "4",
		`$ LIKE '50\%\_\o%'`: "4", `$ LIKE '%京都'`: "5", `$ NOT ILIKE '%l%' AND $ NOT LIKE '%r%'`: "3,4,5", `$ ILIKE '%off%' OR $ LIKE 'Ärg_r'`: "4,6", `$ ILIKE NULL`: "",
	} {
		for _, field := range []string{"plain", "indexed", "lowered"} {
			sql := "SELECT id FROM word WHERE " + strings.ReplaceAll(test, "$", field) + " ORDER BY id"
			rows := s.OK("sql", fmt.Sprintf(`{"sql": %q}`, sql)).Get("rows")
			wireEqual(t, sql, strings.NewReplacer("[", "", "]", "").Replace(string(rows)), want)
		}
	}
}
