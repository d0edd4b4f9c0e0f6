package testkit

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// An HTTPServer is a running "postern serve --http".
type HTTPServer struct {
	// Base is http://127.0.0.1:PORT, and URL is its /mcp. A copy of the server with both changed talks through a proxy.
	Base, URL string

	process *Session
	client  *http.Client
}

var listening = regexp.MustCompile(`listening(?: url=|","url":")(\S+)/mcp(?:"})?\n`)

// ServeHTTP starts "postern serve --http" on a free port of loopback, with any further arguments. When the test
// ends the server is shut down, and the test fails on a data race or an exit code other than 0, unless it called Signal.
func (p *Project) ServeHTTP(args ...string) *HTTPServer {
	p.t.Helper()
	s := p.Serve(NoHandshake(), Args("--http", "127.0.0.1:0"), Args(args...))
	h := &HTTPServer{process: s, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, ResponseHeaderTimeout: patience}}}
	p.t.Cleanup(func() {
		h.client.CloseIdleConnections()
		if runtime.GOOS == "windows" { // which cannot ask a process to stop
			s.update(func() { s.killed = true })
			_ = s.cmd.Process.Kill()
		}
		_ = s.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	})
	s.await("the server to listen", func() bool { return listening.Match(s.stderr.Bytes()) })
	h.Base = listening.FindStringSubmatch(s.Stderr())[1]
	h.URL = h.Base + "/mcp"
	return h
}

// Pid returns the server's process id.
func (h *HTTPServer) Pid() int { return h.process.Pid() }

// Stderr returns the log so far.
func (h *HTTPServer) Stderr() string { return h.process.Stderr() }

// WaitStderr waits until the log contains substr.
func (h *HTTPServer) WaitStderr(substr string) { h.process.t.Helper(); h.process.WaitStderr(substr) }

// Signal sends a signal to the server.
func (h *HTTPServer) Signal(sig os.Signal) { h.process.t.Helper(); h.process.Signal(sig) }

// Wait waits for the server to exit, and returns the exit code.
func (h *HTTPServer) Wait() int { h.process.t.Helper(); return h.process.Wait() }

// An HTTPReply is a whole response.
type HTTPReply struct {
	Status int
	Header http.Header
	Body   JSON
}

// Post sends a body to /mcp, as Do does.
func (h *HTTPServer) Post(token, body string, headers ...string) HTTPReply {
	h.process.t.Helper()
	return h.Do(http.MethodPost, "/mcp", token, body, headers...)
}

// Do sends one request, with a bearer token unless that is empty. Each header is "Name: value".
func (h *HTTPServer) Do(method, path, token, body string, headers ...string) HTTPReply {
	h.process.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	response, err := h.send(ctx, method, h.Base+path, token, body, headers)
	if err != nil {
		h.process.fatal(err.Error())
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		h.process.fatal(err.Error())
	}
	return HTTPReply{response.StatusCode, response.Header, JSON(text)}
}

func (h *HTTPServer) send(ctx context.Context, method, url, token, body string, headers []string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if name == "Host" {
			r.Host = value
		}
	}
	return h.client.Do(r)
}

// An HTTPSession is a [Session] over HTTP, whose replies are checked in the same way. A request that gets no
// JSON-RPC reply has an error whose code is the HTTP status, or -1 if the connection failed or ended first.
// The methods that concern the process are the [HTTPServer]'s.
type HTTPSession struct {
	*Session
	// Endpoint is the URL to which messages are posted.
	Endpoint string

	server *HTTPServer
	token  string
	sse    bool
	ctx    context.Context
	hangUp context.CancelFunc
	ended  int // streams, under the session's lock
}

// Connect returns a Streamable HTTP client that has completed the handshake.
func (h *HTTPServer) Connect(token string, opts ...Option) *HTTPSession {
	h.process.t.Helper()
	c := h.newSession(token, opts)
	c.Endpoint = h.URL
	if !c.opts.noHandshake {
		c.handshake()
	}
	return c
}

