package console

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/auth"
)

func TestLinkAndSessionExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &console{stores: storesInMemory(), folder: "/f/", open: "/", cookie: http.Cookie{Name: cookieName}}
		follow := func(link string) []*http.Cookie {
			w := httptest.NewRecorder()
			c.signIn(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, link, nil))
			answer := w.Result()
			defer answer.Body.Close()
			return answer.Cookies()
		}
		late, _ := newLink(t.Context(), c.links, c.open, auth.Visitor{Login: "ana"})
		prompt, _ := newLink(t.Context(), c.links, c.open, auth.Visitor{Login: "ana"})
		time.Sleep(linkLifetime - time.Second)
		cookies := follow(prompt)
		if len(cookies) != 1 || len(follow(prompt)) != 0 {
			t.Fatal("a link that is used in time must work once")
		}
		isOpen := func() bool {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/f/activity", nil)
			r.AddCookie(cookies[0])
			return c.visitOf(httptest.NewRecorder(), r, firstPage) != nil
		}
		time.Sleep(sessionLifetime - time.Second)
		if len(follow(late)) != 0 {
			t.Error("an old link let someone in")
		}
		if !isOpen() {
			t.Error("the session ended early")
		}
		if time.Sleep(time.Second); isOpen() {
			t.Error("the session outlived its lifetime")
		}
	})
}
