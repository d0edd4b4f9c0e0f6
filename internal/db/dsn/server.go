package dsn

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
)

// Server is the DSN of a PostgreSQL or MySQL database.
type Server struct {
	Engine         string
	User, Password string
	// Hosts is host:port as a URL spells it, or several with commas between them. It may be empty, or lack the port.
	Hosts    string
	Database string
	// Options are libpq's on PostgreSQL, with settings of the session. On MySQL they are those of [mysqlOptions] and
	// tls, tls_ca, tls_cert and tls_key.
	Options map[string]string
}

// hostsKey is the name under which a notation passes on Server.Hosts. No DSN can spell it.
const hostsKey = ""

// Parse reads a server's DSN in any notation.
func Parse(text string) (*Server, error) {
	w := recognize(text)
	if w.engine != Postgres && w.engine != MySQL {
		return nil, ErrUnknown
	}
	s, err := w.server()
	if err != nil {
		return nil, fmt.Errorf("the %s URL is not valid: %w", map[string]string{Postgres: "PostgreSQL", MySQL: "MySQL"}[w.engine], err)
	}
	return s, nil
}

func (w written) server() (*Server, error) {
	options, ok := w.read(w)
	if !ok {
		return nil, fmt.Errorf("write %s://user:password@host:port/database, and percent-encode any of @ / ? # %% in the password", w.engine)
	}
	s, asked := &Server{Engine: w.engine, Options: map[string]string{}}, &tlsRequest{written: w}
	for i, o := range options {
		isTLS, err := asked.take(squash(o.name), o.value)
		if !isTLS {
			err = s.take(o)
		}
		switch {
		case err == nil:
		case i > 0 && secretName().MatchString(options[i-1].name) && options[i-1].value != "": // it may be the password's own end
			return nil, fmt.Errorf("the option after the password %w", err)
		default:
			return nil, fmt.Errorf("the option %s %w", names.Quote(o.name), err)
		}
	}
	if err := asked.apply(s); err != nil {
		return nil, err
	}
	s.settleHost()
	if s.Engine == MySQL {
		return s, s.checkMySQL()
	}
	return s, nil
}

// take notes an option. Its error completes a sentence that starts with the option's name.
func (s *Server) take(o option) error {
	key := squash(o.name)
	switch name := commonNames[key]; {
	case o.name == hostsKey:
		s.Hosts = o.value
	case name == "user":
		s.User = o.value
	case name == "password":
		s.Password = o.value
	case name == "dbname":
		s.Database = o.value
	case name != "":
		s.Options[name] = o.value
	case slices.Contains(clientOptions, key):
	case s.Engine == MySQL:
		return s.takeMySQL(key, o.value)
	default:
		return s.takePostgres(key, o)
	}
	return nil
}

var plainHost = lazy.Regexp(`^[\w.-]+$`)

// settleHost moves a host and a port that were given as options to Hosts, where a URL can hold them.
func (s *Server) settleHost() {
	host, port := s.Options["host"], s.Options["port"]
	if s.Engine == MySQL && strings.HasPrefix(host, "/") {
		s.Options["socket"] = host
		delete(s.Options, "host")
		host = ""
	}
	if name, number, _ := strings.Cut(host, ":"); plainHost().MatchString(name) && number != "" && strings.Trim(number, "0123456789") == "" {
		host, port = name, number
	}
	if host == "" && port == "" || strings.ContainsAny(s.Hosts, ",%") || strings.Trim(port, "0123456789") != "" {
		return
	}
	given := &url.URL{Host: s.Hosts}
	host, port = cmp.Or(host, given.Hostname()), cmp.Or(port, given.Port())
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() && address.Zone() == "" {
		host = "[" + host + "]"
	} else if host != "" && !plainHost().MatchString(host) {
		return
	}
	s.Hosts = strings.TrimSuffix(host+":"+port, ":")
	delete(s.Options, "host")
	delete(s.Options, "port")
}

// String returns the normal form, with the password.
func (s *Server) String() string { return s.WithPassword(escape(s.Password)) }

// WithPassword returns the normal form with a text, as it is, in the password's place.
func (s *Server) WithPassword(text string) string {
	account := escape(s.User)
	if text != "" {
		account += ":" + text
	}
	if account != "" {
		account += "@"
	}
	address := s.Engine + "://" + account + s.Hosts
	if s.Database != "" || len(s.Options) > 0 {
		address += "/" + escape(s.Database)
	}
	var options []string
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		options = append(options, escape(name)+"="+strings.ReplaceAll(escape(s.Options[name]), "%2F", "/"))
	}
	return strings.TrimSuffix(address+"?"+strings.Join(options, "&"), "?")
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// Place names the database, without the account or any option.
func (s *Server) Place() string { return strings.TrimSuffix(s.Hosts+"/"+s.Database, "/") }

// OptionsMayHoldSecret reports whether a credential may be elsewhere than in Password.
func (s *Server) OptionsMayHoldSecret() bool {
	for name, text := range s.Options {
		if name != cleartextOption && secretName().MatchString(name+text) || strings.Contains(text, "@") {
			return true
		}
	}
	return false
}
