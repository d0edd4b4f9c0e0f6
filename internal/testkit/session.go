package testkit

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Session is a raw JSON-RPC client of a running "postern serve". Its methods
// may be called from several goroutines.
//
// Each line of standard output must be a JSON-RPC message and, when
// POSTERN_TEST_SHARED is set, fit the official schema of the protocol version.
type Session struct {
	t        testing.TB
	opts     options
	cmd      *exec.Cmd
	stdin    io.WriteCloser
	schemas  string // the folder of protocol schemas, if any
	greeting JSON   // the result of the handshake

	mu             sync.Mutex
	changed        *sync.Cond // signals a change to anything below
	stdout, stderr bytes.Buffer
	parsed         int    // bytes of stdout already taken as messages
	version        string // whose schema applies
	lastID         int
	methods        map[JSON]string // by request id
	pending        map[JSON]*Pending
	inbox          []Message
	tools          []Tool
	exited         bool
	killed         bool // by the test, on purpose
}

// Serve starts "postern serve" and completes the handshake. When the test
// ends the session is closed, and the test fails on a data race or an exit
// code other than 0, unless it called Signal.
func (p *Project) Serve(opts ...Option) *Session {
	p.t.Helper()
	return p.serve(p.program(), opts)
}

func (p *Project) serve(binary string, opts []Option) *Session {
	p.t.Helper()
	s := &Session{
		t:       p.t,
		opts:    options{args: []string{"serve"}, version: defaultVersion, client: "testkit", capabilities: "{}"},
		version: defaultVersion,
		lastID:  1_000_000, // clear of the ids that tests write by hand
		methods: map[JSON]string{},
		pending: map[JSON]*Pending{},
	}
	s.changed = sync.NewCond(&s.mu)
	for _, opt := range opts {
		opt(&s.opts)
	}
	s.adopt(s.opts.version)
	if os.Getenv(sharedVariable) != "" {
		s.schemas = Shared(p.t, "data", "mcp-schema")
	}

	ctx, kill := context.WithCancel(context.Background())
	p.t.Cleanup(func() {
		kill()
		s.until(func() bool { return s.exited || s.cmd.Process == nil })
		checkRace(s.t, s.Stderr())
	})
	s.cmd = p.command(ctx, binary, s.opts.args)
	s.cmd.Stdout = sink{s, s.receive}
	s.cmd.Stderr = sink{s, func(b []byte) { s.stderr.Write(b) }}
	var err error
	s.stdin, err = s.cmd.StdinPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		p.t.Fatalf("starting postern: %v", err)
	}
	go func() {
		_ = s.cmd.Wait() // Close reads the outcome from ProcessState
		s.update(func() { s.exited = true })
	}()
	p.t.Cleanup(s.finish)

	if !s.opts.noHandshake {
		s.handshake()
	}
	return s
}

func (s *Session) handshake() {
	s.t.Helper()
	if s.opts.version == statelessVersion {
		s.greeting = s.result("server/discover", "")
		return
	}
	s.greeting = s.result("initialize", `{"protocolVersion":`+quote(s.opts.version)+
		`,"capabilities":`+s.opts.capabilities+`,"clientInfo":`+s.opts.clientInfo()+`}`)
	s.Notify("notifications/initialized", "")
}

// Instructions returns the instructions given in the handshake, or "".
func (s *Session) Instructions() string {
	if text := s.greeting.Get("instructions"); text != "" {
		return text.Str()
	}
	return ""
}

// Stderr returns the standard error read so far. It is complete after Close.
func (s *Session) Stderr() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stderr.String()
}

// WaitStderr waits until standard error contains substr.
func (s *Session) WaitStderr(substr string) {
	s.t.Helper()
	s.await(quote(substr)+" on stderr", func() bool { return strings.Contains(s.stderr.String(), substr) })
}

// Transcript returns every byte of standard output read so far. It is complete after Close.
func (s *Session) Transcript() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stdout.String()
}

// Pid returns the server's process id.
func (s *Session) Pid() int { return s.cmd.Process.Pid }

// Signal sends a signal to the server.
func (s *Session) Signal(sig os.Signal) {
	s.t.Helper()
	s.update(func() { s.killed = true })
	if err := s.cmd.Process.Signal(sig); err != nil {
		s.fatal("sending " + sig.String() + ": " + err.Error())
	}
}

// Wait waits for the server to exit with its input still open, and returns
// the exit code, which is -1 if a signal ended it.
func (s *Session) Wait() int {
	s.t.Helper()
	s.await("the server to exit", func() bool { return s.exited })
	return s.cmd.ProcessState.ExitCode()
}

// Close ends the server's input and returns what Wait does. Messages that
// arrived meanwhile can still be read.
func (s *Session) Close() int {
	s.t.Helper()
	s.stdin.Close()
	return s.Wait()
}

func (s *Session) finish() {
	s.t.Helper()
	code := s.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.killed {
		return
	}
	if code != 0 {
		s.t.Errorf("postern exited with %d\nstderr:\n%s", code, &s.stderr)
	}
	if rest := s.stdout.Bytes()[s.parsed:]; len(rest) > 0 {
		s.t.Errorf("stdout ends in an unfinished line: %.500q", rest)
	}
}

func (s *Session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// until reports whether done, which is called under the lock, came true in time.
func (s *Session) until(done func() bool) bool {
	late := false
	timer := time.AfterFunc(patience, func() { s.update(func() { late = true }) })
	defer timer.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for !done() {
		if late || s.exited {
			return false
		}
		s.changed.Wait()
	}
	return true
}

func (s *Session) await(what string, done func() bool) {
	s.t.Helper()
	if !s.until(done) {
		s.fatal("waited in vain for " + what)
	}
}

func (s *Session) fatal(problem string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	state := "still running"
	if s.exited {
		state = s.cmd.ProcessState.String()
	}
	s.t.Fatalf("%s\nserver: %s\nstderr:\n%s", problem, state, &s.stderr)
}

// A sink passes a child's output to take, under the session's lock.
type sink struct {
	s    *Session
	take func([]byte)
}

func (k sink) Write(b []byte) (int, error) {
	k.s.update(func() { k.take(b) })
	return len(b), nil
}
