package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
)

func open(address string) (db.Driver, error) {
	server, err := dsn.Parse(address)
	if err != nil {
		return nil, err
	}
	options, at := server.Options, &url.URL{Host: server.Hosts}
	host := cmp.Or(at.Hostname(), "127.0.0.1")
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = server.User, server.Password, server.Database
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(at.Port(), "3306"))
	mode := cmp.Or(options["tls"], "preferred")
	if socket := options["socket"]; socket != "" {
		config.Net, config.Addr, mode = "unix", socket, cmp.Or(options["tls"], "false")
	}
	if mode != "false" {
		config.TLS, err = tlsConfig(mode, host, options)
		if err != nil {
			return nil, err
		}
	}
	config.AllowFallbackToPlaintext = mode == "preferred"
	config.AllowCleartextPasswords = options["cleartext_password"] != ""
	config.ClientFoundRows = true
	config.MultiStatements = true // for carriesBegin. An author's SQL is always prepared, and the server prepares no more than one statement
	config.MaxAllowedPacket = 0   // the server's own
	config.Logger = &mysql.NopLogger{}
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	return &dialect{connector: connector, zone: options["time_zone"]}, err
}

// readPEM takes off a byte order mark, behind which the first block would be passed over.
func readPEM(path string) ([]byte, error) {
	saved, err := os.ReadFile(path)
	if err == nil {
		saved, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	}
	return saved, err
}

func tlsConfig(mode, host string, options map[string]string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "true"}
	if path := options["tls_ca"]; path != "" {
		pem, err := readPEM(path)
		if err != nil {
			return nil, fmt.Errorf("reading tls_ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("the file of tls_ca holds no PEM certificate")
		}
	}
	if cert, key := options["tls_cert"], options["tls_key"]; cert != "" || key != "" {
		certPEM, certErr := readPEM(cert)
		keyPEM, keyErr := readPEM(key)
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		if cmp.Or(certErr, keyErr, err) != nil {
			return nil, errors.New("tls_cert and tls_key must name the PEM files of a certificate and its key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if mode == "verify-ca" {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

// verifyChain checks who signed a server's certificate, and not which host it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
