package e2e

import (
	"strconv"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestAnEntryTooLargeForMySQLSpoilsNoOther(t *testing.T) {
	t.Parallel()
	for audit, want := range map[string]string{"strict": "1|2", "best_effort": "|2"} {
		t.Run(audit, func(t *testing.T) {
			p := testkit.NewProject(t)
			db := p.Database("mysql")
			packet, _ := strconv.Atoi(db.Query(`SELECT @@max_allowed_packet`))
			if packet > 16<<20 {
				t.Skip("the server takes a larger statement than any change")
			}
			db.Exec(`CREATE TABLE scan (id integer PRIMARY KEY, body longblob); INSERT INTO scan VALUES (1, repeat('x', ` + strconv.Itoa(packet*4/5) + `)), (2, 'x'), (3, 'x')`)
			guardedManifest(p, `"settings": {"audit": "`+audit+`"}, "scope": {"scan": {"exempt": true}}, "fields": {`+guardedFields("scan", "id integer")+`},`, "", "scan")
			p.MustRun("migrate")
			s := p.Serve()
			if large := `{"id": 1, "confirm": true}`; audit == "strict" {
				s.Refused("delete_scan", large, "max_allowed_packet")
			} else {
				wireHas(t, s.OK("delete_scan", large).Get("note").Str(), "cannot be undone")
			}
			s.OK("delete_scan", `{"id": 2, "confirm": true}`)
			s.OK("delete_scan", `{"id": 3, "confirm": true}`)
			wireEqual(t, "rows and entries", db.Query(`SELECT concat_ws('|', coalesce((SELECT group_concat(id) FROM scan), ''), count(*)) FROM postern_changes`), want)
		})
	}
}

func TestOnlyTheRealFaultOfAnEntryIsLogged(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("mysql")
	db.Exec(tripsSchema + `; INSERT INTO note (body) VALUES ('a')`)
	tripsManifest(p)
	p.MustRun("migrate")
	db.Exec(`ALTER TABLE postern_changes ADD CONSTRAINT no_deletes CHECK (op <> 'delete')`)
	s := p.Serve(testkit.Args("--db", db.DSN+"?time_zone=UTC"))
	s.Refused("delete_note", `{"id": 1, "confirm": true}`, "could not be recorded")
	s.WaitStderr("no_deletes")
	wireLacks(t, s.Stderr(), "sent ahead")
	wireEqual(t, "rows", db.Query(`SELECT count(*) FROM note`), "1")
}
