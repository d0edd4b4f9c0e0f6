package identity

import (
	"errors"
	"maps"
	"sync"

	"github.com/postern/postern/internal/db"
)

// Most queries take the id that the first gives, so each would cost a round trip. Instead, where statements can be
// pipelined, all are sent at once as they were for the login's last lookup. An answer counts only if it is asked for
// with the same arguments again.

// maxRemembered bounds the logins whose queries are known. Past it, all are forgotten.
const maxRemembered = 20_000

// lastAsked holds, by login, the queries of its last lookup with their arguments.
type lastAsked struct {
	mu      sync.Mutex
	byLogin map[string]map[*query]arguments
}

func (l *lastAsked) get(login string) map[*query]arguments {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byLogin[login]
}

func (l *lastAsked) set(login string, asked map[*query]arguments) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byLogin == nil || len(l.byLogin) >= maxRemembered {
		l.byLogin = map[string]map[*query]arguments{}
	}
	l.byLogin[login] = asked
}

func (l *lastAsked) forget(login string) { l.set(login, nil) }

// noting remembers what is asked of some answers for a login.
func (d *Directory) noting(from answers, login string) answers {
	asked := map[*query]arguments{}
	return func(q *query, args arguments) (*db.Outcome, error) {
		out, err := from(q, args)
		if err != nil || q == &d.user && len(out.Rows) == 0 { // so that made-up logins take no room
			return out, err
		}
		asked[q] = args
		d.asked.set(login, maps.Clone(asked))
		return out, nil
	}
}

var errNotAsked = errors.New("it was not sent ahead with these arguments")

// askAhead queues a login's last queries, and returns what answers them once the snapshot has ended. That is nil if they
// must be asked one by one.
func (d *Directory) askAhead(c *db.Conn, login string) (_ answers, err error) {
	asked, outcomes := d.asked.get(login), map[*query]*db.Outcome{}
	if asked == nil || !c.Pipelines() {
		return nil, nil
	}
	for _, q := range d.queries() {
		if args, ok := asked[q]; ok {
			outcomes[q], err = c.QueueAuthored(q.statement, args, q.bounds())
			if err != nil {
				return nil, err
			}
		}
	}
	return func(q *query, args arguments) (*db.Outcome, error) {
		if outcomes[q] == nil || !maps.Equal(args, asked[q]) {
			return nil, errNotAsked
		}
		return outcomes[q], nil
	}, nil
}
