package remote

import (
	"net/http"
	"strings"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/console"
	"github.com/postern/postern/internal/login"
	"github.com/postern/postern/internal/manifest"
)

const routeConsole = "/console"

// serveConsole serves a page of the hosted console, which reads no bearer token.
func (s *server) serveConsole(x *exchange) {
	if !s.app.Manifest().Settings.Console {
		http.Error(x, "Not found. This server hosts no console: settings.console is not true.", http.StatusNotFound)
		return
	}
	path := x.request.URL.Path
	name := ""
	for _, folder := range []string{x.site.base.Path + manifest.ConsoleFolder, manifest.ConsoleFolder} {
		if rest, ok := strings.CutPrefix(path, folder); ok {
			name = rest
			break
		}
	}
	s.consoleFor(x).Serve(x, x.request, name, s.loginSite(x).SameOrigin)
}

func (s *server) consoleFor(x *exchange) *console.Hosted {
	return console.Host(s.app, x.site.base, func() { s.login.SignIn(x, x.request, s.loginSite(x)) })
}

func (s *server) loginSite(x *exchange) login.Site {
	r := x.request
	return login.Site{
		Base: x.site.base, Resources: []string{x.site.url(routeMCP), x.site.url(routeSSE)}, Address: x.site.address,
		SameOrigin: r.Header.Get("Origin") != "" && x.site.knowsOrigin(r.Header.Values("Origin")),
		Admit:      func(who auth.Visitor) { s.consoleFor(x).Admit(x, r, who) },
	}
}
