package remote

import (
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/postern/postern/internal/limit"
)

const (
	maxConnections, maxConnectionsEach = 4096, 1024 // in all, and from one address that is no trusted proxy
	maxStreams, maxStreamsEach         = 1024, 32   // in all, and of one user
	maxLargeBodies, maxLargeBodiesEach = 32, 8
)

// A quota counts things that are open, in all and by owner. The owner "" is bound only by the total.
type quota struct {
	inAll, each int

	mu    sync.Mutex
	total int
	held  map[string]int
}

func (q *quota) take(owner string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= q.inAll || owner != "" && q.held[owner] >= q.each {
		return false
	}
	if q.held == nil {
		q.held = map[string]int{}
	}
	q.total++
	q.held[owner]++
	return true
}

func (q *quota) release(owner string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	q.held[owner]--
	if q.held[owner] == 0 {
		delete(q.held, owner)
	}
}

func (x *exchange) refuseBusy(why string) {
	x.retryAfter(5 * time.Second)
	x.sendProblem(http.StatusTooManyRequests, "too_many_requests", why)
}

type connections struct {
	quota
	owners sync.Map // by net.Conn
}

// countConnection closes a new connection for which there is no room.
func (s *server) countConnection(conn net.Conn, state http.ConnState) {
	all := &s.connections
	if state == http.StateClosed {
		if owner, counted := all.owners.LoadAndDelete(conn); counted {
			all.release(owner.(string))
		}
	}
	if state != http.StateNew {
		return
	}
	var owner string
	if peer := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr(); !s.app.Manifest().Settings.Trusts(peer) {
		owner = limit.Address(peer.String())
	}
	if all.take(owner) {
		all.owners.Store(conn, owner)
	} else {
		conn.Close()
	}
}
