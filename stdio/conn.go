package stdio

import (
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	methodInitialize   = "initialize"
	methodListen       = "subscriptions/listen"
	methodCancelled    = "notifications/cancelled"
	methodAcknowledged = "notifications/subscriptions/acknowledged"

	batchVersion = "2025-03-26"
)

// The SDK queues notifications without limit and never reports one as handled.
// But it handles them in order, so its refusal of a barrier, a request of ours
// for a method that does not exist, shows that those before it are done. The id
// is not UTF-8, so no client can use it.
const methodBarrier = "$/barrier"

var barrierID, _ = jsonrpc.MakeID("\xff")

// A conn stands between three parties: pump, which admits the client's lines;
// the SDK, which calls Read and Write; and drain, which writes to the client.
type conn struct {
	closed chan struct{}
	out    chan outgoing

	mu       sync.Mutex
	readable sync.Cond // Read may have something to return
	roomy    sync.Cond // pump may be able to go on
	cause    error     // why the connection closed
	inputErr error     // why the input ended
	stalled  bool      // pump is waiting, and so reads no response

	urgent  []jsonrpc.Message // goes before the queue, and needs no slot
	queue   []*call
	calls   map[jsonrpc.ID]*call // admitted and not yet answered
	asked   map[jsonrpc.ID]bool  // requests to the client that await its response
	queued  load
	running load // holders of slots: from Read until the reply is written
	notes   load // notifications since the last barrier
	parked  int  // holders of slots that only wait for the rest of their batch
	listens int
	barrier bool // one is on its way

	initializing int // initialize requests among calls
	version      string
}

// A call is a request or notification from the client.
type call struct {
	incoming
	batch      *batch
	stage      stage
	dropped    bool // the client cancelled it, so it gets no reply
	cancelling bool // the SDK has been told to stop it
}

type stage int

const (
	queued    stage = iota
	running         // holds a slot
	listening       // an acknowledged subscription, which holds none
)

// A batch collects the replies to its members.
type batch struct {
	replies [][]byte
	open    int  // members yet to finish
	held    load // slots of those that have
}

type load struct{ count, bytes int }

func (l *load) add(size int)    { l.count++; l.bytes += size }
func (l *load) remove(size int) { l.count--; l.bytes -= size }

func newConn() *conn {
	c := &conn{
		closed: make(chan struct{}),
		out:    make(chan outgoing),
		calls:  map[jsonrpc.ID]*call{},
		asked:  map[jsonrpc.ID]bool{},
	}
	c.readable.L, c.roomy.L = &c.mu, &c.mu
	return c
}

func (c *conn) SessionID() string { return "" }

func (c *conn) Close() error {
	c.end(io.EOF)
	return nil
}

// end makes every Read and Write, present and future, return the first cause given.
func (c *conn) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == nil {
		c.cause = cause
		close(c.closed)
		c.readable.Broadcast()
		c.roomy.Broadcast()
	}
}

// Read returns the next message that may start. It reports the end of input
// only when no reply is owed, because the SDK writes none after that.
func (c *conn) Read(ctx context.Context) (jsonrpc.Message, error) {
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.cause == nil {
		if msg := c.next(); msg != nil {
			return msg, nil
		}
		if msg := c.unblock(); msg != nil {
			return msg, nil
		}
		if c.inputErr != nil && len(c.queue)+len(c.calls)+c.running.count == 0 && !c.barrier {
			return nil, c.inputErr
		}
		c.readable.Wait()
	}
	return nil, c.cause
}

// next takes the first message that the limits let through, if any.
func (c *conn) next() jsonrpc.Message {
	if len(c.urgent) > 0 {
		c.roomy.Signal()
		return popFront(&c.urgent)
	}
	if len(c.queue) == 0 {
		return nil
	}
	head := c.queue[0]
	switch {
	case head.request.IsCall():
		if c.running.count >= maxRunning || c.running.bytes+head.size > maxRunningBytes {
			return nil
		}
		c.running.add(head.size)
		head.stage = running
	case c.barrier:
		return nil
	case c.notes.count >= maxNotes || c.notes.bytes >= maxLine:
		c.barrier = true
		return &jsonrpc.Request{ID: barrierID, Method: methodBarrier}
	default:
		c.notes.add(head.size)
	}
	c.queued.remove(head.size)
	c.roomy.Signal()
	return popFront(&c.queue).request
}

// unblock returns a message that ends a wait which would otherwise last for ever, if there is one.
func (c *conn) unblock() jsonrpc.Message {
	ended := c.inputErr != nil
	// With the queue full and every running request waiting for the client,
	// no response can be reached.
	if ended || (c.stalled && !c.barrier && len(c.asked) >= c.running.count-c.parked) {
		for id := range c.asked {
			delete(c.asked, id)
			if ended {
				return failure(id, "the client closed its input without answering")
			}
			return failure(id, "the client sent too many requests without answering")
		}
	}
	// Subscriptions go last, to carry the notifications that other requests cause.
	if ended && len(c.queue)+c.running.count == 0 {
		for _, listen := range c.calls {
			if !listen.cancelling {
				listen.cancelling = true
				params := `{"requestId":` + string(listen.rawID) + `}`
				return &jsonrpc.Request{Method: methodCancelled, Params: []byte(params)}
			}
		}
	}
	return nil
}

// wake tells Read that a slot is free or a debt settled, if it can care.
func (c *conn) wake() {
	if len(c.queue) > 0 || c.inputErr != nil {
		c.readable.Signal()
	}
}

// popFront removes the first element, and keeps the array when that empties it.
func popFront[T any](s *[]T) T {
	first := (*s)[0]
	clear((*s)[:1])
	if len(*s) == 1 {
		*s = (*s)[:0]
	} else {
		*s = (*s)[1:]
	}
	return first
}
