package stamps_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/db/mysql"
	"github.com/postern/postern/internal/db/postgres"
	"github.com/postern/postern/internal/db/sqlite"
	"github.com/postern/postern/internal/db/stamps"
)

func TestMarkStamps(t *testing.T) {
	engines := map[string]db.Engine{"sqlite": sqlite.Engine(), "postgres": postgres.Engine(), "mysql": mysql.Engine()}
	const after = "CREATE TRIGGER g AFTER UPDATE ON t "
	for _, c := range []struct{ engine, source, want string }{
		{"postgres", "BEGIN NEW.a = now(); RETURN NEW; END", "a"},
		{"postgres", "\nBEGIN -- stamp\n new.n := old.n + 1; NEW.\"a\" := timezone('utc'::text, now());\n NEW.b = (now() AT TIME ZONE 'UTC'); RETURN NEW; END;", "a b"},
		{"postgres", "BEGIN IF NEW.n > 1 THEN NEW.n = 1; NEW.a = now(); END IF; RETURN NEW; END", ""},
		{"postgres", "BEGIN NEW.a = coalesce(NEW.a, now()); NEW.b = now() + NEW.n; RETURN NEW; END", ""},
		{"postgres", "BEGIN NEW.a = now(); IF NEW.n = 1 THEN NEW.a = given; END IF; RETURN NEW; END", ""},
		{"postgres", "BEGIN /* NEW.a = now(); */ NEW.n = ' ; NEW.b = now() ; '; RETURN NEW; END", ""},
		{"mysql", "SET NEW.n = greatest(1, 2), NEW.`a` = NOW(6)", "a"},
		{"mysql", "BEGIN SET NEW.a = CURRENT_TIMESTAMP; SET b = NOW(); END", "a"},
		{"mysql", "IF NEW.n THEN SET NEW.n = 1; SET NEW.a = NOW(); END IF", ""},
		{"mysql", "SET NEW.a = IF(NEW.n, NOW(), OLD.b)", ""},
		{"sqlite", after + "BEGIN UPDATE t SET a = CURRENT_TIMESTAMP, n = n + 1 WHERE id = NEW.id; END", "a"},
		{"sqlite", after + "FOR EACH ROW BEGIN UPDATE [t] SET b = strftime('%Y-%m-%d %H:%M:%f', 'now') WHERE rowid = old.rowid; END", "b"},
		{"sqlite", after + "BEGIN UPDATE t SET a = datetime('now', '+30 days') WHERE id = NEW.id; END", ""},
		{"sqlite", after + "BEGIN UPDATE t SET a = datetime('now') WHERE id = NEW.id AND n = 1; END", ""},
		{"sqlite", after + "BEGIN UPDATE t SET a = datetime('now') WHERE id = NEW.n; END", ""},
		{"sqlite", after + "BEGIN UPDATE other SET a = datetime('now') WHERE id = NEW.id; END", ""},
		{"sqlite", after + "WHEN NEW.n = 1 BEGIN UPDATE t SET a = datetime('now') WHERE id = NEW.id; END", ""},
		{"sqlite", "CREATE TRIGGER g AFTER UPDATE OF n ON t BEGIN UPDATE t SET a = datetime('now') WHERE id = NEW.id; END", ""},
		{"sqlite", "CREATE TRIGGER g AFTER INSERT ON t BEGIN UPDATE t SET a = datetime('now') WHERE id = NEW.id; END", ""},
	} {
		table := &catalog.Table{Name: "t", Columns: []*catalog.Column{{Name: "id"}, {Name: "n"}, {Name: "a"}, {Name: "b"}}}
		table.Key = table.Columns[:1]
		stamps.Mark(table, engines[c.engine], c.source)
		var marked []string
		for _, column := range table.Columns {
			if column.Maintained {
				marked = append(marked, column.Name)
			}
		}
		if got := strings.Join(marked, " "); got != c.want {
			t.Errorf("%s: %s\nmarks %q, want %q", c.engine, c.source, got, c.want)
		}
	}
}
