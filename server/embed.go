// Package server runs a manifest's tools inside a Go program.
package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/protocol"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/tools"
)

// Options are the choices of Open. The zero Options are valid.
type Options struct {
	// DB replaces the manifest's default connection: a SQLite path, postgres://… or mysql://….
	DB string
	// Logger gets what the agent must not see. Nil means slog.Default().
	Logger *slog.Logger
	// Handlers are the Go handlers of custom tools, by the name that a tool's "handler" gives.
	Handlers map[string]Handler
}

// Caller says on whose behalf a call is made. Postern trusts it: the application has signed the user in.
type Caller struct {
	// User is a login that the manifest knows. Any other has no tools. Leave it empty for a manifest with no users.
	User string
	// Client names the assistant in the audit trails. It is "embedded" if empty.
	Client string
}

// Tool is a tool's definition, as in MCP's tools/list.
type Tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema"`
	Annotations  json.RawMessage `json:"annotations"`
}

var (
	// ErrUnknownTool means that there is no such tool, or that the caller may not use it.
	ErrUnknownTool = errors.New("unknown tool")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the server is closed")
)

// Server is a manifest's tools inside a Go program, without the developer tools. It is safe for concurrent use.
type Server struct {
	app *app.App
	mcp *protocol.Handler

	life    context.Context // ends at Close
	end     context.CancelFunc
	closing sync.Mutex // orders the start of work and Close
	working sync.WaitGroup
}

// Open loads the manifest at path, and follows edits to it until Close. It connects to a database only
// when a call needs one.
func Open(path string, opts Options) (*Server, error) {
	if path == "" {
		return nil, errors.New("opening the manifest: the path is empty")
	}
	path, err := manifest.Find(path)
	if err != nil {
		return nil, err
	}
	funcs := map[string]gateway.Func{}
	for name, handler := range opts.Handlers {
		if handler == nil {
			return nil, fmt.Errorf("the handler %q is nil", name)
		}
		funcs[name] = handler.run
	}
	a, err := app.Open(app.Options{
		Path: path, Manifest: manifest.Options{DB: opts.DB, GoHandlers: slices.Collect(maps.Keys(funcs))},
		Funcs: funcs, Log: cmp.Or(opts.Logger, slog.Default()),
	})
	if err != nil {
		return nil, err
	}
	s := &Server{app: a}
	s.mcp = protocol.New(a, protocol.Options{Session: s.sessionFor})
	if err := s.app.CheckFiles(); err != nil {
		return nil, err
	}
	s.app.ReportFindings()
	s.life, s.end = context.WithCancel(context.Background())
	s.working.Go(func() { s.app.Watch(s.life) })
	return s, nil
}

// Close cancels the calls in progress, waits for them, and closes every connection.
func (s *Server) Close() {
	s.closing.Lock()
	s.end()
	s.closing.Unlock()
	s.working.Wait()
	s.app.Close()
}

// as does work in a caller's session, with a context that Close ends.
func (s *Server) as(ctx context.Context, caller Caller, work func(context.Context, *gateway.Session) error) error {
	s.closing.Lock()
	if s.life.Err() != nil {
		s.closing.Unlock()
		return ErrClosed
	}
	s.working.Add(1)
	s.closing.Unlock()
	defer s.working.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	session, err := s.app.SessionAs(ctx, caller.User, cmp.Or(caller.Client, "embedded"))
	if err == nil {
		err = work(ctx, session)
	}
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		return &Refusal{Message: r.Message}
	}
	return err
}

// Tools returns the tools that the caller may use.
func (s *Server) Tools(ctx context.Context, caller Caller) (list []Tool, err error) {
	err = s.as(ctx, caller, func(_ context.Context, session *gateway.Session) error {
		return json.Unmarshal(tools.For(s.app, session).List(true), &list)
	})
	return list, err
}

// Call calls a tool as an agent would, under the same policy, and returns the result's JSON. arguments are
// a JSON object, or nil. An error is a *Refusal, which the agent may read; or is ErrUnknownTool; or is a
// fault whose text is for the log alone.
func (s *Server) Call(ctx context.Context, caller Caller, tool string, arguments json.RawMessage) (result json.RawMessage, err error) {
	if len(arguments) > 0 && !json.Valid(arguments) {
		return nil, &Refusal{Message: "The arguments are not JSON."}
	}
	err = s.as(ctx, caller, func(ctx context.Context, session *gateway.Session) (err error) {
		result, err = tools.For(s.app, session).Call(ctx, tool, arguments)
		return err
	})
	if tools.IsUnknown(err, tool) {
		return nil, fmt.Errorf("%w %q", ErrUnknownTool, tool)
	}
	if invalid, ok := errors.AsType[*jsonrpc.Error](err); ok && invalid.Code == jsonrpc.CodeInvalidParams {
		return nil, &Refusal{Message: invalid.Message}
	}
	return result, err
}

// Serve speaks MCP to one client on a pair of pipes, such as os.Stdin and os.Stdout, as the user of that
// login; "" leaves it to the manifest. It returns nil once in has ended and every reply is written, once
// ctx ends, or at Close.
func (s *Server) Serve(ctx context.Context, user string, in io.Reader, out io.Writer) error {
	login := cmp.Or(user, s.app.Manifest().Auth.LocalUser)
	return s.as(ctx, Caller{User: login}, func(ctx context.Context, session *gateway.Session) error {
		if session.Caller().Login == "" {
			return fmt.Errorf("there is no user %q", login)
		}
		return s.mcp.ServePipes(context.WithValue(ctx, servedKey{}, &served{user: user}), in, out)
	})
}

// served is the client of one call to Serve.
type served struct {
	user string
	last atomic.Pointer[policy.Caller] // only to notice a change
}

type servedKey struct{}

func (s *Server) sessionFor(ctx context.Context, _ mcp.Request, client string) (*gateway.Session, error) {
	who := ctx.Value(servedKey{}).(*served)
	session, err := s.app.SessionAs(ctx, cmp.Or(who.user, s.app.Manifest().Auth.LocalUser), client)
	if err != nil {
		return nil, err
	}
	if last := who.last.Swap(session.Caller()); last != nil && !reflect.DeepEqual(last, session.Caller()) {
		s.mcp.Announce()
	}
	return session, nil
}
