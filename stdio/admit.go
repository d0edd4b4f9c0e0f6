package stdio

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"slices"

	"github.com/segmentio/encoding/json"
)

// readLoop admits lines until the input ends or the connection closes. It writes
// refusals itself, so a client that does not read them is not read either.
func (c *conn) readLoop(in io.Reader) {
	r := bufio.NewReaderSize(in, 64<<10)
	for {
		l, err := readLine(r)
		if (len(l.text) > 0 || l.over != "") && !c.admitLine(l) {
			return
		}
		if err != nil {
			c.mu.Lock()
			c.inputErr = err
			c.mu.Unlock()
			c.readable.Signal()
			return
		}
		if r.Buffered() == 0 {
			// The next read blocks this thread. Let the request start on it
			// first, rather than wait for another thread to wake.
			runtime.Gosched()
		}
	}
}

// admitLine reports whether the connection is still open.
func (c *conn) admitLine(l line) bool {
	m, members := decodeLine(l)
	var reply []byte
	c.mu.Lock()
	if members != nil {
		reply = c.admitBatch(members)
	} else {
		reply = c.admit(m, nil)
	}
	c.readable.Signal()
	c.mu.Unlock()
	if reply != nil && c.send(reply) != nil {
		return false
	}

	// Waiting after a line, not before it, keeps the admission of a batch atomic.
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.urgent) >= maxRunning && c.cause == nil {
		c.roomy.Wait()
	}
	c.waitWhile(func() bool { return c.queued.count >= maxQueued || c.queued.bytes >= maxQueuedBytes })
	return c.cause == nil
}

func (c *conn) waitWhile(blocked func() bool) {
	for blocked() && c.cause == nil {
		c.stalled = true
		c.readable.Signal()
		c.roomy.Wait()
	}
	c.stalled = false
}

// admitBatch returns the reply to write now, if any.
func (c *conn) admitBatch(members []json.RawMessage) []byte {
	c.waitWhile(func() bool { return c.initializing > 0 })
	if c.version != batchVersion {
		return invalid(nil, "only protocol "+batchVersion+" has batches").encodeRefusal()
	}
	b := new(batch)
	for _, text := range members {
		m := decodeMessage(bytes.Clone(text)) // or one member would keep the whole line in memory
		if reply := c.admit(m, b); reply != nil {
			b.replies = append(b.replies, reply)
		}
	}
	if b.open > 0 {
		return nil
	}
	return b.encode()
}

// admit routes a message, and returns the reply to write now, if any.
func (c *conn) admit(m incoming, b *batch) []byte {
	switch {
	case m.refusal != nil:
		return m.encodeRefusal()
	case m.response != nil:
		if c.asked[m.response.ID] {
			delete(c.asked, m.response.ID)
			c.urgent = append(c.urgent, m.response)
		}
		return nil
	case m.request == nil:
		return nil
	case m.request.Method == methodCancelled && !m.request.IsCall():
		c.cancel(m)
		return nil
	}
	k := &call{incoming: m}
	if m.request.IsCall() {
		if why := c.rejectReason(m, b); why != "" {
			return invalid(m.rawID, why).encodeRefusal()
		}
		c.calls[m.request.ID] = k
		c.countCall(k, 1)
		k.batch = b
		if b != nil {
			b.open++
		}
	}
	c.queue = append(c.queue, k)
	c.queued.add(m.size)
	return nil
}

// rejectReason returns the reason not to serve a well-formed request, or "".
func (c *conn) rejectReason(m incoming, b *batch) string {
	method := m.request.Method
	switch {
	case c.calls[m.request.ID] != nil:
		return "a request with this id is still in flight"
	case b != nil && (method == methodInitialize || method == methodListen):
		return method + " cannot be part of a batch"
	case method == methodListen && c.listens >= maxListens:
		return "64 subscriptions are open already"
	case method == methodListen && m.size > maxListenBytes:
		return "the subscription is larger than 64 KiB"
	}
	return ""
}

// countCall counts a request in or out of calls.
func (c *conn) countCall(k *call, delta int) {
	switch k.request.Method {
	case methodInitialize:
		c.initializing += delta
		c.roomy.Signal()
	case methodListen:
		c.listens += delta
	}
}

// cancel drops a request's reply and stops it; one still queued never starts.
func (c *conn) cancel(m incoming) {
	k := c.calls[cancelledID(m.request.Params)]
	if k == nil || k.dropped || k.request.Method == methodInitialize {
		return
	}
	k.dropped = true
	if k.stage != queued {
		k.cancelling = true
		c.urgent = append(c.urgent, m.request)
		return
	}
	if k.batch != nil {
		// Its batch must still see it finish, so it becomes a request that does nothing.
		k.request.Method, k.request.Params = methodBarrier, nil
		return
	}
	c.queue = slices.DeleteFunc(c.queue, func(other *call) bool { return other == k })
	c.queued.remove(k.size)
	delete(c.calls, k.request.ID)
	c.countCall(k, -1)
}
