package login

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/manifest"
)

const (
	documentID   = "https://example.com/client.json"
	documentText = `{"client_id": "` + documentID + `", "client_name": "Chat", "redirect_uris": ["https://example.com/back"]}`
	// publicAddress is only ever a text: the dialer here leads to a server on loopback.
	publicAddress = "93.184.216.34"
)

// publisher is a site whose name resolves to some addresses. It counts the dials, which all reach its own server.
type publisher struct {
	*documents
	dials []string
}

func newPublisher(t *testing.T, addresses string, serve http.HandlerFunc) *publisher {
	site, p := httptest.NewTLSServer(serve), &publisher{}
	t.Cleanup(site.Close)
	p.documents = newDocuments(network{
		resolve: func(context.Context, string, string) (addrs []netip.Addr, _ error) {
			for text := range strings.FieldsSeq(addresses) {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			return addrs, nil
		},
		dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			p.dials = append(p.dials, address)
			return new(net.Dialer).DialContext(ctx, "tcp", site.Listener.Addr().String())
		},
	})
	p.client.Transport.(*http.Transport).TLSClientConfig = site.Client().Transport.(*http.Transport).TLSClientConfig
	return p
}

func sending(text string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		fmt.Fprint(w, text)
	}
}

func TestADocumentComesOnlyFromAPublicAddress(t *testing.T) {
	for _, addresses := range []string{
		"", "127.0.0.1", "::1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "0.1.2.3", "198.18.0.1", "224.0.0.1", "255.255.255.255",
		"fe80::1", "fd00::1", "::", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "2001::1", publicAddress + " 10.0.0.1",
	} {
		p := newPublisher(t, addresses, sending(documentText))
		if c, err := p.get(t.Context(), documentID); err == nil || len(p.dials) > 0 {
			t.Errorf("%s: got %v after dialling %v", addresses, c, p.dials)
		}
	}
	p := newPublisher(t, publicAddress, sending(documentText))
	for _, id := range []string{
		"http://example.com/client.json", "https://example.com", "https://example.com/", "https://u@example.com/c", "https://example.com/a/../c", "https://example.com/c#", "file:///c",
		"https://example.com/" + strings.Repeat("c", maxURLBytes),
	} {
		if _, err := p.get(t.Context(), id); err == nil || len(p.dials) > 0 {
			t.Errorf("%s was fetched", id)
		}
	}
	for range 2 {
		if c, err := p.get(t.Context(), documentID); err != nil || c.Name != "Chat" || fmt.Sprint(p.dials) != "["+publicAddress+":443]" {
			t.Errorf("got %v and %v after dialling %v", c, err, p.dials)
		}
	}
}

func TestADocumentIsHeldToItsLimits(t *testing.T) {
	with := func(members string) http.HandlerFunc { return sending(`{` + members + `,` + documentText[1:]) }
	for want, serve := range map[string]http.HandlerFunc{
		"status 302":        http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP,
		"over 8 KiB":        sending(strings.Repeat(" ", maxDocumentBytes) + documentText),
		"no JSON":           sending("<html>"),
		"another client_id": sending(strings.Replace(documentText, "client.json", "other.json", 1)),
		"no client_name":    sending(strings.Replace(documentText, "Chat", "", 1)),
		"public client":     with(`"client_secret": "s"`),
		"not that of":       with(`"token_endpoint_auth_method": "private_key_jwt"`),
		"Timeout":           func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		p := newPublisher(t, publicAddress, serve)
		if want == "Timeout" {
			p.client.Timeout = 50 * time.Millisecond
		}
		if _, err := p.get(t.Context(), documentID); err == nil || !strings.Contains(err.Error(), want) || len(p.dials) > 1 {
			t.Errorf("want %q, got %v after dialling %v", want, err, p.dials)
		}
	}
	p := newPublisher(t, publicAddress, sending(documentText, "Cache-Control", "public, no-store"))
	for range 2 {
		if _, err := p.get(t.Context(), documentID); err != nil {
			t.Fatal(err)
		}
	}
	if len(p.dials) != 2 {
		t.Error("a document was kept that must not be")
	}
}

func TestRedirectsMatchExactly(t *testing.T) {
	c := client{RedirectURIs: []string{"https://chat.example/back?a=1", "http://127.0.0.1/cb", "http://localhost:3000/cb", "http://[::1]:1/cb"}}
	for uri, want := range map[string]bool{
		"https://chat.example/back?a=1": true, "http://127.0.0.1:5555/cb": true, "http://localhost/cb": true, "http://localhost:1/cb": true, "http://[::1]:9/cb": true,
		"https://chat.example/back": false, "https://chat.example/back?a=1&b": false, "https://CHAT.example/back?a=1": false, "https://chat.example:444/back?a=1": false,
		"http://chat.example/back?a=1": false, "http://127.0.0.1:5555/cb/": false, "http://127.0.0.1:5555/cb#": false, "http://127.0.0.2/cb": false,
		"http://127.0.0.1:80@chat.example/cb": false, "http://127.0.0.1.chat.example/cb": false, "https://127.0.0.1/cb": false, "": false,
	} {
		if c.hasRedirect(uri) != want {
			t.Errorf("%s: want %t", uri, want)
		}
	}
}

func TestWhichRedirectsCanBeRegistered(t *testing.T) {
	config := &manifest.Login{RedirectSchemes: manifest.Names{"cursor"}}
	for uris, want := range map[string]string{
		"https://chat.example/back http://localhost:1/ cursor://app/back": "https://chat.example/back http://localhost:1/ cursor://app/back",
		"vscode://app/back https://chat.example/back":                     "https://chat.example/back",
		"vscode://app/back": "", "javascript:alert(1)": "", "http://chat.example/": "", "https://chat.example/#a": "", "https://u@chat.example/": "", "/back": "", "": "",
		`https://chat.example\@a.example/`: "", "https://chat.example/back http://chat.example/": "", strings.Repeat("https://a.example/ ", 11): "",
	} {
		c := client{RedirectURIs: strings.Fields(uris)}
		if refused := c.settle(config); (refused == nil) != (want != "") || refused == nil && strings.Join(c.RedirectURIs, " ") != want {
			t.Errorf("%s: left %v, with %v", uris, c.RedirectURIs, refused)
		}
	}
}
