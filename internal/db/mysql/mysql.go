// Package mysql is the engine for MySQL 8.0 and MariaDB 10.6, and their later versions.
package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
)

// Engine describes MySQL and MariaDB.
func Engine() db.Engine { return db.Engine{Name: "mysql", Syntax: &syntax, Open: open} }

var syntax = db.Syntax{
	Quotes: "'\"`", ParameterMarks: "?", BackslashEscapes: true,
	HashComments: true, SpaceAfterDashes: true, ExecutableComments: true,
	UserVariables: true, IntoFile: true, CallMayCommit: true,
}

var (
	_ db.Grantor      = (*dialect)(nil)
	_ db.SchemaPoller = (*dialect)(nil)
)

type dialect struct {
	connector   driver.Connector
	mariaDB     atomic.Bool // known once a connection is made
	watch       schemaWatch
	constraints atomic.Pointer[constraintColumns] // of the last catalog
}

var mysqlTraits = db.Traits{
	LockRows:       " FOR UPDATE",
	NoColumns:      " () VALUES ()",
	NoReturning:    true,
	AutoStep:       "SELECT @@auto_increment_increment",
	Begin:          "START TRANSACTION",
	DDLCommits:     true,
	NoNullsOrder:   true,
	Random:         "RAND()",
	InDropsWhere:   true,
	Barrier:        " LIMIT 9223372036854775807",
	Features:       []expr.Feature{expr.Lateral, expr.OuterReference, expr.SetOpAll},
	OnDuplicateKey: true,
	AnyHost:        "@'%'",
	BeginReadOnly:  "START TRANSACTION READ ONLY",
	// A read-only transaction is not enough: DDL would end it, and then run.
	ReadOnlyMode: &db.ReadOnlyMode{
		On:   "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
		Off:  "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE",
		IsOn: "SHOW SESSION VARIABLES WHERE Variable_name IN ('tx_read_only', 'transaction_read_only') AND Value = 'ON'",
	},
	// Each server reads only its own comment. The binary collation that they share ignores trailing spaces.
	ShortText:    fmt.Sprintf("VARCHAR(%d) /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */", db.MaxShortText),
	LongText:     "LONGTEXT",
	TableOptions: " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin",
}

var mariaDBTraits = func() db.Traits {
	traits := mysqlTraits
	traits.NoReturning, traits.InDropsWhere, traits.OneWindow, traits.Features = false, false, true, []expr.Feature{expr.SetOpAll}
	return traits
}()

const connectTimeout = 5 * time.Second

// open reads a mysql:// URL. Its errors quote no part of it, since any may be a misplaced password.
func open(dsn string) (db.Driver, error) {
	u, err := url.Parse(dsn)
	if err != nil || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("the MySQL URL cannot be read; write mysql://user:password@host:3306/database, and percent-encode any of @ / ? # % in the password")
	}
	config := mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), "3306"))
	config.ClientFoundRows = true
	config.MaxAllowedPacket = 0 // the server's own
	config.Logger = &mysql.NopLogger{}
	if config.DBName == "" {
		return nil, errors.New("the MySQL URL names no database; write mysql://user:password@host:3306/database")
	}
	if err := applyOptions(config, u.RawQuery); err != nil {
		return nil, err
	}
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	return &dialect{connector: connector}, err
}

func applyOptions(config *mysql.Config, query string) error {
	options, err := url.ParseQuery(query)
	for name := range options {
		switch name {
		case "tls", "tls_ca", "socket":
		case "charset", "collation", "parseTime", "loc", "serverVersion": // common in an application's URL; Postern has its own
		default:
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return errors.New("the MySQL URL has an option that is not supported; the options are tls, tls_ca and socket")
	}
	config.TLSConfig = "preferred"
	if options.Has("socket") {
		config.Net, config.Addr, config.TLSConfig = "unix", options.Get("socket"), "false"
	}
	switch mode := options.Get("tls"); {
	case options.Has("tls_ca") && mode != "" && mode != "true":
		return errors.New("the MySQL option tls_ca needs tls=true")
	case options.Has("tls_ca"):
		pem, err := os.ReadFile(options.Get("tls_ca"))
		if err != nil {
			return fmt.Errorf("reading tls_ca: %w", err)
		}
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return errors.New("the file of tls_ca holds no PEM certificate")
		}
	case mode == "true" || mode == "false" || mode == "skip-verify" || mode == "preferred":
		config.TLSConfig = mode
	case options.Has("tls"):
		return errors.New("the MySQL option tls must be true, skip-verify, preferred or false")
	}
	return nil
}

func (*dialect) Name() string                   { return "mysql" }
func (*dialect) Quote(identifier string) string { return db.QuoteWith("`", identifier) }

func (d *dialect) Traits() *db.Traits {
	if d.mariaDB.Load() {
		return &mariaDBTraits
	}
	return &mysqlTraits
}

func (d *dialect) dial(ctx context.Context) (driver.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := d.connector.Connect(limited)
	if err != nil && ctx.Err() == nil {
		return nil, &db.Fault{Kind: db.Unavailable, Hint: connectHint(err), Cause: err}
	}
	return conn, err
}
