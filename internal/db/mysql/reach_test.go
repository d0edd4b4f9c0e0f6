package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/testkit"
)

// readWithin returns how to read a database's catalog as if it had just changed.
func readWithin(t testing.TB, address string) func(db.Reach) *catalog.Catalog {
	db.Register(Engine())
	pool, err := db.Open(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return func(reach db.Reach) (live *catalog.Catalog) {
		pool.Dialect.(*dialect).ExpireSchema()
		err := pool.Within(reach).With(t.Context(), func(c *db.Conn) (err error) {
			live, err = c.Catalog(t.Context(), 0)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return live
	}
}

func TestOnlyWhatIsInReachIsRead(t *testing.T) {
	database := testkit.NewProject(t).Database("mysql")
	database.Exec(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE unrelated (id int PRIMARY KEY);
		CREATE TABLE "Wanted" (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id));
		CREATE TABLE child (w int, FOREIGN KEY (w) REFERENCES "Wanted" (id) ON DELETE CASCADE);
		CREATE TABLE "odd-é" (w int, FOREIGN KEY (w) REFERENCES "Wanted" (id));
		CREATE TABLE postern_changes (id int); CREATE VIEW low AS SELECT id FROM postern_changes;
		CREATE VIEW middle AS SELECT id FROM low; CREATE VIEW top AS SELECT id FROM middle`)
	_, withoutProcess := database.MySQLAccount("ALL")
	for _, address := range []string{database.DSN, withoutProcess} {
		read, reach := readWithin(t, address), db.Reach{Tables: []string{"top", "wanted"}}
		live := read(reach)
		var tables, referrers []string
		for _, table := range live.Tables {
			tables = append(tables, table.Name)
		}
		if got := strings.Join(tables, " "); got != "Wanted low middle parent postern_changes top" {
			t.Fatalf("read %s", got)
		}
		if wanted := live.Table("wanted"); !live.Table("top").Own || len(wanted.ForeignKeys) != 1 || wanted.HiddenReferrers == "" {
			t.Errorf("for a read: got %+v and %+v", wanted, live.Table("top"))
		}
		reach.Referrers = true
		live = read(reach)
		for _, fk := range live.Table("wanted").Referrers {
			referrers = append(referrers, fmt.Sprint(fk.Child.Name, ".", fk.Columns[0].Name, " ", fk.OnDelete))
		}
		slices.Sort(referrers)
		if got := strings.Join(referrers, ", "); got != "child.w CASCADE, odd-é.w RESTRICT" || live.Table("wanted").HiddenReferrers != "" {
			t.Errorf("for a write: got %s in %+v", got, live.Table("wanted"))
		}
		if read(db.Reach{All: true}).Table("unrelated") == nil {
			t.Error("the whole catalog lacks a table")
		}
	}
}

// BenchmarkCatalog reads 5 of 1,000 tables, and all. Give it a server of its own.
func BenchmarkCatalog(b *testing.B) {
	database := testkit.NewProject(b).Database("mysql")
	for i := range 1000 {
		database.Exec(fmt.Sprintf(`CREATE TABLE t%d (id int PRIMARY KEY, p int, name varchar(50) UNIQUE, note text, price decimal(9,2),
			at datetime, n int, flag boolean, FOREIGN KEY (p) REFERENCES t%d (id))`, i, i/2))
	}
	five := []string{"t100", "t101", "t102", "t103", "t104"}
	_, withoutProcess := database.MySQLAccount("ALL")
	for _, account := range [][2]string{{"admin", database.DSN}, {"owner", withoutProcess}} {
		for name, reach := range map[string]db.Reach{"all": {All: true}, "read": {Tables: five}, "write": {Tables: five, Referrers: true}} {
			b.Run(account[0]+"/"+name, func(b *testing.B) {
				read := readWithin(b, account[1])
				for b.Loop() {
					read(reach)
				}
			})
		}
	}
}
