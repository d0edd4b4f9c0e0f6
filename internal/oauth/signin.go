package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/manifest"
)

// SignIn is Postern as a client of an OpenID Connect provider. It learns who someone is, and keeps none of the provider's
// tokens. It is safe for concurrent use.
type SignIn struct {
	config   manifest.Login
	provider *provider
	verifier *Verifier

	mu       sync.Mutex
	metadata metadata
	fetched  time.Time
}

// NewSignIn connects to nothing until someone signs in.
func NewSignIn(config manifest.Login) *SignIn {
	tokens := manifest.OAuth{Issuer: config.Issuer, UserClaim: config.UserClaim}
	return &SignIn{config: config, provider: newProvider(tokens), verifier: New(tokens)}
}

// Attempt is one person's way to the provider and back. All but Callback are random, and kept in their browser.
type Attempt struct{ Callback, State, Nonce, Verifier string }

func (s *SignIn) client(ctx context.Context, callback string) (*oauth2.Config, metadata, error) {
	s.mu.Lock()
	about, stale := s.metadata, time.Since(s.fetched) >= refreshAge
	s.mu.Unlock()
	if stale {
		fresh, err := s.provider.discover(ctx, "authorization_endpoint", "token_endpoint")
		if err != nil {
			return nil, about, err
		}
		s.mu.Lock()
		about, s.metadata, s.fetched = fresh, fresh, time.Now()
		s.mu.Unlock()
	}
	endpoint := oauth2.Endpoint{AuthURL: about.Authorization, TokenURL: about.Token, AuthStyle: oauth2.AuthStyleInHeader}
	if s.config.ClientSecret == "" || about.AuthMethods != nil && !slices.Contains(about.AuthMethods, "client_secret_basic") {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	scopes := []string(s.config.Scopes)
	switch claim := s.config.UserClaim; {
	case scopes != nil || claim == "sub":
	case claim == "email":
		scopes = []string{"email"}
	default:
		scopes = []string{"profile"}
	}
	if !slices.Contains(scopes, "openid") {
		scopes = append([]string{"openid"}, scopes...)
	}
	return &oauth2.Config{ClientID: s.config.ClientID, ClientSecret: s.config.ClientSecret, Endpoint: endpoint, RedirectURL: callback, Scopes: scopes}, about, nil
}

// URL returns where a person signs in.
func (s *SignIn) URL(ctx context.Context, a Attempt) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	client, _, err := s.client(ctx, a.Callback)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(a.State, oauth2.S256ChallengeOption(a.Verifier), oauth2.SetAuthURLParam("nonce", a.Nonce)), nil
}

// Finish takes the query with which the provider has sent a person back, and returns their login. An error has no token.
func (s *SignIn) Finish(ctx context.Context, a Attempt, query url.Values) (login string, err error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, s.provider.client), fetchTimeout)
	defer cancel()
	client, about, err := s.client(ctx, a.Callback)
	if err != nil {
		return "", err
	}
	if (query.Has("iss") || about.SendsIssuer) && query.Get("iss") != s.config.Issuer {
		return "", errors.New("the answer does not name the issuer")
	}
	token, err := client.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(a.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", fmt.Errorf("the provider refused the code with status %d and %.64q", refused.Response.StatusCode, refused.ErrorCode)
	} else if err != nil {
		return "", err
	}
	idToken, _ := token.Extra("id_token").(string)
	claims, err := s.verifier.parse(ctx, idToken)
	if err == nil {
		err = s.checkIDToken(claims, a.Nonce)
	}
	if err != nil {
		return "", fmt.Errorf("the ID token: %s", strings.TrimPrefix(err.Error(), ErrInvalid.Error()+": "))
	}
	if _, err := userOf(claims, s.config.UserClaim); err != nil && about.UserInfo != "" { // some providers put no profile in it
		profile, err := get[jwt.MapClaims](ctx, client.Client(ctx, token), about.UserInfo)
		if err != nil || text(profile["sub"]) != text(claims["sub"]) {
			return "", errors.Join(errors.New("the provider gave no profile of the same subject"), err)
		}
		claims = profile
	}
	login, err = userOf(claims, s.config.UserClaim)
	if err != nil {
		return "", fmt.Errorf("%w: %s", ErrNoLogin, strings.TrimPrefix(err.Error(), ErrInvalid.Error()+": "))
	}
	return login, nil
}

// ErrNoLogin means that someone has signed in, and that the provider has not vouched for the claim that names users.
var ErrNoLogin = errors.New("the provider's profile names no user")

func (s *SignIn) checkIDToken(claims jwt.MapClaims, nonce string) error {
	audiences, _ := claims.GetAudience() // empty if it is malformed
	expires, _ := instant(claims["exp"])
	switch party := text(claims["azp"]); {
	case claims["iss"] != s.config.Issuer:
		return errors.New("it is from another issuer")
	case !slices.Contains(audiences, s.config.ClientID) || party != s.config.ClientID && (party != "" || len(audiences) > 1):
		return errors.New("it is for another client")
	case !time.Now().Before(expires):
		return errors.New("it has expired")
	case claims["nonce"] != nonce:
		return errors.New("it is from another sign-in")
	case text(claims["sub"]) == "":
		return errors.New("it has no subject")
	}
	return nil
}
