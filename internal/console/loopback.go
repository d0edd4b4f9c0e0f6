package console

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/auth"
)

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
	// Ready is called once the console listens, with its user and the sign-in link.
	Ready func(login, link string)
}

// loopback is a console that lets in one browser, once.
type loopback struct {
	console
	host string
	busy sync.RWMutex // read-locked by each request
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
	// The folder is a secret. A browser sends a cookie to all ports of a host, but only under the cookie's path: so
	// another server on loopback is not sent ours.
	folder := "/" + strings.ToLower(rand.Text()) + "/"
	l := &loopback{host: strings.TrimSuffix(listener.Addr().String(), ":80"), console: console{
		app: a, stores: storesInMemory(), folder: folder, open: "/", base: a.Manifest().Settings.BaseURL(),
		cookie:      http.Cookie{Name: cookieName, Path: folder, HttpOnly: true, SameSite: http.SameSiteStrictMode},
		signInAgain: "Start postern console again for a new link.",
	}}
	// The link fixes the user, so that an edit to auth.local_user cannot make the person someone else.
	login := session.Caller().Login
	link, _ := newLink(ctx, l.links, "http://"+l.host+l.open, auth.Visitor{Login: login}) // memory does not fail
	opts.Ready(login, link)
	return a.ServeWeb(ctx, &http.Server{Handler: l, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readPatience, WriteTimeout: writePatience}, listener, l.drain)
}

func (l *loopback) drain(web *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), idleDrain)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		l.busy.Lock()
		defer l.busy.Unlock()
		_ = web.Close() // its error is the listener's, which is closed already
	}
}

func (l *loopback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.busy.RLock()
	defer l.busy.RUnlock()
	if r.Host != l.host { // a name that was rebound to loopback
		setPolicy(w.Header())
		l.renderError(w, errOtherSite)
		return
	}
	name := strings.TrimPrefix(r.URL.Path, l.folder) // outside the folder, that leaves a path, which names nothing
	if open := strings.TrimPrefix(r.URL.Path, l.open); open == signInPage || assets[open] != "" {
		name = open
	}
	l.serve(w, r, name, r.Header.Get("Origin") == "http://"+l.host)
}
