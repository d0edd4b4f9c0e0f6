package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/manifest"
)

// introspector asks the provider about a token, as RFC 7662 has it, or as Google's tokeninfo does.
type introspector struct {
	config   manifest.Introspection
	provider *provider
	client   *http.Client

	mu       sync.Mutex
	metadata metadata
	fetched  time.Time
}

func newIntrospector(config manifest.OAuth) *introspector {
	return &introspector{config: *config.Introspection, provider: newProvider(config), client: &http.Client{
		// A redirect would take the token and the secret to an address that nobody has named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (i *introspector) endpoint(ctx context.Context) (metadata, error) {
	if i.config.URL != "" {
		return metadata{Introspection: i.config.URL}, nil
	}
	i.mu.Lock()
	about, stale := i.metadata, time.Since(i.fetched) >= refreshAge
	i.mu.Unlock()
	if !stale {
		return about, nil
	}
	about, err := i.provider.discover(ctx, "introspection_endpoint")
	if err == nil {
		i.mu.Lock()
		i.metadata, i.fetched = about, time.Now()
		i.mu.Unlock()
	}
	return about, err
}

// ask returns what the provider says of an active token, or ErrInactive.
func (i *introspector) ask(ctx context.Context, bearer string) (jwt.MapClaims, error) {
	about, err := i.endpoint(ctx)
	if err != nil {
		return nil, err
	}
	request, err := i.request(ctx, about, bearer)
	if err != nil {
		return nil, err
	}
	payload, err := send[jwt.MapClaims](i.client, request)
	if i.config.Style == manifest.StyleTokenInfo {
		return fromTokenInfo(payload, err)
	}
	switch active, ok := payload["active"].(bool); {
	case err != nil:
		return nil, err
	case !ok:
		return nil, fmt.Errorf("%s did not say whether the token is active", about.Introspection)
	case !active:
		return nil, ErrInactive
	}
	return payload, nil
}

func (i *introspector) request(ctx context.Context, about metadata, bearer string) (*http.Request, error) {
	id, secret, methods := i.config.ClientID, i.config.ClientSecret, about.IntrospectionAuth
	form := url.Values{"token": {bearer}, "token_type_hint": {"access_token"}}
	basic := false
	switch {
	case i.config.Style == manifest.StyleTokenInfo:
		form = url.Values{"access_token": {bearer}}
	case secret == "":
		form.Set("client_id", id)
	case slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic"):
		form.Set("client_id", id)
		form.Set("client_secret", secret)
	default:
		basic = true
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, about.Introspection, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if basic {
		request.SetBasicAuth(url.QueryEscape(id), url.QueryEscape(secret)) // as RFC 6749 has it
	}
	return request, nil
}

// fromTokenInfo reads Google's answer, which is 400 for a token that is not active, and has its numbers as strings.
func fromTokenInfo(payload jwt.MapClaims, err error) (jwt.MapClaims, error) {
	if refused, ok := errors.AsType[*statusError](err); ok && refused.status == http.StatusBadRequest {
		return nil, ErrInactive
	} else if err != nil {
		return nil, err
	}
	if text(payload["exp"]) == "" {
		return nil, errors.New("the tokeninfo has no exp")
	}
	payload["exp"] = json.Number(text(payload["exp"]))
	return payload, nil
}
