package scaffold

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/lazy"
)

const (
	passwordVariable = "POSTERN_DB_PASSWORD"
	dsnVariable      = "POSTERN_DB"
)

// connection is a DSN as a manifest may hold it.
type connection struct {
	dsn  string
	name string // of the database, for people
	note string // what was kept out of dsn, or ""
}

// secretOption finds an option that may hold a credential.
var secretOption = lazy.Regexp(`(?i)pass|pwd|secret|token`)

// newConnection takes a resolved DSN, and the folder of the manifest.
func newConnection(address, dir string) connection {
	if path := dsn.SQLitePath(address); path != "" {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		if relative, err := filepath.Rel(dir, path); err == nil { // fails across drives
			address = filepath.ToSlash(relative) + strings.TrimPrefix(address, path)
		}
		return connection{dsn: address, name: name}
	}
	u, err := url.Parse(address)
	if err != nil || mayHideSecret(u) {
		return connection{dsn: "${" + dsnVariable + "}", note: "The DSN may hold a password, so it is not in the manifest. Set " + dsnVariable + " to the DSN."}
	}
	c := connection{dsn: address, name: strings.TrimPrefix(u.Path, "/")}
	if _, has := u.User.Password(); has {
		u.User = url.User(u.User.Username())
		c.dsn = strings.Replace(u.String(), "@", ":${"+passwordVariable+"}@", 1)
		c.note = "The password is not in the manifest. Set " + passwordVariable + " to it, percent-encoded as in a URL."
	}
	return c
}

// mayHideSecret reports whether a password may be elsewhere than in u.User: in an option, or spilled
// past the host by an unescaped /, ? or #.
func mayHideSecret(u *url.URL) bool {
	options, err := url.QueryUnescape(u.RawQuery)
	return err != nil || secretOption().MatchString(options) || strings.Contains(u.Path+options+u.Fragment, "@")
}

// MayHoldSecret reports whether a resolved DSN is unfit to be written to a file or printed.
func MayHoldSecret(address string) bool {
	if path := dsn.SQLitePath(address); path != "" {
		return secretOption().MatchString(strings.TrimPrefix(address, path))
	}
	return newConnection(address, "").note != ""
}
