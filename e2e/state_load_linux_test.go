package e2e

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/testkit"
)

const (
	fleetReplicas, fleetUsers, fleetWorkers = 20, 10_000, 40
	fleetPhase                              = 6 * time.Second
	fleetBase                               = "https://mcp.example.com"
)

// privatePostgres starts a server that counts its statements, and has the benchmark's databases made there.
func privatePostgres(b *testing.B) {
	bin, err := exec.CommandContext(b.Context(), testkit.NeedProgram(b, "pg_config"), "--bindir").Output()
	if err != nil {
		b.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "postern-load-") //nolint:usetesting // another account must be able to enter it
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { os.RemoveAll(dir) })
	var owner *syscall.Credential
	if os.Geteuid() == 0 { // as whom PostgreSQL does not run
		owner = &syscall.Credential{Uid: 65534, Gid: 65534}
		if err := os.Chown(dir, 65534, 65534); err != nil {
			b.Fatal(err)
		}
	}
	run := func(program string, args ...string) {
		cmd := exec.Command(filepath.Join(strings.TrimSpace(string(bin)), program), append(args, "-D", "data")...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	free, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	free.Close()
	run("initdb", "-U", "root", "-A", "trust", "-E", "UTF8", "--no-sync")
	run("pg_ctl", "start", "-w", "-l", "log", "-o", fmt.Sprintf("-p %d -k %s -c listen_addresses=127.0.0.1 -c fsync=off -c max_connections=450 -c shared_preload_libraries=pg_stat_statements",
		free.Addr().(*net.TCPAddr).Port, dir))
	b.Cleanup(func() { run("pg_ctl", "stop", "-m", "immediate") })
	b.Setenv("POSTERN_TEST_POSTGRES", "postgres://root@"+free.Addr().String()+"/postgres")
}

// fleet is replicas that share a state database, and what each user holds of a grant.
type fleet struct {
	b        *testing.B
	state    *testkit.Database
	replicas []*testkit.HTTPServer
	tokens   [fleetUsers]*auth.Tokens
}

func newFleet(b *testing.B) *fleet {
	privatePostgres(b)
	p := testkit.NewProject(b)
	f, data := &fleet{b: b, state: testkit.NewProject(b).Database("postgres")}, p.Database("postgres")
	data.Exec(fmt.Sprintf(`CREATE TABLE person (id integer PRIMARY KEY, login text UNIQUE); INSERT INTO person SELECT n, 'user' || n || '@example.com' FROM generate_series(0, %d) n;
		CREATE TABLE note (id {serial}, owner integer, body text); CREATE INDEX ON note (owner)`, fleetUsers))
	provider := httptest.NewServer(http.NotFoundHandler()) // nobody signs in
	b.Cleanup(provider.Close)
	guardedManifest(p, fmt.Sprintf(`"connections": {"main": %q}, "settings": {"state": %q, "public_base_url": %q, "rate_limit_per_minute": 100000},
		"auth": {"login": {"issuer": %q, "client_id": "postern"}}, "scope": {"note": {"owner_column": "owner"}}, "fields": {%s},
		"identity": {"user": "SELECT id FROM person WHERE login = :login", "programs": "SELECT 'Data' AS program"},`,
		data.DSN, f.state.DSN, fleetBase, provider.URL, guardedFields("note", "id integer", "body text")), "", "note")
	p.MustRun("migrate")
	f.state.Exec("CREATE EXTENSION pg_stat_statements")
	f.grant(p)
	f.state.Exec("ANALYZE")
	for i := range fleetReplicas {
		f.replicas = append(f.replicas, p.ServeHTTP())
		f.call(i, fleetUsers-1, "list_note", "{}") // a process's first call checks the tables
	}
	return f
}

func (f *fleet) grant(p *testkit.Project) {
	a, err := app.Open(app.Options{Path: p.Path("mcp.config.json"), Log: slog.Default()})
	if err != nil {
		f.b.Fatal(err)
	}
	defer a.Close()
	ctx, audience := f.b.Context(), []string{fleetBase + "/mcp", fleetBase + "/mcp/v1/sse"}
	granted := f.inParallel(fleetUsers, 10*time.Minute, func(user int) {
		code, err := a.Credentials().Consent(ctx, state.Terms{
			User: fmt.Sprintf("user%d@example.com", user), UserID: auth.Person(strconv.Itoa(user)), Client: "chat", Name: "Chat", Audience: audience,
			Challenge: oauth2.S256ChallengeFromVerifier(loginVerifier), RedirectURI: loginRedirect,
		})
		if err == nil {
			f.tokens[user], err = a.Credentials().Exchange(ctx, auth.Exchange{
				Client: "chat", Code: code, Verifier: loginVerifier, Audience: audience, IsUser: func(string, string) (bool, error) { return true, nil },
			})
		}
		if err != nil {
			f.b.Error(err)
		}
	})
	if granted < fleetUsers || f.b.Failed() {
		f.b.Fatalf("%d users have a grant", granted)
	}
}

// inParallel does work for 0, 1 and so on, until most are done or the time is up, and returns how many were.
func (f *fleet) inParallel(most int, limit time.Duration, work func(i int)) int {
	var next atomic.Int64
	var workers sync.WaitGroup
	deadline := time.Now().Add(limit)
	for range fleetWorkers {
		workers.Go(func() {
			for time.Now().Before(deadline) && !f.b.Failed() {
				i := int(next.Add(1)) - 1
				if i >= most {
					return
				}
				work(i)
			}
		})
	}
	workers.Wait()
	return min(most, int(next.Load()))
}

func (f *fleet) call(turn, user int, tool, arguments string) {
	got := f.replicas[turn%fleetReplicas].Post(f.tokens[user].Access, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`)
	if got.Body.Get("result") == "" || got.Body.Get("result.isError") != "" {
		f.b.Errorf("%s: %d %s", tool, got.Status, got.Body)
	}
}

func (f *fleet) connections() int {
	n, _ := strconv.Atoi(f.state.Query(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' AND query NOT LIKE '%pg\_stat%'`))
	return n
}

