package db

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
)

// mysqlDialect serves MySQL 8.0 and MariaDB 10.6, and their later versions.
type mysqlDialect struct {
	connector   driver.Connector
	mariaDB     atomic.Bool // known once a connection is made
	watch       schemaWatch
	constraints atomic.Pointer[constraintColumns] // of the last catalog
}

var mysqlTraits = Traits{
	LockRows:    " FOR UPDATE",
	NoColumns:   " () VALUES ()",
	NoReturning: true,
	begin:       "START TRANSACTION",
	ddlCommits:  true,
	// Each server reads only its own comment. The binary collation that they share ignores trailing spaces.
	shortText:    fmt.Sprintf("VARCHAR(%d) /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */", MaxShortText),
	longText:     "LONGTEXT",
	tableOptions: " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin",
}

var mariaDBTraits = func() Traits {
	traits := mysqlTraits
	traits.NoReturning = false
	return traits
}()

const mysqlConnectTimeout = 5 * time.Second

// newMySQL reads a mysql:// URL. Its errors quote no part of it, since any may be a misplaced password.
func newMySQL(dsn string) (Dialect, error) {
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
	if err := applyMySQLOptions(config, u.RawQuery); err != nil {
		return nil, err
	}
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	return &mysqlDialect{connector: connector}, err
}

func applyMySQLOptions(config *mysql.Config, query string) error {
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

func (*mysqlDialect) Name() string                   { return "mysql" }
func (*mysqlDialect) Quote(identifier string) string { return quoteWith("`", identifier) }

func (d *mysqlDialect) Traits() *Traits {
	if d.mariaDB.Load() {
		return &mariaDBTraits
	}
	return &mysqlTraits
}

func (d *mysqlDialect) connect(ctx context.Context) (driver.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, mysqlConnectTimeout)
	defer cancel()
	conn, err := d.connector.Connect(limited)
	if err != nil && ctx.Err() == nil {
		return nil, &Fault{Kind: Unavailable, Hint: mysqlConnectHint(err), cause: err}
	}
	return conn, err
}

// createApart makes one of Postern's tables on a connection of its own, since DDL would commit the
// caller's transaction. It is none of the pool's, all of which may be waiting to do the same.
func (d *mysqlDialect) createApart(ctx context.Context, db *DB, t *OwnTable) error {
	conn, err := connector{d}.Connect(ctx)
	if err != nil {
		return db.fault(ctx, err)
	}
	defer conn.Close()
	defer d.watch.expire()
	c := &Conn{DB: db, link: conn.(*pooled).link}
	// Someone may have made it since the catalog was read, for an account that may not.
	if _, err := c.Value(ctx, NewSQL(d, "SELECT 1 FROM ", t.Name, " LIMIT 0")); err == nil {
		return nil
	}
	return c.Run(ctx, t.DDL(d)[0])
}
