package stdio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/segmentio/encoding/json"
)

// An outgoing line waits for drain, which closes written.
type outgoing struct {
	parts   [][]byte
	written chan struct{}
}

const (
	fullWrite     = 64 << 10 // a write takes no further line past this size
	maxIdleBuffer = 1 << 20
)

// drain writes whole lines, and those that are ready together in one call. Writing
// from a goroutine of its own is what lets a session end while the client is not reading.
func (c *conn) drain(out io.Writer) {
	var text []byte
	var lines []outgoing
	take := func(line outgoing) {
		for _, part := range line.parts {
			text = append(text, part...)
		}
		text, lines = append(text, '\n'), append(lines, line)
	}
	for {
		select {
		case <-c.closed:
			return
		case line := <-c.out:
			take(line)
		}
		if c.busy() {
			runtime.Gosched() // lets the calls that can finish now share the write
		}
		for more := true; more && len(text) < fullWrite; {
			select {
			case line := <-c.out:
				take(line)
			default:
				more = false
			}
		}
		if _, err := out.Write(text); err != nil {
			c.end(fmt.Errorf("writing to the client: %w", err))
			return
		}
		for _, line := range lines {
			close(line.written)
		}
		clear(lines)
		text, lines = text[:0], lines[:0]
		if cap(text) > maxIdleBuffer {
			text = nil
		}
	}
}

// busy reports whether several requests are under way.
func (c *conn) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running.count > 1
}

// send writes the parts and a newline, and waits for it. The parts must not change afterwards.
func (c *conn) send(parts ...[]byte) error {
	select {
	case <-c.closed:
		return c.cause // even if drain has yet to notice
	default:
	}
	line := outgoing{parts, make(chan struct{})}
	select {
	case <-c.closed:
		return c.cause
	case c.out <- line:
	}
	select {
	case <-c.closed:
		return c.cause
	case <-line.written:
		return nil
	}
}

// Write returns once the message is written, dropped, or kept for its batch.
func (c *conn) Write(ctx context.Context, msg jsonrpc.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if response, ok := msg.(*jsonrpc.Response); ok {
		return c.respond(response)
	}
	text, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	if request, ok := msg.(*jsonrpc.Request); ok {
		c.observe(request)
	}
	return c.send(text)
}

// observe notes what a message to the client means for the waits in progress.
func (c *conn) observe(request *jsonrpc.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case request.IsCall():
		c.asked[request.ID] = true
	case request.Method == methodCancelled:
		delete(c.asked, cancelledID(request.Params))
	case request.Method == methodAcknowledged:
		if k := c.calls[subscriptionID(request.Params)]; k != nil && k.stage == running {
			k.stage = listening
			c.running.remove(k.size)
		}
	}
	c.wake()
}

func (c *conn) respond(r *jsonrpc.Response) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.wake()
	if r.ID == barrierID {
		c.barrier, c.notes = false, load{}
		return nil
	}
	k := c.calls[r.ID]
	if k == nil {
		return nil
	}
	// The client may reuse the id as soon as it has the reply, but the slot is
	// kept until that is written: a client that stops reading gets no more work done.
	delete(c.calls, r.ID)
	c.countCall(k, -1)
	if k.stage == listening {
		c.running.add(k.size)
	}
	if k.request.Method == methodInitialize && r.Error == nil {
		c.version = negotiated(r.Result)
	}

	parts := replyParts(k.rawID, r.Result, wireError(r.Error, k.request.Method))
	reply, slots := parts[:], load{1, k.size}
	if k.dropped {
		reply = nil
	}
	if b := k.batch; b != nil {
		if reply != nil {
			b.replies = append(b.replies, bytes.Join(reply, nil))
		}
		b.held.add(k.size)
		b.open--
		if b.open > 0 {
			c.parked++
			return nil
		}
		c.parked -= b.held.count - 1
		reply, slots = nil, b.held
		if text := b.encode(); text != nil {
			reply = [][]byte{text}
		}
	}

	var err error
	if reply != nil {
		c.mu.Unlock()
		err = c.send(reply...)
		c.mu.Lock()
	}
	c.running.count -= slots.count
	c.running.bytes -= slots.bytes
	return err
}

func negotiated(result []byte) string {
	var r struct {
		Version string `json:"protocolVersion"`
	}
	if !parse(result, &r) {
		return ""
	}
	return r.Version
}

// wireError gives err the code that it lacks, if it is not nil.
func wireError(err error, method string) *jsonrpc.Error {
	if err == nil {
		return nil
	}
	wire := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
	if coded, ok := errors.AsType[*jsonrpc.Error](err); ok && coded.Code != 0 {
		wire.Code, wire.Data = coded.Code, coded.Data
	}
	if method == methodInitialize && wire.Message == `duplicate "initialize" received` {
		wire.Code = jsonrpc.CodeInvalidRequest
	}
	return wire
}

var (
	replyStart   = []byte(`{"jsonrpc":"2.0","id":`)
	resultMember = []byte(`,"result":`)
	errorMember  = []byte(`,"error":`)
	replyEnd     = []byte(`}`)
	null         = []byte(`null`)
)

// replyParts lays out a reply. The result is taken as it is: the SDK has compacted it.
func replyParts(rawID, result []byte, failed *jsonrpc.Error) [5][]byte {
	if rawID == nil {
		rawID = null
	}
	if failed == nil {
		return [5][]byte{replyStart, rawID, resultMember, result, replyEnd}
	}
	text, err := json.Marshal(failed)
	if err != nil { // only its data can be at fault
		text, _ = json.Marshal(&jsonrpc.Error{Code: failed.Code, Message: failed.Message})
	}
	return [5][]byte{replyStart, rawID, errorMember, text, replyEnd}
}

func (m incoming) encodeRefusal() []byte {
	parts := replyParts(m.rawID, nil, m.refusal)
	return bytes.Join(parts[:], nil)
}

// encode returns the array of replies, or nil if there are none.
func (b *batch) encode() []byte {
	if len(b.replies) == 0 {
		return nil
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(b.replies, []byte(",")))
}
