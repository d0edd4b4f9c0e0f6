package db

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/value"
)

// readWriteSQL takes back readOnlySQL's session, so that a full pool need not close a connection of one
// mode to open one of the other. isReadOnly returns a row if the DSN or the server has set that mode.
var readWriteSQL = map[string]struct{ isReadOnly, session string }{
	"sqlite": {"SELECT 1 FROM pragma_query_only WHERE query_only", "PRAGMA query_only = OFF"},
	"mysql": {
		"SHOW SESSION VARIABLES WHERE Variable_name IN ('tx_read_only', 'transaction_read_only') AND Value = 'ON'",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE",
	},
}

type birthMode uint8

const (
	bornUnknown birthMode = iota
	bornReadWrite
	bornReadOnly
)

var errBornReadOnly = errors.New("the connection was read-only from the start")

// hasReadOnlyMode reports whether ReadOnly needs more of a connection than a read-only transaction.
func hasReadOnlyMode(d Dialect) bool { return readOnlySQL[d.Name()].session != "" }

// setReadOnly puts a connection in a mode. After an error it must be closed.
func (p *pooled) setReadOnly(ctx context.Context, d Dialect, readOnly bool) error {
	on, off := readOnlySQL[d.Name()], readWriteSQL[d.Name()]
	if p.readOnly == readOnly {
		return nil
	}
	if p.born == bornUnknown {
		p.born = bornReadWrite
		err := p.link.query(ctx, NewSQL(d, off.isReadOnly), func([]value.Value) bool {
			p.born = bornReadOnly
			return true
		})
		if err != nil {
			return err
		}
	}
	statement := on.session
	if !readOnly {
		if p.born == bornReadOnly {
			return errBornReadOnly
		}
		statement = off.session
	}
	p.readOnly = readOnly
	_, err := p.link.exec(ctx, NewSQL(d, statement))
	return err
}
