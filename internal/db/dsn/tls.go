package dsn

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/postern/postern/internal/paths"
)

// A tlsLevel is how much a connection is protected. Each promises all that the one before does.
type tlsLevel uint8

const (
	unsaid tlsLevel = iota
	disabled
	allowed
	preferred
	required
	verifyCA
	verifyFull
)

// tlsModes are the drivers' words for the levels, as squash leaves them.
var tlsModes = map[string]tlsLevel{
	"disable": disabled, "disabled": disabled, "none": disabled, "allow": allowed, "prefer": preferred, "preferred": preferred,
	"require": required, "required": required, "skipverify": required, "noverify": required, "trust": required,
	"verifyca": verifyCA, "verifyfull": verifyFull, "verifyidentity": verifyFull,
}

// tlsSpelling is how an engine's normal form has the options of TLS.
type tlsSpelling struct {
	mode, ca, cert, key string
	levels              [verifyFull + 1]string
}

var tlsSpellings = map[string]tlsSpelling{
	Postgres: {"sslmode", "sslrootcert", "sslcert", "sslkey", [...]string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}},
	MySQL:    {"tls", "tls_ca", "tls_cert", "tls_key", [...]string{"", "false", "preferred", "preferred", "skip-verify", "verify-ca", "true"}},
}

// tlsSwitches gives the level that each of these options asks for when it is on. Off, it asks for nothing.
var tlsSwitches = map[string]tlsLevel{
	"requiressl": required, "ssldisabled": disabled, "verifyservercertificate": verifyCA, "sslverifycert": verifyCA,
	"sslverifyidentity": verifyFull, "sslcheckhostname": verifyFull, "sslverifyservercert": verifyFull, "sslverify": verifyFull,
}

// tlsRequest gathers what a DSN's options ask of TLS. The most that any of them asks for holds.
type tlsRequest struct {
	written
	level tlsLevel
	// usual is the level that the notation's driver takes an option to imply, unless another says more exactly.
	usual         tlsLevel
	off           bool // an option turns TLS off
	trustsAny     bool // an option turns the check of the certificate off
	ca, cert, key string
}

// take reports whether an option is one of TLS. Its error completes a sentence that starts with the option's name.
func (r *tlsRequest) take(key, text string) (bool, error) {
	switch key {
	case "sslmode", "tls", "ssl", "usessl":
		return true, r.takeMode(key, text)
	case "sslrootcert", "sslca", "rootcertificate", "serversslcert":
		r.ca = text
	case "tlsca":
		r.ca, r.usual = text, verifyFull
	case "sslcert", "tlscert":
		r.cert = text
	case "sslkey", "tlskey":
		r.key = text
	case "sslidentity":
		return true, errors.New("is not supported; give the client's certificate and key as PEM files, in sslcert and sslkey")
	case "sslaccept":
		switch text {
		case "strict":
			r.ask(verifyFull)
		case "accept_invalid_certs":
			r.trustsAny = true
		default:
			return true, errors.New("must be strict or accept_invalid_certs")
		}
	case "sslfactory":
		if text != "org.postgresql.ssl.NonValidatingFactory" {
			return true, errUnsupported
		}
		r.trustsAny = true
	case "trustservercertificate":
		r.trustsAny = r.trustsAny || isOn(text)
	default:
		level, ok := tlsSwitches[key]
		if ok && !isOn(text) && !isOff(text) {
			return true, errors.New("must be true or false")
		}
		if ok && isOn(text) {
			r.ask(level)
		}
		return ok, nil
	}
	return true, nil
}

func (r *tlsRequest) takeMode(key, text string) error {
	var node struct{ RejectUnauthorized *bool }
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	switch level := tlsModes[squash(text)]; {
	case level != unsaid:
		r.ask(level)
	case isOff(text):
		r.ask(disabled)
	case isOn(text) && key == "tls":
		r.ask(verifyFull)
	case isOn(text):
		r.ask(required)
		if r.jdbc && r.scheme != "mysql" {
			r.usual = verifyFull
		}
	case strings.HasPrefix(text, "{") && decoder.Decode(&node) == nil:
		r.ask(required)
		if node.RejectUnauthorized == nil || *node.RejectUnauthorized {
			r.ask(verifyFull)
		}
	case r.engine == MySQL && key == "tls":
		return errors.New("must be true, verify-ca, skip-verify, preferred or false")
	default:
		return errors.New("must be disable, prefer, require, verify-ca or verify-full")
	}
	return nil
}

func (r *tlsRequest) ask(level tlsLevel) {
	r.level, r.off = max(r.level, level), r.off || level == disabled
}

// apply writes the request into a server's options.
func (r *tlsRequest) apply(s *Server) error {
	keyOutside := s.Engine == Postgres && os.Getenv("PGSSLKEY") != ""
	if r.cert != "" && r.key == "" && r.ca == "" && !keyOutside { // Prisma's name for the authority
		r.ca, r.cert = r.cert, ""
		if r.trustsAny {
			r.ca, r.level = "", max(r.level, required)
		}
	}
	level := r.level
	switch {
	case r.off && (level >= required || r.usual != unsaid):
		return errors.New("one option turns TLS off, and another asks for it")
	case r.off:
		level = disabled
	case r.usual != unsaid && level != verifyCA && !r.trustsAny:
		level = r.usual
	case r.ca != "" && s.Options["service"] == "": // whose file may ask for more
		level = max(level, verifyCA)
	case r.cert != "" && s.Engine == MySQL:
		level = max(level, required)
	}
	if s.Engine == Postgres && r.level == unsaid && level != unsaid { // what is only implied must not undercut the environment
		level = max(level, tlsModes[squash(os.Getenv("PGSSLMODE"))])
	}
	spelling := tlsSpellings[s.Engine]
	for name, text := range map[string]string{spelling.mode: spelling.levels[level], spelling.ca: r.ca, spelling.cert: r.cert, spelling.key: r.key} {
		if text != "" && (name == spelling.mode || !r.off) {
			s.Options[name] = text
		}
	}
	return nil
}

// locateFiles finds the certificates whose paths do not start from the working directory.
func (s *Server) locateFiles(dir string) {
	spelling := tlsSpellings[s.Engine]
	for _, name := range []string{spelling.ca, spelling.cert, spelling.key} {
		if path := s.Options[name]; path != "" && path != "system" && !filepath.IsAbs(path) && !exists(path) {
			s.Options[name] = cmp.Or(firstThat(exists, paths.Resolve(dir, path), besidePrisma(dir, path)), path)
		}
	}
}
