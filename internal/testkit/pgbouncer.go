package testkit

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// PgBouncer starts a pooler in transaction mode, whose clients share that many sessions of db, and returns
// the way to db through it. It ends with the test.
func (db *Database) PgBouncer(sessions int) *Database {
	t := db.t
	t.Helper()
	program := NeedProgram(t, "pgbouncer")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
	front := listener.Addr().(*net.TCPAddr)
	server, _ := url.Parse(db.DSN)
	target := fmt.Sprintf("host=%s user=%s", server.Hostname(), server.User.Username())
	if server.Port() != "" {
		target += " port=" + server.Port()
	}
	if password, ok := server.User.Password(); ok {
		target += " password='" + strings.ReplaceAll(password, "'", "''") + "'"
	}
	config := fmt.Sprintf("[databases]\n* = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"+
		"auth_type = any\npool_mode = transaction\ndefault_pool_size = %d\nlog_connections = 0\nlog_disconnections = 0\n",
		target, front.Port, sessions)
	if os.Geteuid() == 0 {
		config += "user = nobody\n"
	}
	path := filepath.Join(t.TempDir(), "pgbouncer.ini")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, path)
	cmd.Stderr = &log
	t.Cleanup(func() {
		stop()
		_ = cmd.Wait() // it was killed
		if t.Failed() {
			t.Logf("PgBouncer's log:\n%s", &log)
		}
	})
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	address := url.URL{Scheme: server.Scheme, User: url.User(server.User.Username()), Host: front.String(), Path: server.Path}
	pooled := &Database{Engine: db.Engine, DSN: address.String(), t: t}
	pooled.open("postern-test-postgres", pooled.DSN)
	for deadline := time.Now().Add(patience); pooled.pool.PingContext(ctx) != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("PgBouncer does not answer")
		}
	}
	return pooled
}
