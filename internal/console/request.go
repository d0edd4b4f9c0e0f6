package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/refusal"
)

// request is one request of the signed-in person, as the manifest and the database have them now.
type request struct {
	*console
	*visit
	ctx     context.Context
	session *gateway.Session
	input   url.Values // the query of a page, or the fields of a form
	typed   url.Values // the fields of the form that has just been refused, if any
	done    *notice    // the outcome of the form that has just been sent, if any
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

// authenticate returns the request for a name or, having answered it, nil.
func (c *console) authenticate(w http.ResponseWriter, r *http.Request, name string) *request {
	s := c.visitOf(w, r, name)
	if s == nil {
		return nil
	}
	session, err := c.app.SessionAs(r.Context(), s.Login, clientName)
	switch {
	case err != nil:
		c.renderError(w, errNoAnswer)
	case session.Caller().Login == "":
		c.renderError(w, errNoUser)
	case !auth.IsOf(s.Person, session.Caller().ID): // the login is someone else's now
		c.turnAway(w, r, name)
	default:
		return &request{console: c, visit: s, ctx: r.Context(), session: session, input: r.URL.Query()}
	}
	return nil
}

// page serves a page. Beside an error, that is as much of it as could be made.
func (c *console) page(w http.ResponseWriter, r *http.Request, name string) {
	v := c.authenticate(w, r, name)
	if v == nil {
		return
	}
	f := layout{System: v.session.Manifest().System.Name, Login: v.Login, Admin: v.isAdmin(), CSRF: v.csrf(), Once: rand.Text()}
	if result, err := v.takeOutcome(v.input.Get("done")); err != nil {
		f.Notices = append(f.Notices, c.failure(err))
	} else if result != nil {
		f.Notices, v.typed = append(f.Notices, result.Notice), result.Typed
		v.done = &result.Notice
	}
	v.input.Del("done")
	f.Back = base64.RawURLEncoding.EncodeToString([]byte(cmp.Or(v.input.Get("back"), name+"?"+v.input.Encode())))
	var err error
	f.Page, err = pages[name](v)
	if err != nil {
		f.Notices = append(f.Notices, c.failure(err))
	}
	v.addStatus(&f)
	c.render(w, http.StatusOK, f)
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
	return notice{Failed: true, Text: "Something went wrong. The cause is in Postern's log."}
}

func sentence(text string) string {
	text = forPerson(text)
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	if !strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?") {
		text += "."
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
