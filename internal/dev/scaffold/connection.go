package scaffold

import (
	"path/filepath"
	"strings"

	"os"

	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/manifest"
)

const (
	passwordVariable = "POSTERN_DB_PASSWORD"
	dsnVariable      = "POSTERN_DB"
	// AppVariable is where most frameworks keep an application's DSN.
	AppVariable = "DATABASE_URL"
)

// connection is a DSN as a manifest may hold it.
type connection struct {
	dsn  string
	name string // of the database, for people
	note string // what was kept out of dsn, or ""
}

// newConnection takes a DSN as it was given and as it was resolved, and the folder of the manifest.
func newConnection(given, address, dir string) connection {
	if path := dsn.SQLitePath(address); path != "" {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		if relative, err := filepath.Rel(dir, path); err == nil { // fails across drives
			address = filepath.ToSlash(relative) + strings.TrimPrefix(address, path)
		}
		return connection{dsn: address, name: name}
	}
	server, err := dsn.Parse(address)
	if err != nil {
		server = &dsn.Server{}
	}
	c, variable := connection{dsn: address, name: server.Database}, manifest.VariableIn(given)
	if variable == "" && given == os.Getenv(AppVariable) && dsn.MayHoldSecret(address) {
		variable = AppVariable
	}
	switch {
	case variable != "":
		c.dsn, c.note = "${"+variable+"}", "The manifest takes its DSN from "+variable+", so Postern needs that variable wherever it runs."
	case err != nil || server.OptionsMayHoldSecret():
		c.dsn, c.note = "${"+dsnVariable+"}", "The DSN may hold a password, so it is not in the manifest. Set "+dsnVariable+" to the DSN."
	case server.Password != "":
		c.dsn = server.WithPassword("${" + passwordVariable + "}")
		c.note = "The password is not in the manifest. Set " + passwordVariable + " to it, percent-encoded as in a URL."
	}
	return c
}
