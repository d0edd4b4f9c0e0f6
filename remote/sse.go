package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	sessionParameter = "sessionid"
	// sessionPatience is how long a session may go without a message from its client.
	sessionPatience = time.Hour
)

// An sseSession is a client of the 2024-11-05 transport. Its messages are served as lines, so that it has
// the error codes, the bounds and the orderly end of a client on stdio.
type sseSession struct {
	bearer digest // of the token that opened it
	in     *io.PipeWriter
	idle   *time.Timer
}

// openSession serves a session for as long as its stream lasts.
func (s *server) openSession(x *exchange, c *caller) {
	out := s.openStream(x, c)
	if out == nil {
		return
	}
	defer out.close()
	c.inSession, c.checked = true, nil

	lines, in := io.Pipe()
	defer lines.Close()
	finish := func() { in.Close() } // the replies that are owed are still sent
	defer context.AfterFunc(s.stopping, finish)()
	id, session := rand.Text(), &sseSession{bearer: c.bearer, in: in, idle: time.AfterFunc(sessionPatience, finish)}
	defer session.idle.Stop()
	s.sessions.Store(id, session)
	defer s.sessions.Delete(id)

	x.Header().Set("Content-Type", "text/event-stream")
	x.Header().Set("X-Accel-Buffering", "no")
	if _, err := fmt.Fprintf(out, "event: endpoint\ndata: %s%s?%s=%s\n\n", x.site.base.EscapedPath(), routeSSE, sessionParameter, id); err != nil {
		return
	}
	go keepAlive(out)
	_ = s.handler.ServeLines(c.in(out.ctx), lines, &events{to: out}) // it fails only when the stream does
}

// keepAlive keeps proxies from closing a quiet stream.
func keepAlive(out *stream) {
	for {
		select {
		case <-out.ctx.Done():
			return
		case <-time.After(keepAliveEvery):
			_, _ = io.WriteString(out, ": keep-alive\n\n") // a failure ends the stream
		}
	}
}

// postToSession hands a message to its session. Someone else's session reads like a missing one.
func (s *server) postToSession(x *exchange, c *caller) {
	gone := func() {
		x.sendReply(http.StatusNotFound, errorReply(nil, invalid("this token has no such session on this server; connect again")))
	}
	found, _ := s.sessions.Load(x.request.URL.Query().Get(sessionParameter))
	session, ok := found.(*sseSession)
	if !ok || session.bearer != c.bearer {
		gone()
		return
	}
	body := s.readBody(x)
	if body == nil {
		return
	}
	m, _ := parseMessage(body) // a fault is answered on the stream
	x.method, x.tool = m.Method, m.tool
	session.idle.Reset(sessionPatience)
	// In valid JSON a newline is only ever space.
	if _, err := session.in.Write(append(bytes.ReplaceAll(body, []byte("\n"), []byte(" ")), '\n')); err != nil {
		gone()
		return
	}
	x.WriteHeader(http.StatusAccepted)
}

// events turns each line into an event.
type events struct {
	to      io.Writer
	partial []byte
}

func (e *events) Write(b []byte) (int, error) {
	for piece := range bytes.Lines(b) {
		e.partial = append(e.partial, piece...)
		if piece[len(piece)-1] != '\n' {
			break
		}
		if _, err := fmt.Fprintf(e.to, "event: message\ndata: %s\n", e.partial); err != nil {
			return 0, err
		}
		e.partial = nil
	}
	return len(b), nil
}
