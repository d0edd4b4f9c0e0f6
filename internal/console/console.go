// Package console serves the web pages on which a person reviews what assistants did, and stops or
// reverses it. Each request acts as the user who is signed in, and reaches rows only through the gateway.
package console

import (
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/app"
)

// clientName is the console's name in the audit trails.
const clientName = "console"

// Every page lies directly under one folder, so that links between them are relative.
var (
	pages = map[string]func(*request) (page, error){
		"activity": showActivity, "undo": showUndo, "approvals": showApprovals,
		"connections": showConnections, "access": showAccess, "findings": showFindings,
		"change": showChange, "undo-all": showUndoAll, "row": showRow,
	}
	actions = map[string]action{
		"undo": {"activity", undo}, "approve": {"approvals", approve}, "reject": {"approvals", reject},
		"issue-token": {"connections", issueToken}, "revoke-token": {"connections", revokeToken},
		"revoke-client": {"connections", revokeClient}, "allow-client": {"connections", allowClient},
		"revoke-user": {"connections", revokeUser}, "undo-all": {"activity", undoAll},
	}
	assets = map[string]string{"console.css": "text/css; charset=utf-8", "icon.svg": "image/svg+xml"}
)

const (
	firstPage  = "activity"
	signInPage = "sign-in"
)

// console is the console as one request finds it, on loopback or hosted.
type console struct {
	app *app.App
	stores
	// folder is the path that holds the pages. open holds what needs no session: the assets, and the link that signs in.
	folder, open string
	// base is the URL under which MCP is served, or nil if that is not known.
	base *url.URL
	// hosted is set if those who sign in need have no shell on the server.
	hosted bool
	// cookie is the session's, with no value.
	cookie http.Cookie
	// signInAgain tells a person how. signInAtProvider, unless nil, does it for them.
	signInAgain      string
	signInAtProvider func()
}

// serve answers a request for a name in the folder. sameOrigin is set if its Origin is the console's own.
func (c *console) serve(w http.ResponseWriter, r *http.Request, name string, sameOrigin bool) {
	setPolicy(w.Header())
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	reads, posts := r.Method == http.MethodGet || r.Method == http.MethodHead, r.Method == http.MethodPost
	switch {
	case !sameOrigin && (posts || r.Header.Get("Origin") != ""):
		c.renderError(w, errOtherSite)
	case reads && name == "":
		http.Redirect(w, r, c.folder+firstPage, http.StatusSeeOther)
	case reads && name == signInPage:
		c.signIn(w, r)
	case reads && assets[name] != "":
		w.Header().Set("Content-Type", assets[name])
		http.ServeFileFS(w, r, files, "pages/"+name)
	case reads && pages[name] != nil:
		c.page(w, r, name)
	case posts && actions[name].do != nil:
		c.form(w, r, name)
	case posts && name == "sign-out":
		c.signOut(w, r)
	default:
		c.renderError(w, errNoPage)
	}
}

func setPolicy(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "same-origin") // under no-referrer, a browser sends our own forms with "Origin: null"
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
}
