package remote

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/postern/postern/internal/auth"
)

const (
	recheckEvery   = time.Second
	keepAliveEvery = 25 * time.Second
)

// A stream is a response that outlasts the check of its credential. So that is checked again before each
// write, and on a timer in between.
type stream struct {
	ctx context.Context // ends with the stream
	end context.CancelFunc

	server     *server
	credential *auth.Credential
	mu         sync.Mutex // guards x, which must not be touched once ctx has ended
	x          *exchange
}

// openStream ties the caller's calls to a new stream, or answers the request and returns nil.
func (s *server) openStream(x *exchange, c *caller) *stream {
	if !s.streams.take(c.credential.Login) {
		x.refuseBusy("Too many streams are open. Close one, or try again later.")
		return nil
	}
	out := &stream{server: s, credential: c.credential, x: x}
	out.ctx, out.end = context.WithCancel(c.present)
	c.present = out.ctx
	go out.watch()
	return out
}

// watch outlasts a check that could not be made, since nothing is sent without one.
func (out *stream) watch() {
	ticker := time.NewTicker(recheckEvery)
	defer ticker.Stop()
	for {
		select {
		case <-out.ctx.Done():
			return
		case <-ticker.C:
			if _, err := out.server.recheck(out.ctx, out.credential); errors.Is(err, auth.ErrBadCredential) {
				out.end()
			}
		}
	}
}

// close waits for a write that is under way.
func (out *stream) close() {
	out.end()
	out.mu.Lock()
	defer out.mu.Unlock()
	out.x.allowTime() // for the end of the response
	out.server.streams.release(out.credential.Login)
}

func (out *stream) Header() http.Header { return out.x.Header() }

func (out *stream) WriteHeader(status int) {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.ctx.Err() == nil {
		out.x.WriteHeader(status)
	}
}

// Write sends b at once. Any failure ends the stream.
func (out *stream) Write(b []byte) (n int, err error) {
	out.mu.Lock()
	defer out.mu.Unlock()
	err = out.ctx.Err()
	if err == nil {
		_, err = out.server.recheck(out.ctx, out.credential)
	}
	if err == nil {
		n, err = out.x.Write(b)
	}
	if err == nil {
		err = http.NewResponseController(out.x).Flush()
	}
	if err != nil {
		out.end()
	}
	return n, err
}

// Flush has nothing left to do.
func (out *stream) Flush() {}
