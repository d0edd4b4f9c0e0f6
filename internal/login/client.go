package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/state"
)

// The ways in which a client proves itself at the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// Limits on clients. Anyone may register one, so until a user has consented to it, it is soon forgotten.
const (
	maxURLBytes     = 512
	maxRedirectURIs = 10
	maxNameRunes    = 64
	maxUnused       = 10_000
	unusedLife      = 24 * time.Hour
	usedLife        = 400 * 24 * time.Hour // longer than any grant
)

var grantTypes = []string{"authorization_code", "refresh_token"}

// client is a client's metadata, as RFC 7591 names it.
type client struct {
	ID            string   `json:"client_id"`
	Name          string   `json:"client_name,omitempty"`
	RedirectURIs  []string `json:"redirect_uris"`
	AuthMethod    string   `json:"token_endpoint_auth_method"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
	// Secret is the hash of a registered client's, but in the answer to its registration.
	Secret string `json:"client_secret,omitempty"`
}

// settle checks what a client says of itself, and leaves what Postern will do for it.
func (c *client) settle(config *manifest.Login) *oauthError {
	// A desktop client may list a scheme of its own beside addresses that will do.
	c.RedirectURIs = slices.DeleteFunc(c.RedirectURIs, func(uri string) bool {
		u, err := url.Parse(uri)
		return err == nil && !strings.HasPrefix(u.Scheme, "http") && !slices.Contains(config.RedirectSchemes, u.Scheme)
	})
	switch {
	case len(c.RedirectURIs) == 0 || len(c.RedirectURIs) > maxRedirectURIs || slices.ContainsFunc(c.RedirectURIs, func(uri string) bool { return !isSafeRedirect(uri, config) }):
		return &oauthError{"invalid_redirect_uri", "Give 1 to 10 redirect_uris of up to 512 bytes, with no fragment. Each is https, http on loopback, or of a scheme in auth.login.redirect_schemes."}
	case c.GrantTypes != nil && !slices.Contains(c.GrantTypes, grantTypes[0]) || c.ResponseTypes != nil && !slices.Contains(c.ResponseTypes, "code"):
		return &oauthError{"invalid_client_metadata", "A client must use the authorization code grant."}
	}
	name := []rune(strings.Join(strings.Fields(c.Name), " "))
	c.Name, c.GrantTypes, c.ResponseTypes = names.Printable(string(name[:min(len(name), maxNameRunes)])), grantTypes, []string{"code"}
	return nil
}

func isSafeRedirect(uri string, config *manifest.Login) bool {
	u, err := url.Parse(uri)
	return err == nil && len(uri) <= maxURLBytes && !strings.ContainsAny(uri, `#\ `) && names.Printable(uri) == uri && u.User == nil &&
		(manifest.CheckProviderURL(uri) == nil || slices.Contains(config.RedirectSchemes, u.Scheme))
}

func isLoopback(u *url.URL) bool {
	plain := url.URL{Scheme: "http", Host: u.Host}
	return manifest.CheckProviderURL(plain.String()) == nil
}

// hasRedirect reports whether a URI is one of the client's, letter for letter but for the port of one on loopback.
func (c *client) hasRedirect(uri string) bool {
	withoutPort := func(uri string) string {
		if u, err := url.Parse(uri); err == nil && u.Scheme == "http" && u.User == nil && isLoopback(u) {
			return strings.Replace(uri, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
		}
		return uri
	}
	return len(uri) <= maxURLBytes && slices.ContainsFunc(c.RedirectURIs, func(own string) bool { return withoutPort(own) == withoutPort(uri) })
}

// isDocument reports whether a client's id is the URL of its metadata.
func isDocument(id string) bool { return strings.Contains(id, "://") }

// auditName returns what the audit calls a client. The host of a document is proven, and any other name only claimed.
func (c *client) auditName() string {
	if isDocument(c.ID) {
		return auth.ClientName(c.ID)
	}
	return cmp.Or(c.Name, c.ID)
}

func (q *request) registrations(most int) state.Tickets[client] {
	return state.Tickets[client]{Store: q.app.Credentials().Store, Kind: "client", Most: most}
}

// keep has a registration outlast the grants of a user who has consented to it.
func (q *request) keep(ctx context.Context, c *client, user string) error {
	if isDocument(c.ID) {
		return nil
	}
	return q.registrations(state.MaxGrants).Put(ctx, c.ID, user, *c, usedLife)
}

var errUnknownClient = &oauthError{"invalid_client", "This application is not registered here, or its registration has expired. Remove this server from it, and add the server again."}

// findClient returns a client by its id. An *oauthError is the client's fault.
func (q *request) findClient(ctx context.Context, id string) (*client, error) {
	if !isDocument(id) {
		c, err := q.registrations(0).Get(ctx, id)
		if c == nil && err == nil {
			return nil, errUnknownClient
		}
		return c, err
	}
	c, err := q.documents.get(ctx, id)
	if err != nil { // whose words would tell what lies at an address
		q.app.Log.Warn("cannot use a client's metadata document", "client", id[:min(len(id), maxURLBytes)], "error", err)
		return nil, &oauthError{"invalid_client", "This application's metadata document cannot be used. It must be at a public https address, and name that address as its client_id."}
	}
	if refused := c.settle(q.config); refused != nil {
		return nil, refused
	}
	return c, nil
}

// register is the endpoint of RFC 7591.
func (q *request) register() {
	if q.isTooMany() {
		q.sendJSON(http.StatusTooManyRequests, oauthError{"too_many_requests", "Too many requests came from this address."})
		return
	}
	var c client
	err := json.NewDecoder(q.r.Body).Decode(&c)
	c.ID, c.Secret, c.AuthMethod = rand.Text(), "", cmp.Or(c.AuthMethod, authBasic)
	refused := c.settle(q.config)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		refused = &oauthError{"invalid_client_metadata", "The metadata may take up to 16 KiB."}
	} else if err != nil || !slices.Contains([]string{authNone, authBasic, authPost}, c.AuthMethod) {
		refused = &oauthError{"invalid_client_metadata", "Send a JSON object, whose token_endpoint_auth_method is none, client_secret_basic or client_secret_post."}
	}
	if refused != nil {
		q.sendJSON(http.StatusBadRequest, refused)
		return
	}
	answer := struct {
		client
		IssuedAt      int64 `json:"client_id_issued_at"`
		SecretExpires *int  `json:"client_secret_expires_at,omitempty"`
	}{client: c, IssuedAt: time.Now().Unix()}
	if c.AuthMethod != authNone {
		answer.Secret, answer.SecretExpires = rand.Text()+rand.Text(), new(0)
		c.Secret = auth.Hash(answer.Secret)
	}
	if err := q.registrations(maxUnused).Put(q.r.Context(), c.ID, "", c, unusedLife); err != nil {
		q.sendFailure(err)
		return
	}
	q.sendJSON(http.StatusCreated, answer)
}
