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

// request is one request of the signed-in person, as the manifest and the database have them now.
type request struct {
	*console
	ctx     context.Context
	session *gateway.Session
	input   url.Values // the query of a page, or the fields of a form
}

func (v *request) isAdmin() bool { return v.session.Caller().IsAdmin(v.session.Manifest()) }

// formValue returns a field that a person fills in.
func (v *request) formValue(name string) string { return strings.TrimSpace(v.input.Get(name)) }

// notice is the outcome of a form, or what kept a page from being whole.
type notice struct {
	Failed bool
	Text   string
	Token  string
}

// action is what a form does, and the page that then shows the outcome.
type action struct {
	next string
	do   func(*request) (notice, error)
}

// authenticate returns the request or, having answered it, nil.
func (c *console) authenticate(w http.ResponseWriter, r *http.Request) *request {
	if why := c.browserAuth.check(r); why != nil {
		c.renderError(w, why)
		return nil
	}
	session, err := c.app.SessionAs(r.Context(), c.login, clientName)
	switch {
	case err != nil:
		c.renderError(w, &errorPage{http.StatusServiceUnavailable, "The database did not answer", "Your access could not be checked, so nothing was done. The cause is in the console's terminal."})
	case session.Caller().Login == "":
		c.renderError(w, errNoUser)
	default:
		return &request{console: c, ctx: r.Context(), session: session, input: r.URL.Query()}
	}
	return nil
}

// page serves what show returns. Beside an error, that is as much of the page as could be made.
func (c *console) page(show func(*request) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := c.authenticate(w, r)
		if v == nil {
			return
		}
		f := layout{System: v.session.Manifest().System.Name, Login: c.login, Admin: v.isAdmin(), CSRF: c.browserAuth.csrf}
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
		v := c.authenticate(w, r)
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
		http.Redirect(w, r, c.browserAuth.folder+a.next+"?done="+id, http.StatusSeeOther)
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
