package remote

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/postern/postern/internal/value"
)

const methodCancelled = "notifications/cancelled"

// digest stands for a bearer token or a request's id, either of which may be long.
type digest = [sha256.Size]byte

func digestOfID(id json.RawMessage) digest {
	if id[0] == '"' {
		return sha256.Sum256([]byte(`"` + value.Literal(id)))
	}
	return sha256.Sum256(id)
}

// inFlight lets a cancellation, which comes in a POST of its own, find the call that it names. Streamable HTTP
// has no sessions here, so an id is known by the bearer token that it came with.
type inFlight struct {
	mu       sync.Mutex
	requests map[digest][]*pendingRequest // by bearer
}

// A pendingRequest is one HTTP request, from before its token is checked: a cancellation may overtake that check,
// or name a later member of a batch.
type pendingRequest struct {
	cancelled []digest // the newest ids that were cancelled since it arrived
	running   digest
	stop      context.CancelFunc // nil unless a call runs
}

// add returns a new flight, and the function that ends it.
func (all *inFlight) add(bearer digest) (f *pendingRequest, remove func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.requests == nil {
		all.requests = map[digest][]*pendingRequest{}
	}
	f = &pendingRequest{}
	all.requests[bearer] = append(all.requests[bearer], f)
	return f, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.requests[bearer] = slices.DeleteFunc(all.requests[bearer], func(other *pendingRequest) bool { return other == f })
		if len(all.requests[bearer]) == 0 {
			delete(all.requests, bearer)
		}
	}
}

// start returns the caller of one call, who is present until that is cancelled. done must follow.
func (all *inFlight) start(c *caller, id json.RawMessage) (_ *caller, done context.CancelFunc) {
	one, running := *c, digestOfID(id)
	one.present, done = context.WithCancel(c.present)
	all.mu.Lock()
	defer all.mu.Unlock()
	c.pendingRequest.running, c.pendingRequest.stop = running, done
	if slices.Contains(c.pendingRequest.cancelled, running) {
		done()
	}
	return &one, done
}

// cancel obeys a notifications/cancelled. One that names no call of the caller's token is ignored.
func (all *inFlight) cancel(c *caller, params json.RawMessage) {
	var named struct {
		ID json.RawMessage `json:"requestId"`
	}
	if !parse(params, &named) || len(named.ID) == 0 {
		return
	}
	id := digestOfID(named.ID)
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, f := range all.requests[c.bearer] {
		if f.stop != nil && f.running == id {
			f.stop()
		}
		f.cancelled = append(f.cancelled[max(0, len(f.cancelled)+1-maxBatch):], id)
	}
}
