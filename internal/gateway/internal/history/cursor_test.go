package history

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
)

// FuzzHistoryCursor checks that a sealed cursor opens only for its own user, and that no edit makes it
// open as another place.
func FuzzHistoryCursor(f *testing.F) {
	id := serial.New()
	f.Add("ana", uint8(0), uint8(0), "")
	f.Add("Ana", uint8(0), uint8(0), "")
	f.Add("ana", uint8(9), uint8(1), "A")
	f.Add("", uint8(1), uint8(255), "")
	f.Add("ana", uint8(0), uint8(255), strings.Repeat("z", len(id)))
	f.Add("ana", uint8(0), uint8(255), strings.Repeat("z", len(id))+"\n")
	m, err := manifest.Parse(filepath.Join(f.TempDir(), manifest.FileName), []byte(`{"connections": {"main": "app.db"}}`), manifest.Options{})
	if err != nil {
		f.Fatal(err)
	}
	pools := &db.Pools{}
	f.Cleanup(func() { pools.CloseExcept() })
	store := state.New(m, pools)
	searchOf := func(login string) *Search { return &Search{m: m, store: store, caller: &policy.Caller{Login: login}} }
	sealed, err := searchOf("ana").sealCursor(f.Context(), id)
	if err != nil || strings.Contains(sealed, id) {
		f.Fatalf("%s was sealed as %s, %v", id, sealed, err)
	}
	f.Fuzz(func(t *testing.T, login string, at, cut uint8, put string) {
		given := sealed[:min(int(at), len(sealed))] + put + sealed[min(int(at)+int(cut), len(sealed)):]
		got, err := searchOf(login).openCursor(t.Context(), given)
		switch {
		case err != nil:
			if !errors.Is(err, errBadCursor) || login == "ana" && given == sealed {
				t.Errorf("%q: %v", given, err)
			}
		case got == given && len(got) == len(id) && strings.Trim(got, "0123456789abcdefghijklmnopqrstuvwxyz") == "":
		case got != id || login != "ana":
			t.Errorf("%q opened for %q as %q", given, login, got)
		}
	})
}
