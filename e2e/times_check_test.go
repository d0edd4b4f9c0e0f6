package e2e

import (
	"fmt"
	"testing"
)

// Visit 3 has its time in a form that the manifest does not name, and so does Bob's.
func TestUnreadableTimesRefuseOnlyAnswersThatTheyCouldChange(t *testing.T) {
	p, _ := newSQLiteProject(t, `CREATE TABLE visit (id integer PRIMARY KEY, pet integer, at datetime, rep integer); CREATE INDEX by_pet ON visit (pet);
		INSERT INTO visit VALUES (1, 1, '2025-03-01 09:00:00', 1), (2, 2, '2025-03-01 09:00:00', 1), (3, 2, 1740819600, 1), (4, 1, 1740819600, 2)`)
	guardedManifest(p, guardedUsers+`"scope": {"visit": {"owner_column": "rep"}}, "fields": {`+guardedFields("visit", "id integer", "pet integer", "at datetime")+`},`,
		`{"id": "sql", "kind": "sql", "program": "Data"}, {"id": "aggregate_visit", "verb": "aggregate", "entity": "visit", "program": "Data"},
		{"id": "delete_many_visit", "verb": "delete_many", "entity": "visit", "program": "Data"},`, "visit")
	ana := guardedServe(p, "ana")
	const since, refusal = `"where": [{"field": "at", "op": ">", "value": "2025-01-01"}]`, "a form that the manifest does not name"
	for tool, more := range map[string]string{"list_visit": "", "aggregate_visit": "", "delete_many_visit": `, "dry_run": true`} {
		ana.OK(tool, `{"filters": {"pet": 1}, `+since+more+`}`)
		ana.Refused(tool, `{"filters": {"pet": 2}, `+since+more+`}`, refusal)
		ana.Refused(tool, `{"any": [{"field": "pet", "op": "=", "value": 1}, {"field": "at", "op": ">", "value": "2025-01-01"}]`+more+`}`, refusal)
	}
	for _, c := range []struct {
		from    string
		refused bool
	}{
		{`visit WHERE pet = 1 AND at > '2025-01-01'`, false},
		{`visit WHERE pet = 2 AND at > '2025-01-01'`, true},
		{`visit WHERE pet = 1 OR at > '2025-01-01'`, true},
		{`visit WHERE at > '2025-01-01' AND 6 / id > 0`, true}, // behind a barrier, which takes the test in
		{`visit a JOIN visit b ON b.at > '2025-01-01' WHERE a.pet = 1 AND a.at > '2025-01-01'`, true},
		{`visit a LEFT JOIN visit b ON a.pet = 1 AND b.id = a.id WHERE a.at > '2025-01-01'`, true},
		{`visit a WHERE EXISTS (SELECT FROM visit b WHERE b.id = a.id AND b.pet = 1 AND b.at > '2025-01-01' AND 6 / b.id > 0)`, false},
	} {
		if args := fmt.Sprintf(`{"sql": %q}`, "SELECT count(*) FROM "+c.from); c.refused {
			ana.Refused("sql", args, refusal)
		} else {
			wireEqual(t, c.from, string(ana.OK("sql", args).Get("rows")), "[[1]]")
		}
	}
}

func TestTimesThatStartWithADayOrAMonthAreRefused(t *testing.T) {
	p, db := newSQLiteProject(t, `CREATE TABLE visit (id integer PRIMARY KEY, at datetime); CREATE INDEX by_time ON visit (at);
		INSERT INTO visit VALUES (1, '1850-03-01 09:00:00'), (2, '2150-03-01'), (3, NULL)`)
	exposeTable(p, "visit", typedFields("*id integer", "at datetime"))
	s := p.Serve()
	const since = `{"where": [{"field": "at", "op": ">", "value": "1800-01-01"}]}`
	wireEqual(t, "far times", listedIDs(s.OK("list", since)), "1 2")
	for _, text := range []string{"01/31/2023", "12/31/2023", "2/5/2023", "15.03.2023", "19-03-2023", "20-03-2023", "20/03/2023", "21 March 2023", "March 21, 2023"} {
		db.Exec(`UPDATE visit SET at = '` + text + `' WHERE id = 3`)
		s.Refused("list", since, "a form that the manifest does not name")
	}
}
