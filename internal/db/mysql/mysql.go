// Package mysql is the engine for MySQL 8.0 and MariaDB 10.6, and their later versions.
package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"sync/atomic"
	"time"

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
	_ db.PartReader   = (*dialect)(nil)
	_ db.SchemaPoller = (*dialect)(nil)
	_ db.LateBeginner = (*connection)(nil)
	_ db.Queuer       = (*queueing)(nil)
)

type dialect struct {
	connector   driver.Connector
	zone        string      // of the application's sessions, or "" for the server's
	mariaDB     atomic.Bool // known once a connection is made
	watch       schemaWatch
	labels      labelCache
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
	SeeksDistinct:  true,
	Random:         "RAND()",
	InDropsWhere:   true,
	FirstTableHint: "JOIN_PREFIX",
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
	traits.JoinsOnlyIn, traits.FirstTableHint = true, ""
	return traits
}()

const connectTimeout = 5 * time.Second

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
