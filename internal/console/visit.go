package console

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/refusal"
)

// noticeLifetime is how long an outcome, and so a new token, stays in memory if no page fetches it.
const noticeLifetime = time.Minute

// visit is one request of the signed-in person, as the manifest and the database have them now.
type visit struct {
	*console
	ctx     context.Context
	session *gateway.Session
	input   url.Values // the query of a page, or the fields of a form
}

func (v *visit) isAdmin() bool { return v.session.Caller().IsAdmin(v.session.Manifest()) }

// typed returns a field that a person fills in.
func (v *visit) typed(name string) string { return strings.TrimSpace(v.input.Get(name)) }

// notice is the outcome of a form, or what kept a page from being whole.
type notice struct {
	Failed bool
	Text   string
	Token  string
}

// action is what a form does, and the page that then shows the outcome.
type action struct {
	next string
	do   func(*visit) (notice, error)
}

// enter returns the visit or, having answered the request, nil.
func (c *console) enter(w http.ResponseWriter, r *http.Request) *visit {
	if why := c.gate.admit(r); why != nil {
		c.turnAway(w, why)
		return nil
	}
	session, err := c.app.SessionAs(r.Context(), c.login, clientName)
	switch {
	case err != nil:
		c.turnAway(w, &stop{http.StatusServiceUnavailable, "The database did not answer", "Your access could not be checked, so nothing was done. The cause is in the console's terminal."})
	case session.Caller().Login == "":
		c.turnAway(w, errNoUser)
	default:
		return &visit{console: c, ctx: r.Context(), session: session, input: r.URL.Query()}
	}
	return nil
}

// page serves what show returns. Beside an error, that is as much of the page as could be made.
func (c *console) page(show func(*visit) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := c.enter(w, r)
		if v == nil {
			return
		}
		f := frame{System: v.session.Manifest().System.Name, Login: c.login, Admin: v.isAdmin(), CSRF: c.gate.csrf}
		if kept, ok := c.notices.LoadAndDelete(v.input.Get("done")); ok {
			f.Notices = append(f.Notices, kept.(notice))
		}
		v.input.Del("done")
		var err error
		f.Page, err = show(v)
		if err != nil {
			f.Notices = append(f.Notices, c.failure(err))
		}
		c.render(w, http.StatusOK, f)
	}
}

func (c *console) form(a action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := c.enter(w, r)
		if v == nil {
			return
		}
		v.ctx, v.input = context.WithoutCancel(v.ctx), r.PostForm // closing the tab does not cut a write short
		outcome, err := a.do(v)
		if err != nil {
			outcome = c.failure(err)
		}
		id := rand.Text()
		c.notices.Store(id, outcome)
		time.AfterFunc(noticeLifetime, func() { c.notices.Delete(id) })
		http.Redirect(w, r, c.gate.folder+a.next+"?done="+id, http.StatusSeeOther)
	}
}

func refuse(text string) error { return &refusal.Error{Code: refusal.Invalid, Message: text} }

var approvalErrors = []error{approval.ErrNotFound, approval.ErrStale, approval.ErrRevoked, approval.ErrOutOfSight, approval.ErrApproved}

// failure puts an error into words. One that was not written for a person may hold a value, and is only logged.
func (c *console) failure(err error) notice {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return notice{Failed: true, Text: sentence(refused.Message)}
	}
	if at := slices.IndexFunc(approvalErrors, func(known error) bool { return errors.Is(err, known) }); at >= 0 {
		return notice{Failed: true, Text: sentence(approvalErrors[at].Error())}
	}
	if !errors.Is(err, context.Canceled) {
		c.app.Log.Error("a console request failed", "error", err)
	}
	return notice{Failed: true, Text: "Something went wrong. The cause is in the console's terminal."}
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	if !strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?") {
		text += "."
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
