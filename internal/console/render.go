package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/names"
)

//go:embed pages
var files embed.FS

// page is the data of one template.
type page interface{ place() place }

// place is a page's template, its title, and the tab that it is under.
type place struct{ template, Title, Tab string }

func (s *errorPage) place() place { return place{"stop", s.Title, ""} }

// layout is what surrounds a page. Login is "" where nobody is signed in.
type layout struct {
	System, Login, CSRF string
	// Once is new each time that a page is shown. Back is the page to which its forms return, with its query, in base64.
	Once, Back string
	Assets     string // the path that holds them
	Admin      bool
	// Waiting counts the writes that wait for the person, as far as that is known.
	Waiting int
	// Outdated is set while the manifest's file is broken, and an older one is in use.
	Outdated bool
	Notices  []notice
	Page     page
}

// addStatus fills in what every page says of the server as a whole.
func (v *request) addStatus(f *layout) {
	f.Outdated = v.app.ManifestFault() != nil
	var err error
	f.Waiting, err = v.approver().Count(v.ctx)
	if err != nil {
		v.app.Log.Warn("the console cannot count the writes that wait", "error", err)
	}
}

// Place is for the templates.
func (f layout) Place() place { return f.Page.place() }

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": text, "moment": formatTime, "counted": counted, "plainly": forPerson, "reason": reasonWords,
	}).ParseFS(files, "pages/*.html"))
})

// text spells out the characters with which someone else's text could hide or reorder itself. It keeps lines.
func text(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = names.Printable(line)
	}
	return strings.Join(lines, "\n")
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return "Never"
	}
	return t.UTC().Format("2 Jan 2006, 15:04")
}

// parseTimestamp reads a time as Postern's tables hold it.
func parseTimestamp(timestamp string) time.Time {
	t, _ := time.Parse(time.RFC3339, timestamp)
	return t
}

func (c *console) render(w http.ResponseWriter, status int, f layout) {
	var out bytes.Buffer
	f.Assets = c.open
	for _, name := range []string{"top", f.Place().template, "bottom"} {
		if err := templates().ExecuteTemplate(&out, name, f); err != nil {
			http.Error(w, c.failure(err).Text, http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the browser may have gone
}

func (c *console) renderError(w http.ResponseWriter, why *errorPage) {
	c.render(w, why.status, layout{Page: why})
}
