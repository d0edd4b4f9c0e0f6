package login

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"sync"

	"github.com/postern/postern/internal/names"
)

var (
	//go:embed pages.html
	pagesHTML string
	//go:embed pages.css
	pagesCSS string
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":  names.Printable,
		"style": func() template.CSS { return template.CSS(pagesCSS) },
		// A redirect's scheme has been checked, and may be one that the template would not pass.
		"checked": func(address string) template.URL { return template.URL(address) },
	}).Parse(pagesHTML))
})

// page is the data of the template that it names.
type page interface{ template() string }

// stop says why a sign-in goes no further. Back, unless "", tells the client so, at Place.
type stop struct{ Title, Text, Back, Place string }

// consentPage asks whether a client may act for a user.
type consentPage struct {
	System, User string
	// Client is the name that it gives itself. Publisher, unless "", is the host of its metadata document.
	Client, Publisher  string
	Place, RedirectURI string
	IsLocal, ReadOnly  bool
	Flow, Token        string
}

func (stop) template() string        { return "stop" }
func (consentPage) template() string { return "consent" }

// show sends a page that runs no script and cannot be framed. It has no form-action, which a browser would also hold
// against the redirect to the client.
func (q *request) show(status int, p page) {
	h, style := q.w.Header(), sha256.Sum256([]byte(pagesCSS))
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(style[:])+"'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Referrer-Policy", "same-origin") // under no-referrer, a browser sends the form with "Origin: null"
	q.w.WriteHeader(status)
	_ = templates().ExecuteTemplate(q.w, p.template(), p) // the browser may have gone
}

func (q *request) showFailure(err error) {
	q.app.Log.Error("a sign-in could not go on", "error", err)
	q.show(http.StatusServiceUnavailable, stop{Title: "Sign-in is not working", Text: "The provider or a database did not answer. Try again shortly, or tell an admin that the cause is in Postern's log."})
}
