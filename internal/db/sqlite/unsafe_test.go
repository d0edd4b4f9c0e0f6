package sqlite

import (
	"database/sql/driver"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/db"
)

func TestUnsafeWasCheckedAgainstThisDriver(t *testing.T) {
	mod, err := os.ReadFile("../../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	for _, checked := range []string{"modernc.org/sqlite v1.63.0", "modernc.org/libc v1.80.1"} {
		if !strings.Contains(string(mod), "\t"+checked+"\n") {
			t.Errorf(`go.mod no longer has %s. Before you put the new version in this test, check in its source that:
  - the connection's field "db" is still its sqlite3*, and the driver sets no busy handler of its own later;
  - the translated C code still keeps a function as the address of a Go func value;
  - xFileControl and xCheckReservedLock still have the signatures that unsafe.go gives them.`, checked)
		}
	}
}

func TestUnsafeReachesTheOpenFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.db")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	d, err := open(path)
	if err != nil {
		t.Fatal(err)
	}
	connect := func() *connection {
		conn, err := d.Connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn.(*connection)
	}
	reader, writer := connect(), connect()
	if name := libc.GoString(sqlite3.Xsqlite3_db_filename(reader.tls, reader.handle, 0)); filepath.Base(name) != "file.db" {
		t.Fatalf("the handle has %q open", name)
	}
	for _, step := range []struct {
		conn             *connection
		sql              string
		shared, reserved bool
	}{
		{reader, "CREATE TABLE t (a)", false, false},
		{reader, "BEGIN", false, false},
		{reader, "SELECT * FROM t", true, false},
		{writer, "BEGIN IMMEDIATE", true, true},
	} {
		if _, err := step.conn.Exec(t.Context(), db.NewSQL(d, step.sql)); err != nil {
			t.Fatal(err)
		}
		reader.watchdog.mu.Lock()
		shared, reserved := reader.watchdog.locks()
		reader.watchdog.mu.Unlock()
		if shared != step.shared || reserved != step.reserved {
			t.Errorf("after %s: shared %t, reserved %t", step.sql, shared, reserved)
		}
	}
	if _, err := handleOf(struct{ driver.Conn }{}); err == nil {
		t.Error("a connection with no handle was taken")
	}
}
