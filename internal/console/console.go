// Package console serves the web pages on which a person reviews what assistants did, and stops or
// reverses it. It acts as one user, and reaches rows only through the gateway.
package console

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/manifest"
)

// clientName is the console's name in the audit trails.
const clientName = "console"

const (
	maxHeaderBytes = 64 << 10 // a browser sends the cookies of every server on loopback
	readPatience   = 10 * time.Second
	writePatience  = 5 * time.Minute
	// idleDrain is how long a shutdown waits for connections that a browser opened in advance.
	idleDrain = 500 * time.Millisecond
)

// Options say how to serve.
type Options struct {
	// Port is a port of the loopback interface; 0 picks a free one.
	Port uint16
	// Load reads the manifest from its file, for lint.
	Load func() (*manifest.Manifest, error)
	// Ready is called once the console listens, with its user and the sign-in link.
	Ready func(login, link string)
}

type console struct {
	app         *app.App
	load        func() (*manifest.Manifest, error)
	login       string // fixed at the start, so that an edit to auth.local_user cannot make the person someone else
	browserAuth *browserAuth
	// notices holds each outcome, by a random id, from its form until the page that shows it.
	notices sync.Map
	busy    sync.RWMutex // read-locked by each request
}

// Serve serves the console as the App's own caller until ctx ends. It then finishes the requests in
// flight and returns nil.
func Serve(ctx context.Context, a *app.App, opts Options) error {
	session, err := a.Session(ctx, clientName)
	if err != nil {
		return err
	}
	if err := a.CallerProblem(session); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(opts.Port))))
	if err != nil {
		return err
	}
	c := &console{app: a, load: opts.Load, login: session.Caller().Login, browserAuth: newBrowserAuth(listener.Addr().String(), time.Now)}
	web := &http.Server{Handler: c.routes(), MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readPatience, WriteTimeout: writePatience}
	opts.Ready(c.login, c.browserAuth.link())
	return a.ServeWeb(ctx, web, listener, c.drain)
}

func (c *console) drain(web *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), idleDrain)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		c.busy.Lock()
		defer c.busy.Unlock()
		_ = web.Close() // its error is the listener's, which is closed already
	}
}

// routes keeps every page directly under the session's folder, so that links between them are relative.
func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	for name, show := range map[string]func(*request) (page, error){
		"activity": showActivity, "undo": showUndo, "approvals": showApprovals,
		"connections": showConnections, "access": showAccess, "findings": showFindings,
	} {
		mux.Handle("GET "+c.browserAuth.folder+name, c.page(show))
	}
	for name, act := range map[string]action{
		"undo": {"activity", undo}, "approve": {"approvals", approve}, "reject": {"approvals", reject},
		"issue-token": {"connections", issueToken}, "revoke-token": {"connections", revokeToken},
		"revoke-client": {"connections", revokeClient}, "allow-client": {"connections", allowClient},
	} {
		mux.Handle("POST "+c.browserAuth.folder+name, c.form(act))
	}
	mux.HandleFunc("POST "+c.browserAuth.folder+"sign-out", c.signOut)
	mux.HandleFunc("GET "+signInPath, c.signIn)
	mux.HandleFunc("GET /console.css", asset("console.css", "text/css; charset=utf-8"))
	mux.HandleFunc("GET /icon.svg", asset("icon.svg", "image/svg+xml"))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { c.renderError(w, errNoPage) })

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.busy.RLock()
		defer c.busy.RUnlock()
		setPolicy(w.Header())
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if why := c.browserAuth.checkSite(r); why != nil {
			c.renderError(w, why)
			return
		}
		mux.ServeHTTP(w, r)
	})
}