// ConnectSSE is Connect for the 2024-11-05 transport.
func (h *HTTPServer) ConnectSSE(token string, opts ...Option) *HTTPSession {
	h.process.t.Helper()
	c := h.newSession(token, opts)
	c.sse = true
	response, err := h.send(c.ctx, http.MethodGet, h.Base+"/mcp/v1/sse", token, "", nil) //nolint:bodyclose // readEvents closes it
	if err != nil {
		h.process.fatal(err.Error())
	} else if response.StatusCode != http.StatusOK {
		h.process.fatal("opening the stream: " + response.Status)
	}
	go c.readEvents(response.Body)
	c.await("the endpoint", func() bool { return c.Endpoint != "" })
	if !c.opts.noHandshake {
		c.handshake()
	}
	return c
}

func (h *HTTPServer) newSession(token string, opts []Option) *HTTPSession {
	s := &Session{
		t: h.process.t, cmd: h.process.cmd, schemas: h.process.schemas, version: defaultVersion, lastID: 1_000_000,
		opts:    options{version: defaultVersion, client: "testkit", capabilities: "{}"},
		methods: map[JSON]string{}, pending: map[JSON]*Pending{},
	}
	s.changed = sync.NewCond(&s.mu)
	for _, opt := range opts {
		opt(&s.opts)
	}
	s.adopt(s.opts.version)
	c := &HTTPSession{Session: s, server: h, token: token}
	c.ctx, c.hangUp = context.WithCancel(context.Background())
	s.stdin = poster{c}
	s.t.Cleanup(c.Close)
	return c
}

// Close drops the client's connections that are in use.
func (c *HTTPSession) Close() { c.update(c.hangUp) }

// WaitStreamEnd waits until one of the client's event streams has ended.
func (c *HTTPSession) WaitStreamEnd() {
	c.t.Helper()
	c.await("the stream to end", func() bool { return c.ended > 0 })
}

// A poster posts each line that a session writes.
type poster struct{ *HTTPSession }

func (p poster) Close() error { p.HTTPSession.Close(); return nil }

func (p poster) Write(line []byte) (int, error) {
	if m, _ := parseMessage(JSON(line)); p.sse {
		p.post(m)
	} else {
		go p.post(m)
	}
	return len(line), nil
}

func (c *HTTPSession) post(m Message) {
	headers := []string{"Mcp-Protocol-Version: " + c.opts.version}
	if c.opts.version == statelessVersion {
		headers = append(headers, "Mcp-Method: "+m.Method)
		if name := m.Params.Get("name") + m.Params.Get("uri"); name != "" {
			headers = append(headers, "Mcp-Name: "+name.Str())
		}
	}
	response, err := c.server.send(c.ctx, http.MethodPost, c.Endpoint, c.token, string(m.Raw), headers)
	if err != nil {
		c.fail(m.ID, -1, err.Error())
		return
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		c.readEvents(response.Body)
		c.fail(m.ID, -1, "the stream ended")
		return
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.fail(m.ID, -1, err.Error())
		return
	}
	if reply, _ := parseMessage(JSON(body)); reply.ID != "" || reply.Batch != nil {
		c.deliver(string(body))
	}
	if response.StatusCode != http.StatusAccepted {
		c.fail(m.ID, response.StatusCode, string(body))
	}
}

func (c *HTTPSession) readEvents(body io.ReadCloser) {
	defer body.Close()
	defer c.update(func() { c.ended++ })
	for r := bufio.NewReader(body); ; {
		line, err := r.ReadString('\n')
		if err != nil {
			return
		}
		if data, ok := strings.CutPrefix(strings.TrimSpace(line), "data: "); ok && data[0] == '/' {
			c.update(func() { c.Endpoint = c.server.Base + data })
		} else if ok {
			c.deliver(data)
		}
	}
}

func (c *HTTPSession) deliver(message string) {
	c.update(func() {
		if c.ctx.Err() == nil { // or the test may be over
			c.receive([]byte(strings.TrimSpace(message) + "\n"))
		}
	})
}

// fail answers a request that is still waiting.
func (c *HTTPSession) fail(id JSON, code int, why string) {
	c.update(func() {
		if p := c.pending[id]; p != nil {
			p.reply = &Reply{ID: id, Err: &RPCError{Code: code, Message: why}}
			delete(c.pending, id)
		}
	})
}
