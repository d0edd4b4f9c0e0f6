package e2e

import (
	"fmt"
	"testing"
)

func TestATrigramIndexOnPostgresChangesNoAnswer(t *testing.T) {
	p, _ := newPostgresProject(t, `CREATE EXTENSION pg_trgm; CREATE TABLE word (id serial PRIMARY KEY, plain text, indexed text, lowered varchar(20));
		INSERT INTO word (plain) VALUES ('Straße'), ('İŞLEM'), ('ΟΔΟΣ'), ('50%_off!'), ('東京都'), ('Ärger'), ('Kiln'), (NULL);
		UPDATE word SET indexed = plain, lowered = plain;
		CREATE INDEX ON word USING gin (indexed gin_trgm_ops); CREATE INDEX ON word USING gist (lower(lowered) gist_trgm_ops)`)
	guardedManifest(p, `"scope": {"word": {"exempt": true}}, "fields": {`+guardedFields("word", "id integer", "plain text", "indexed text", "lowered text")+`},`, "", "word")
	s := p.Serve()
	for _, c := range [][3]string{
		{"contains", "STRAß", "1"}, {"contains", "şlem", "2"}, {"contains", "οδος", "3"}, {"contains", "%_", "4"}, {"contains", "f!", "4"}, {"contains", "京都", "5"},
		{"starts_with", "är", "6"}, {"like", "k_LN", "7"}, {"like", "k_N", ""}, {"like", `50\%\_%`, "4"}, {"starts_with", "iln", ""},
	} {
		for _, field := range []string{"plain", "indexed", "lowered"} {
			wireEqual(t, fmt.Sprint(field, c), listedIDs(s.OK("list_word", fmt.Sprintf(`{"where": [{"field": %q, "op": %q, "value": %q}]}`, field, c[0], c[1]))), c[2])
		}
	}
}
