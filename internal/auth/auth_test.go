package auth

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/testkit"
)

func TestTokensOfARevokedClient(t *testing.T) {
	at := func(millis int64) time.Time {
		if millis == 0 {
			return time.Time{}
		}
		return time.UnixMilli(millis)
	}
	for name, c := range map[string]struct {
		revoked, confirmed, allowed, issued, signedIn int64
		works                                         bool
	}{
		"never revoked, no iat":         {works: true},
		"older":                         {revoked: 10_500, issued: 9000},
		"older, allowed and confirmed":  {revoked: 10_500, issued: 9000, allowed: 20_000, confirmed: 10_600},
		"older, with a later sign-in":   {revoked: 10_500, issued: 9000, signedIn: 11_000},
		"no iat, allowed":               {revoked: 10_500, allowed: 20_000, signedIn: 30_000},
		"in the same second":            {revoked: 10_500, issued: 10_900, allowed: 10_600},
		"on the very second":            {revoked: 10_000, issued: 10_000, allowed: 10_600},
		"a refresh":                     {revoked: 10_500, issued: 11_000, signedIn: 5000},
		"a refresh with no auth_time":   {revoked: 10_500, issued: 11_000},
		"signed in in the same second":  {revoked: 10_500, issued: 11_000, signedIn: 10_000},
		"signed in again":               {revoked: 10_500, issued: 11_000, signedIn: 11_000, works: true},
		"allowed":                       {revoked: 10_500, issued: 11_000, allowed: 20_000, works: true},
		"after the provider confirmed":  {revoked: 10_500, issued: 16_000, confirmed: 15_000, works: true},
		"before the provider confirmed": {revoked: 10_500, issued: 12_000, confirmed: 15_000},
	} {
		client := &state.Client{RevokedAt: at(c.revoked), ConfirmedAt: at(c.confirmed), AllowedAt: at(c.allowed)}
		err := checkClient(client, &Credential{IssuedAt: at(c.issued), AuthTime: at(c.signedIn)})
		if (err == nil) != c.works || err != nil && !errors.Is(err, ErrBadCredential) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestClientName(t *testing.T) {
	for id, want := range map[string]string{
		"desk": "desk", "urn:app:1": "urn:app:1", "https://": "https://",
		"https://Chat.example:8443/c.json": "chat.example", "https://chat.example@other.example/c": "other.example",
	} {
		if got := ClientName(id); got != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}

func TestRevokeCommand(t *testing.T) {
	m := &manifest.Manifest{Dir: t.TempDir()}
	tell := func(seconds int, argv ...string) (bool, error) {
		m.Settings.QueryTimeoutSeconds = seconds
		m.Auth.OAuth = &manifest.OAuth{Issuer: "https://id.example", RevokeCommand: argv}
		return Registry{Manifest: m}.notifyProvider(t.Context(), "ana", `$(x) "y"`)
	}
	if confirmed, err := tell(30); confirmed || err != nil {
		t.Errorf("with no command: %v, %v", confirmed, err)
	}
	if confirmed, err := tell(30, "./missing"); confirmed || !errors.Is(err, ErrProvider) {
		t.Errorf("with a missing program: %v, %v", confirmed, err)
	}
	confirmed, err := tell(30, testkit.NeedProgram(t, "tee"), "input.json")
	got, _ := os.ReadFile(filepath.Join(m.Dir, "input.json"))
	if want := `{"client_id":"$(x) \"y\"","issuer":"https://id.example","user":"ana"}` + "\n"; !confirmed || string(got) != want {
		t.Errorf("the command got %q: %v", got, err)
	}
	if confirmed, err := tell(1, testkit.NeedProgram(t, "sleep"), "600"); confirmed || !errors.Is(err, ErrProvider) || !strings.Contains(err.Error(), "stopped after") {
		t.Errorf("with a command that hangs: %v, %v", confirmed, err)
	}
}
