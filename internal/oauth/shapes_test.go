package oauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/manifest"
)

// shape is a token of a provider's, and "login client" or a part of the refusal.
type shape struct{ name, claims, want string }

func (s shape) check(t *testing.T, v *Verifier, bearer string) {
	t.Helper()
	c, err := v.Verify(t.Context(), bearer, audience)
	if err == nil && c.Login+" "+c.ClientID != s.want || err != nil && (!errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), s.want)) {
		t.Errorf("%s: got %+v and %v, want %q", s.name, c, err, s.want)
	}
}

func configOf(t *testing.T, members string) (config manifest.OAuth) {
	t.Helper()
	if err := json.Unmarshal([]byte(`{"issuer":"I",`+members+`}`), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestProvidersJWTs(t *testing.T) {
	keys := publish(t, map[string]string{"/keys": keySet}) + "/keys"
	for members, shapes := range map[string][]shape{
		`"audience":["guid"],"scopes":["api://guid/mcp","offline_access"],"user_claim":"oid"`: {
			{"Entra 2.0", `"iss":"I","aud":"guid","azp":"chat","oid":"o1","sub":"s","scp":"other mcp","ver":"2.0"`, "o1 chat"},
			{"Entra, its own client", `"iss":"I","aud":"guid","azp":"guid","oid":"o1","sub":"s","scp":"mcp"`, "o1 guid"},
			{"Entra, for an application", `"iss":"I","aud":"guid","azp":"chat","oid":"o1","sub":"o1","roles":["mcp"]`, "lacks one of"},
			{"Entra's ID token", `"iss":"I","aud":"guid","oid":"o1","sub":"s","nonce":"n"`, "ID token"},
			{"a short name outside scp", `"iss":"I","aud":"guid","azp":"chat","oid":"o1","sub":"s","scope":"mcp"`, "lacks one of"},
			{"the URL, which audience replaces", `"iss":"I","aud":"` + audience + `","azp":"chat","oid":"o1","sub":"s","scp":"mcp"`, "audience is not guid"},
		},
		`"audience":["api://guid"],"client_claim":"appid"`: {
			{"Entra 1.0", `"iss":"I","aud":"api://guid","appid":"chat","sub":"s","scp":"mcp"`, "s chat"},
			{"another claim", `"iss":"I","aud":"api://guid","azp":"chat","sub":"s"`, "no client in appid"},
		},
		`"audience":["authenticated","web"]`: {
			{"Supabase", `"iss":"I","aud":"authenticated","sub":"u","role":"authenticated","client_id":"chat","aal":"aal1"`, "u chat"},
			{"Supabase's own session", `"iss":"I","aud":"authenticated","sub":"u","role":"authenticated"`, "names no client"},
			{"no issuer", `"aud":"authenticated","sub":"u","client_id":"chat"`, "another issuer"},
			{"Google's ID token", `"iss":"I","aud":"web","azp":"web","sub":"1"`, "ID token"},
			{"a hybrid's ID token", `"iss":"I","aud":"web","azp":"android","sub":"1","at_hash":"h"`, "ID token"},
			{"Keycloak's ID token", `"iss":"I","aud":"web","azp":"chat","sub":"u","typ":"ID"`, "ID token"},
			{"Keycloak", `"iss":"I","aud":["web","account"],"azp":"chat","sub":"u","typ":"Bearer","nonce":"n","scope":"email"`, "u chat"},
		},
		`"client_claim":"aud","scopes":["mcp:use"]`: {
			{"Passport", `"aud":"9d1c","jti":"j","iat":1700000000.123456,"sub":"7","scopes":["mcp:use"]`, "7 9d1c"},
			{"Passport, for another use", `"aud":"9d1c","sub":"7","scopes":[]`, "lacks one of"},
			{"Passport, for a client alone", `"aud":"7","sub":"7","scopes":["mcp:use"]`, "subject is its client"},
			{"another issuer", `"iss":"J","aud":"9d1c","sub":"7","scopes":["mcp:use"]`, "another issuer"},
		},
		`"client_claim":"aud","audience":["3"]`: {
			{"Passport, a listed client", `"aud":["3"],"sub":"7","scopes":[]`, "7 3"},
			{"Passport, another client", `"aud":"4","sub":"7","scopes":[]`, "audience is not 3"},
		},
		`"scopes":["a","b"]`: {
			{"Okta", `"iss":"I","aud":"` + audience + `","cid":"chat","sub":"ana","scp":["b","a"]`, "ana chat"},
			{"Auth0", `"iss":"I","aud":["` + audience + `","I/userinfo"],"azp":"chat","sub":"auth0|1","scope":"openid a b"`, "auth0|1 chat"},
			{"one scope of two", `"iss":"I","aud":"` + audience + `","azp":"chat","sub":"ana","scope":"a bb"`, "lacks one of"},
		},
	} {
		config := configOf(t, members)
		config.JWKSURL = keys
		v := New(config)
		for _, s := range shapes {
			var claims jwt.MapClaims
			if err := json.Unmarshal([]byte(`{"exp":4102444800,`+s.claims+`}`), &claims); err != nil {
				t.Fatal(err)
			}
			signed, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims).SignedString(private)
			if err != nil {
				t.Fatal(err)
			}
			s.check(t, v, signed)
		}
	}
}

// echo is a provider whose answer is the token itself, with the status 400 if that names an error.
func echo(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.PostFormValue("access_token")
		if id, secret, _ := r.BasicAuth(); id == "postern" && secret == "s%2B%3A" {
			answer = r.PostFormValue("token")
		}
		if strings.Contains(answer, `"error"`) {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, "{"+answer+"}")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestProvidersOpaqueTokens(t *testing.T) {
	const (
		client     = `"introspection":{"client_id":"postern","client_secret":"s+:"}`
		doorkeeper = `"active":true,"scope":"mcp","client_id":"chat","iat":1700000000,"sub":7`
		bearer     = doorkeeper + `,"token_type":"Bearer"`
		google     = `"azp":"web","sub":"1","scope":"openid email","exp":"4102444800","expires_in":"3599","email":"a@b.example","email_verified":"true"`
	)
	address := echo(t)
	for members, shapes := range map[string][]shape{
		client + `,"scopes":["mcp"]`: {
			{"Doorkeeper", bearer + `,"exp":4102444800`, "7 chat"},
			{"Doorkeeper, with no expiry", bearer, "7 chat"},
			{"Doorkeeper's refresh token", doorkeeper, "refresh token"},
			{"a refresh token by name", bearer + `,"token_use":"refresh_token"`, "refresh token"},
			{"for another resource", bearer + `,"aud":"other"`, "audience is not"},
			{"another issuer", bearer + `,"iss":"J"`, "another issuer"},
			{"active past its expiry", bearer + `,"exp":1700000001`, "expired"},
			{"bound to a key", bearer + `,"cnf":{"jkt":"k"}`, "bound to a key"},
			{"not active", `"active":false`, "not active"},
		},
		client + `,"user_claim":"username"`: {
			{"for this resource", `"active":true,"aud":"` + audience + `","client_id":"chat","username":"ana"`, "ana chat"},
			{"for anything", bearer, "names no audience"},
		},
		client + `,"audience":["chat"]`:  {{"a listed client", bearer, "7 chat"}},
		client + `,"audience":["other"]`: {{"another client", bearer, "audience is not other"}},
		`"introspection":{"style":"tokeninfo"},"audience":["web"],"user_claim":"email"`: {
			{"Google", google + `,"aud":"web"`, "a@b.example web"},
			{"Google, for another app", google + `,"aud":"game"`, "audience is not web"},
			{"Google, expired", `"error":"invalid_token"`, "not active"},
		},
	} {
		config := configOf(t, members)
		config.Introspection.URL = address
		v := New(config)
		for _, s := range shapes {
			s.check(t, v, s.claims)
		}
	}
}

func TestAFaultOfIntrospectionIsNotTheTokens(t *testing.T) {
	moved := publish(t, map[string]string{"/": "-> " + echo(t)})
	for _, c := range [][3]string{
		{echo(t), `"error":"invalid_client"`, "status 400"}, {echo(t), `"active":"true"`, "did not say"}, {echo(t), `<`, "invalid character"},
		{moved, `"active":true`, "status 302"}, {"", "any", "has no introspection_endpoint"},
	} {
		issuer := publish(t, map[string]string{"/.well-known/openid-configuration": `{"issuer":"ORIGIN"}`})
		v := New(manifest.OAuth{Issuer: issuer, Introspection: &manifest.Introspection{URL: c[0], ClientID: "postern", ClientSecret: "s+:"}})
		if _, err := v.Verify(t.Context(), c[1], audience); errors.Is(err, ErrInvalid) || !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("got %v, want the fault %q laid on the provider", err, c[2])
		}
	}
}
