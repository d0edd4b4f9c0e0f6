package e2e

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// relay is a loopback port in front of a database server, which a test can take away.
type relay struct {
	t            *testing.T
	addr, server string
	accepted     atomic.Int64
	carried      atomic.Int64  // bytes, in both directions
	arrived      chan struct{} // has a value after a connection comes in
	// fuse, while positive, counts down the packets in both directions. The last is lost, and the relay closes.
	fuse atomic.Int64
	// trips counts the times that a server has answered what was sent since its last answer.
	trips atomic.Int64

	mu   sync.Mutex
	open []io.Closer
}

// newRelay starts silent.
func newRelay(t *testing.T, server string) *relay {
	r := &relay{t: t, addr: "127.0.0.1:0", server: server, arrived: make(chan struct{}, 1)}
	r.listen(false)
	t.Cleanup(r.close)
	return r
}

// close closes the port, and every connection through it.
func (r *relay) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.open {
		_ = c.Close()
	}
	r.open = nil
}

func (r *relay) keep(c io.Closer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = append(r.open, c)
}

// listen opens the port afresh. Unless it forwards, it takes connections and never answers.
func (r *relay) listen(forward bool) {
	r.t.Helper()
	r.close()
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", r.addr)
	if err != nil {
		r.t.Fatal(err)
	}
	r.addr = listener.Addr().String()
	r.keep(listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.keep(client)
			r.accepted.Add(1)
			select {
			case r.arrived <- struct{}{}:
			default:
			}
			if forward {
				go r.forward(client)
			}
		}
	}()
}

func (r *relay) forward(client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.server)
	if err != nil {
		return
	}
	var asked atomic.Bool
	go func() {
		_, _ = io.Copy(fused{r, server, func() { asked.Store(true) }}, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(fused{r, client, func() {
		if asked.Swap(false) {
			r.trips.Add(1)
		}
	}}, server)
}

type fused struct {
	*relay
	to   net.Conn
	note func() // called for each packet
}

func (f fused) Write(packet []byte) (int, error) {
	f.note()
	f.carried.Add(int64(len(packet)))
	if f.fuse.Add(-1) == 0 {
		f.close()
		return 0, net.ErrClosed
	}
	return f.to.Write(packet)
}

// connectionsManifest has one table on each connection, named after it.
func connectionsManifest(dsns map[string]string) string {
	var connections, fields, tools []string
	for name, dsn := range dsns {
		connections = append(connections, fmt.Sprintf("%q: %q", name, dsn))
		fields = append(fields, fmt.Sprintf(`%q: [{ "name": "id", "type": "integer", "pk": true, "expose": true }]`, name))
		for _, verb := range []string{"list", "create"} {
			tools = append(tools, fmt.Sprintf(`{ "id": "%s_%s", "verb": %[1]q, "entity": %[2]q, "database": %[2]q, "program": "p" }`, verb, name))
		}
	}
	return fmt.Sprintf(`{ "database": "away", "connections": {%s}, "fields": {%s}, "namespaces": [{ "ns": "all", "tools": [%s] }] }`,
		strings.Join(connections, ", "), strings.Join(fields, ", "), strings.Join(tools, ", "))
}

func TestConnectionThatIsDownFailsAlone(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, away *testkit.Database) {
		other := testkit.NewProject(t).Database(map[string]string{"postgres": "mysql", "mysql": "postgres"}[away.Engine])
		away.Exec("CREATE TABLE away (id INTEGER PRIMARY KEY)")
		other.Exec("CREATE TABLE other (id INTEGER PRIMARY KEY)")
		p.SQL("near.db", "CREATE TABLE near (id INTEGER PRIMARY KEY)")
		u, err := url.Parse(away.DSN)
		if err != nil {
			t.Fatal(err)
		}
		relay := newRelay(t, u.Host)
		u.Host = relay.addr
		p.Write("mcp.config.json", connectionsManifest(map[string]string{"away": u.String(), "other": other.DSN, "near": "near.db"}))

		s := p.Serve()
		initMentions(t, generateTools(s), "list_away", "list_other", "list_near")
		if n := relay.accepted.Load(); n != 0 {
			t.Errorf("starting and listing made %d connections", n)
		}
		stuck := s.Start("tools/call", `{"name": "list_away"}`)
		<-relay.arrived
		s.OK("create_near", `{"id": 1}`)
		s.OK("create_other", `{"id": 2}`)
		initMentions(t, generateTools(s), "list_away")
		relay.close()
		initMentions(t, string(stuck.Wait().Raw), "cannot be reached")

		p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=3")
		s = p.Serve()
		for id, down := range []func(){relay.close, func() { relay.listen(false) }} {
			down()
			said := s.Refused("create_away", `{"id": 9}`, `The database "away" cannot be reached`, "Nothing was written")
			generateHas(t, said, false, "127.0.0.1", "Narrow")
			out := p.Run("audit", "--json")
			if tables := fmt.Sprint(testkit.JSON(out.Stdout).Pluck("table")); out.Code != 1 || tables != `["near" "other"]` ||
				!strings.Contains(out.Stderr, `the changes on the connection "away" are not shown`) {
				t.Errorf("audit: %+v", out)
			}
			relay.listen(true)
			s.OK("create_away", fmt.Sprintf(`{"id": %d}`, id))
		}
		if rows := away.Query("SELECT id FROM away ORDER BY id"); rows != "0\n1" {
			t.Errorf("the table holds %q", rows)
		}
		relay.listen(true) // a restart that no call saw leaves dead connections in the pool
		s.OK("list_away", `{}`)
		p.MustRun("lint", "--strict")

		relay.close()
		other.Exec("DROP TABLE other")
		out := p.Run("lint")
		initMentions(t, out.Stdout, `The connection "away" failed`, `no table "other"`, "Errors: 2.")
	})
}
