package e2e

import (
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestAccountKeepsItsShorterStatementLimit(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(customSchema)
		var name, dsn, query, want string
		if db.Engine == "postgres" {
			name, dsn = db.PostgresRole()
			db.Exec(`GRANT SELECT ON acct TO ` + name + `; ALTER ROLE ` + name + ` SET statement_timeout = '7500ms'`)
			query, want = `SELECT current_setting('statement_timeout') AS most`, `"7500ms"`
		} else {
			if db.Product() != "mariadb" {
				t.Skip("an account of MySQL has no statement limit of its own")
			}
			name, dsn = db.MySQLAccount("SELECT")
			db.Exec(`ALTER USER ` + name + ` WITH MAX_STATEMENT_TIME 7.5`)
			query, want = `SELECT @@max_statement_time AS most`, `7.5`
		}
		p.Write("mcp.config.json", customManifest([3]string{"limit", `{"sql": ["` + query + `"]}`, customReads}))
		initMentions(t, string(p.Serve(testkit.Args("--db", dsn)).OK("limit", "")), `"most":`+want)
	})
}
