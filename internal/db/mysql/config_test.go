package mysql

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTLSModesCheckWhatTheyPromise(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		mode, host, ca string
		connects       bool
	}{
		{"skip-verify", "other.test", "", true},
		{"verify-ca", "127.0.0.1", "", false},
		{"verify-ca", "other.test", ca, true},
		{"true", "127.0.0.1", "", false},
		{"true", "other.test", ca, false},
		{"true", "127.0.0.1", ca, true},
	} {
		config, err := tlsConfig(c.mode, c.host, map[string]string{"tls_ca": c.ca})
		if err != nil {
			t.Fatal(err)
		}
		conn, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		if err == nil {
			_ = conn.Close()
		}
		if (err == nil) != c.connects || err != nil && connectHint(err) != "its TLS certificate is not trusted" {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnAuthorityAsPeopleSaveIt(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	plain := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, text := range map[string]string{"BOM": "\ufeff" + plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "UTF-16": wide, "a heading": "# Ours\n" + plain} {
		path := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := tlsConfig("verify-ca", "db", map[string]string{"tls_ca": path})
		if err == nil {
			err = verifyChain([]*x509.Certificate{server.Certificate()}, config.RootCAs)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