// measure prints what the state database ran during work, for each of the things that work says it did.
func (f *fleet) measure(what string, work func() int) int {
	f.state.Query("SELECT pg_stat_statements_reset()")
	n := work()
	const ran = ` FROM pg_stat_statements WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND query NOT LIKE '%%pg\_stat%%'`
	fmt.Printf("\n%s: %d, with %d connections open at the end\nstatements each|blocks a statement|WAL bytes each|text\n%s\n", what, n, f.connections(), f.state.Query(fmt.Sprintf(
		`SELECT round(calls / %d.0, 3), (shared_blks_hit + shared_blks_read) / calls, round(wal_bytes / %[1]d), left(regexp_replace(query, '\s+', ' ', 'g'), 70)`+ran+` ORDER BY calls DESC`, n)))
	return n
}

// BenchmarkStateDatabase counts what twenty replicas and 10,000 users ask of the state database, for docs/deploy.md.
func BenchmarkStateDatabase(b *testing.B) {
	f := newFleet(b)
	active := f.measure("first calls of a minute", func() int {
		return f.inParallel(fleetUsers-1, fleetPhase, func(i int) { f.call(i, i, "list_note", "{}") })
	})
	f.measure("further reads", func() int {
		return f.inParallel(fleetUsers, fleetPhase, func(i int) { f.call(i+1, i%active, "list_note", "{}") })
	})
	f.measure("further writes", func() int {
		return f.inParallel(fleetUsers, fleetPhase, func(i int) { f.call(i+2, i%active, "create_note", `{"body":"new"}`) })
	})
	f.measure("refreshes", func() int {
		return f.inParallel(fleetUsers, fleetPhase, func(i int) {
			form := url.Values{"grant_type": {"refresh_token"}, "client_id": {"chat"}, "refresh_token": {f.tokens[i].Refresh}}
			if got := f.replicas[i%fleetReplicas].Do(http.MethodPost, "/oauth/token", "", form.Encode(), "Content-Type: application/x-www-form-urlencoded"); got.Status != http.StatusOK {
				b.Errorf("a refresh: %d %s", got.Status, got.Body)
			}
		})
	})
	for i := range fleetWorkers {
		f.replicas[i%fleetReplicas].ConnectSSE(f.tokens[i].Access)
	}
	f.measure("seconds of an idle stream", func() int {
		time.Sleep(fleetPhase)
		return fleetWorkers * int(fleetPhase.Seconds())
	})
	fmt.Printf("\ntable|rows|size with indexes|scans of the whole\n%s\n",
		f.state.Query(`SELECT relname, n_live_tup, pg_size_pretty(pg_total_relation_size(relid)), seq_scan FROM pg_stat_user_tables WHERE n_live_tup > 1 ORDER BY 1`))
	b.ReportMetric(0, "ns/op") // it counts, and times nothing
}
