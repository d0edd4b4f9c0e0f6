package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/testkit"
)

func TestAQueryIsOneEventHoweverManyRowsItTakes(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, _ *testkit.Project, database *testkit.Database) {
		pools := new(db.Pools)
		defer pools.CloseExcept()
		store, ctx := New(&manifest.Manifest{Settings: manifest.Settings{State: database.DSN}}, pools), t.Context()
		long := Event{Kind: SQLQuery, User: "ana", Tables: []string{"a", "b"}, Detail: strings.Repeat("名前   é", 3000)}
		wide := Event{Kind: SQLQuery, User: "bob", Tables: []string{"c", "b", "d"}, Detail: "SELECT"}
		bare := Event{Kind: SQLQuery, User: "bob", Detail: "SELECT ?"}
		other := Event{Kind: ClearRead, User: "ana", Table: "b"}
		for _, e := range []Event{long, wide, bare, other} {
			if err := store.Record(ctx, e); err != nil {
				t.Fatal(err)
			}
		}
		check := func(f Filter, kind EventKind, want ...Event) []Event {
			t.Helper()
			got, err := store.Events(ctx, f, kind, 4)
			n, errCount := store.CountEvents(ctx, f, kind)
			same := slices.EqualFunc(got, want, func(g, w Event) bool {
				w.ID, w.At = g.ID, g.At
				return len(g.ID) == len(serial.New()) && fmt.Sprint(g) == fmt.Sprint(w)
			})
			if err != nil || errCount != nil || !same || n != len(want) {
				t.Fatalf("%+v of kind %q: counted %d and got %.60v, %v, %v", f, kind, n, got, err, errCount)
			}
			return got
		}
		all := check(Filter{}, "", other, bare, wide, long)
		check(Filter{}, SQLQuery, bare, wide, long)
		check(Filter{Table: "b"}, "", other, wide, long)
		check(Filter{Table: "b"}, SQLQuery, wide, long)
		check(Filter{Table: "b"}, ClearRead, other)
		check(Filter{Table: "d", User: "bob"}, "", wide)
		check(Filter{Table: "d", User: "ana"}, "")
		check(Filter{Table: "b", Before: all[2].ID}, "", long)
		check(Filter{}, sqlPart)

		if n, err := store.PruneEvents(ctx, serial.Floor(time.Now().Add(time.Hour)), 2); n != 2 || err != nil {
			t.Errorf("pruned %d, %v", n, err)
		}
		if rows := database.Query("SELECT count(*) FROM postern_events"); rows != "2" {
			t.Errorf("%s rows are left, want those of the last two events", rows)
		}
	})
}
