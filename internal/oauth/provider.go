package oauth

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/MicahParks/jwkset"

	"github.com/postern/postern/internal/manifest"
)

const (
	maxDocumentBytes = 1 << 20
	maxRedirects     = 3
	minRSABits       = 2048
)

// key is one of the provider's signing keys.
type key struct {
	id        string
	algorithm string // "" if the provider does not tie the key to one
	public    crypto.PublicKey
}

// provider reads the documents that an issuer publishes.
type provider struct {
	issuer, jwksURL string
	client          *http.Client
}

func newProvider(config manifest.OAuth) *provider {
	return &provider{config.Issuer, config.JWKSURL, &http.Client{
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return errors.New("too many redirects")
			}
			return checkLink(via[len(via)-1].URL.String(), next.URL.String())
		},
	}}
}

// checkLink refuses a step from one of the provider's documents to an address that is less safe.
func checkLink(from, to string) error {
	if err := manifest.CheckProviderURL(to); err != nil {
		return fmt.Errorf("the address that it points to %w", err)
	}
	isTLS := func(address string) bool { return strings.HasPrefix(strings.ToLower(address), "https:") }
	if isTLS(from) && !isTLS(to) {
		return errors.New("the address that it points to must use https")
	}
	return nil
}

func (p *provider) fetchKeys(ctx context.Context) ([]key, error) {
	address := p.jwksURL
	if address == "" {
		about, err := p.discover(ctx, "jwks_uri")
		if err != nil {
			return nil, err
		}
		address = about.Keys
	}
	set, err := get[struct {
		Keys []json.RawMessage `json:"keys"`
	}](ctx, p.client, address)
	if err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s is not a key set", address)
	}
	// A set with no usable key is still the provider's word: it replaces the keys that it withdraws.
	var keys []key
	for _, raw := range set.Keys {
		if k, ok := signingKey(raw); ok {
			keys = append(keys, k)
		}
	}
	return keys, nil
}

// signingKey passes over a key that is weak, symmetric, meant for encryption or of an unknown kind.
func signingKey(raw json.RawMessage) (k key, ok bool) {
	// Validation compares a key with its certificates, which add nothing to the trust in its address.
	jwk, err := jwkset.NewJWKFromRawJSON(raw, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
	if err != nil {
		return key{}, false
	}
	about := jwk.Marshal()
	if (about.USE != "" && about.USE != jwkset.UseSig) || (len(about.KEYOPS) > 0 && !slices.Contains(about.KEYOPS, jwkset.KeyOpsVerify)) {
		return key{}, false
	}
	switch public := jwk.Key().(type) {
	case *rsa.PublicKey:
		ok = public.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey, ed25519.PublicKey:
		ok = true
	}
	return key{about.KID, string(about.ALG), jwk.Key()}, ok
}

// metadata is what a provider publishes of itself.
type metadata struct {
	Issuer        string   `json:"issuer"`
	Keys          string   `json:"jwks_uri"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	UserInfo      string   `json:"userinfo_endpoint"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
	SendsIssuer   bool     `json:"authorization_response_iss_parameter_supported"`

	Introspection     string   `json:"introspection_endpoint"`
	IntrospectionAuth []string `json:"introspection_endpoint_auth_methods_supported"`
}

// check refuses metadata that lacks one of some links, or has one that is less safe than its own address.
func (m metadata) check(address string, needed []string) error {
	links := map[string]string{"jwks_uri": m.Keys, "authorization_endpoint": m.Authorization, "token_endpoint": m.Token, "userinfo_endpoint": m.UserInfo}
	if slices.Contains(needed, "introspection_endpoint") { // which some providers keep on an inner network
		links["introspection_endpoint"] = m.Introspection
	}
	for name, link := range links {
		if link == "" && slices.Contains(needed, name) {
			return fmt.Errorf("%s has no %s", address, name)
		} else if err := checkLink(address, link); err != nil && link != "" {
			return fmt.Errorf("%s: %w", address, err)
		}
	}
	return nil
}

// discover returns the first metadata document that names this issuer, and has some links.
func (p *provider) discover(ctx context.Context, needed ...string) (metadata, error) {
	issuer, err := url.Parse(p.issuer)
	if err != nil {
		return metadata{}, err
	}
	origin, path := issuer.Scheme+"://"+issuer.Host, strings.TrimSuffix(issuer.EscapedPath(), "/")
	var faults []string
	for _, address := range slices.Compact([]string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
	}) {
		about, err := get[metadata](ctx, p.client, address)
		if err == nil && about.Issuer != p.issuer {
			err = fmt.Errorf("%s names the issuer %.200q, and the manifest's is %q", address, about.Issuer, p.issuer)
		} else if err == nil {
			err = about.check(address, needed)
		}
		if err == nil {
			return about, nil
		}
		faults = append(faults, err.Error())
	}
	return metadata{}, errors.New(strings.Join(faults, "; "))
}

func get[T any](ctx context.Context, client *http.Client, address string) (document T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return document, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	return send[T](client, request)
}

// statusError is an answer other than 200.
type statusError struct {
	address string
	status  int
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answered with status %d", e.address, e.status)
}

func send[T any](client *http.Client, request *http.Request) (document T, err error) {
	address := request.URL.String()
	response, err := client.Do(request)
	if err != nil {
		return document, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return document, &statusError{address, response.StatusCode}
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	if len(body) > maxDocumentBytes {
		return document, fmt.Errorf("%s is over 1 MiB", address)
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		err = decoder.Decode(&document)
	}
	if err != nil {
		return document, fmt.Errorf("reading %s: %w", address, err)
	}
	return document, nil
}
