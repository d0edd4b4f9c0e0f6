// Package remote serves a manifest's tools over HTTP, to callers who present a bearer token.
//
// Streamable HTTP keeps nothing between requests, so any replica may serve any of them. The older SSE
// transport keeps a session in the process that holds its stream.
//
// Its exports serve the other packages of this module; applications use package server.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/login"
	"github.com/postern/postern/internal/protocol"
)

const (
	maxHeaderBytes = 32 << 10
	headerPatience = 10 * time.Second
	readPatience   = 30 * time.Second // for a whole request
	writePatience  = 30 * time.Second // for each write
	idlePatience   = 2 * time.Minute
	// drainMargin is how much longer than one query a shutdown waits for the calls in flight.
	drainMargin = 5 * time.Second
)

type server struct {
	app     *app.App
	handler *protocol.Handler
	login   *login.Server
	port    string
	// plain answers with one JSON body; streaming can send notifications first.
	plain, streaming http.Handler
	// stopping ends when the shutdown begins.
	stopping    context.Context
	connections connections
	streams     quota
	largeBodies quota
	inFlight    inFlight
	sessions    sync.Map // of *sseSession, by id
}

// Serve listens on addr, which is host:port or a port of the loopback interface, until ctx ends. It then
// finishes the calls in flight and returns nil. The App must have been opened without Dev.
func Serve(ctx context.Context, a *app.App, addr string, middleware ...mcp.Middleware) error {
	if !a.Manifest().HasUsers() {
		return errors.New(`over HTTP every caller is a user with a token, but the manifest has neither "users" nor "identity"; add one, then run "postern token issue"`)
	}
	listener, err := listen(ctx, addr, a.Manifest().Settings.PublicBaseURL != "")
	if err != nil {
		return err
	}
	s := newServer(ctx, a, listener.Addr().(*net.TCPAddr).Port)
	s.handler.SDK().AddReceivingMiddleware(middleware...)
	web := &http.Server{
		Handler: s, ConnState: s.countConnection, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerPatience, ReadTimeout: readPatience, IdleTimeout: idlePatience,
	}
	a.Log.Info("listening", "url", "http://"+listener.Addr().String()+routeMCP)
	return a.ServeWeb(ctx, web, listener, s.drain)
}

func newServer(stopping context.Context, a *app.App, port int) *server {
	s := &server{
		app: a, login: login.New(a), port: strconv.Itoa(port), stopping: stopping,
		connections: connections{quota: quota{inAll: maxConnections, each: maxConnectionsEach}},
		streams:     quota{inAll: maxStreams, each: maxStreamsEach},
		largeBodies: quota{inAll: maxLargeBodies, each: maxLargeBodiesEach},
	}
	s.handler = protocol.New(a, protocol.Options{
		Session: s.sessionFor, Report: s.report,
		// An answer must reach the process that asked, which only an SSE session ensures.
		CanElicit: func(ctx context.Context) bool { return callerOf(ctx).inSession },
	})
	s.handler.SDK().AddReceivingMiddleware(endWithCaller)
	streamable := func(plain bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.handler.SDK() }, &mcp.StreamableHTTPOptions{
			Stateless: true, JSONResponse: plain, StreamKeepAlive: keepAliveEvery,
			DisableLocalhostProtection: true, // checkSite knows the public name too
		})
	}
	s.plain, s.streaming = streamable(true), streamable(false)
	return s
}

func listen(ctx context.Context, addr string, public bool) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host, port = "", addr
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("%q is not a port or host:port, such as 8080 or 0.0.0.0:8080", addr)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	if !public && !isLoopback(host) {
		return nil, fmt.Errorf("to listen on %s, set settings.public_base_url to the URL at which clients reach this server", host)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
}

func (s *server) drain(web *http.Server) {
	s.app.Log.Info("shutting down")
	patience := time.Duration(s.app.Manifest().Settings.QueryTimeoutSeconds)*time.Second + drainMargin
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		s.app.Log.Warn("cancelling the calls that are still running", "waited", patience)
		_ = web.Close() // its error is the listener's, which is closed already
	}
}
