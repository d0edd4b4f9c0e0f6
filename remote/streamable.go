package remote

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/segmentio/encoding/json"

	"github.com/postern/postern/internal/jsonsize"
	"github.com/postern/postern/internal/outcome"
	"github.com/postern/postern/internal/protocol"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	batchVersion  = "2025-03-26" // which is also the version of a request that names none
	methodBatch   = "batch"      // what the log calls one
	methodListen  = "subscriptions/listen"
)

// servePost answers a Streamable HTTP request.
func (s *server) servePost(x *exchange, c *caller) {
	body := s.readBody(x)
	if body == nil {
		return
	}
	if body[0] == '[' {
		x.method = methodBatch
		x.sendReply(s.answerBatch(x.request, c, body))
		return
	}
	m, fault := parseMessage(body)
	x.method, x.tool = m.Method, m.tool
	switch {
	case fault != nil:
		x.sendReply(http.StatusBadRequest, errorReply(m.ID, fault))
	case m.isCall() && (m.Method == methodListen || m.wantsProgress && acceptsEvents(x.request)):
		s.answerInStream(x, c, m)
	default:
		if status, reply := s.answer(x.request, c, m); c.present.Err() == nil {
			x.sendReply(status, reply)
		}
	}
}

func acceptsEvents(r *http.Request) bool {
	return strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream")
}

// answerBatch serves the members in turn, so that a batch takes no more of the server than one call does,
// and one bad member spoils no other.
func (s *server) answerBatch(r *http.Request, c *caller, body []byte) (status int, reply []byte) {
	var members []json.RawMessage
	switch {
	case cmp.Or(r.Header.Get(versionHeader), batchVersion) != batchVersion:
		return http.StatusBadRequest, errorReply(nil, invalid("only protocol "+batchVersion+" has batches"))
	case jsonsize.Wider(body, maxBatch) || !parse(body, &members) || len(members) == 0:
		return http.StatusBadRequest, errorReply(nil, invalid("a batch has from 1 to 64 messages"))
	}
	var replies [][]byte
	c.checked = nil
	for _, text := range members {
		m, fault := parseMessage(text)
		if m.Method == "initialize" || m.Method == methodListen {
			fault = invalid(m.Method + " cannot be part of a batch")
		}
		var reply []byte
		if fault != nil {
			reply = errorReply(m.ID, fault)
		} else {
			_, reply = s.answer(r, c, m)
		}
		if len(reply) > 0 {
			replies = append(replies, reply)
			c.exchange.note(outcome.OfResponse(http.StatusOK, errorCode(reply)))
		}
	}
	if replies == nil {
		return http.StatusAccepted, nil
	}
	return http.StatusOK, append(append([]byte("["), bytes.Join(replies, []byte(","))...), ']')
}

// answer has the SDK serve one message, and returns the reply, if any.
func (s *server) answer(r *http.Request, c *caller, m message) (status int, reply []byte) {
	if !m.isCall() { // with no session, there is nothing else that a notification or response could refer to
		if m.Method == methodCancelled {
			s.inFlight.cancel(c, m.Params)
		}
		return http.StatusAccepted, nil
	}
	c, done := s.inFlight.start(c, m.ID)
	defer done()
	got := &recorder{header: http.Header{}, status: http.StatusOK}
	s.plain.ServeHTTP(got, forSDK(r.Context(), r, c, m))
	if !strings.HasPrefix(got.header.Get("Content-Type"), "text/plain") {
		return got.status, got.body.Bytes()
	}
	// The SDK refuses some messages in plain text, which a client cannot match to its request.
	why := strings.TrimSpace(got.body.String())
	if strings.HasPrefix(why, "JSON RPC not handled") {
		return http.StatusOK, errorReply(m.ID, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found: " + protocol.TruncateName(m.Method)})
	}
	return got.status, errorReply(m.ID, invalid(strings.TrimPrefix(why, "invalid request: ")))
}

// answerInStream serves a call that sends notifications before its result.
func (s *server) answerInStream(x *exchange, c *caller, m message) {
	out := s.openStream(x, c)
	if out == nil {
		return
	}
	defer out.close()
	c, done := s.inFlight.start(c, m.ID)
	defer done()
	if m.Method == methodListen {
		// A shutdown completes the subscription, and leaves the stream open to say so.
		defer context.AfterFunc(s.stopping, done)()
	}
	s.streaming.ServeHTTP(out, forSDK(out.ctx, x.request, c, m))
}

// forSDK returns a request that holds one message and no credential.
func forSDK(ctx context.Context, r *http.Request, c *caller, m message) *http.Request {
	r = r.Clone(c.in(ctx))
	r.Body = io.NopCloser(bytes.NewReader(m.text))
	r.Header.Del("Authorization")
	r.Header.Set("Accept", "application/json, text/event-stream") // the SDK insists on both, even to send JSON
	return r
}

// A recorder keeps a response.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header         { return r.header }
func (r *recorder) WriteHeader(status int)      { r.status = status }
func (r *recorder) Write(b []byte) (int, error) { return r.body.Write(b) }
