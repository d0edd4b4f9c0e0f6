package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern/postern/internal/value"
)

// postgresLink speaks PostgreSQL's text format, in which every type has a spelling that the server
// takes back unchanged.
//
// It leaves nothing in a session that may be shared: settings travel with the first statement of each
// transaction, and only a direct connection keeps statements prepared.
type postgresLink struct {
	d          *postgresDialect
	conn       *pgconn.PgConn
	statements map[string]pgStatement // by text
	stamp      string                 // of the schema that they were prepared for
	settings   pgStatement            // pgSettings
	pgSession
}

// pgStatement is a statement that is ready to run.
type pgStatement struct {
	text      string
	name      string   // "" if the server parses it anew each time
	paramOIDs []uint32 // nil if the server's own choice will do
}

func (st pgStatement) send(p *pgconn.Pipeline, params [][]byte, formats []int16) {
	if st.name == "" {
		p.SendQueryParams(st.text, params, st.paramOIDs, formats, nil)
	} else {
		p.SendQueryPrepared(st.name, params, formats, nil)
	}
}

const pgMoneyOID = 790

func (l *postgresLink) prepare(ctx context.Context, s *SQL) (pgStatement, error) {
	if len(s.args) == 0 && !l.direct {
		return pgStatement{text: s.String()}, nil
	}
	stamp, _ := l.d.stamp.Load().(string)
	// A failed transaction takes nothing but its rollback.
	if (stamp != l.stamp || len(l.statements) >= maxPrepared) && l.conn.TxStatus() != 'E' {
		if err := l.forget(ctx); err != nil {
			return pgStatement{}, err
		}
		l.stamp = stamp
	}
	st, ok := l.statements[string(s.text)]
	if ok {
		return st, nil
	}
	st = pgStatement{text: s.String(), name: l.newName()}
	oids, err := l.describe(ctx, st)
	if err == nil && slices.Contains(oids, pgMoneyOID) {
		// Money's own text follows the server's locale, where a point may separate thousands.
		for i, oid := range oids {
			if oid == pgMoneyOID {
				oids[i] = pgtype.NumericOID
			}
		}
		st.paramOIDs = oids
		if l.direct {
			err = l.conn.Deallocate(ctx, st.name)
		}
		if err == nil {
			_, err = l.describe(ctx, st)
		}
	}
	if err == nil {
		l.statements[st.text] = st
	}
	return st, err
}

// describe has the server parse a statement, which may wait for a lock, and returns the types of its parameters.
func (l *postgresLink) describe(ctx context.Context, st pgStatement) ([]uint32, error) {
	p := l.conn.StartPipeline(ctx)
	settled := l.settle(ctx, p)
	p.SendPrepare(st.name, st.text, st.paramOIDs)
	described, err := pgAnswer[*pgconn.StatementDescription](p, settled)
	if err = cmp.Or(err, p.Close()); err != nil {
		return nil, err
	}
	return described.ParamOIDs, nil
}

// forget drops the link's own statements.
func (l *postgresLink) forget(ctx context.Context) error {
	defer clear(l.statements)
	if !l.direct || len(l.statements) == 0 {
		return nil
	}
	p := l.conn.StartPipeline(ctx)
	for _, st := range l.statements {
		p.SendDeallocate(st.name)
	}
	return cmp.Or(p.Sync(), p.Close())
}

// settle queues pgSettings unless an open transaction has them already, and reports whether it did. They share
// a Sync with what follows, and so a transaction, a round trip and a pooler's session.
func (l *postgresLink) settle(ctx context.Context, p *pgconn.Pipeline) bool {
	idle := l.conn.TxStatus() == 'I'
	if idle {
		l.settings.send(p, l.limits(ctx), nil)
	}
	return idle
}

// pgAnswer sends a pipeline, and returns its first answer, or its second if the settings went first.
func pgAnswer[T *pgconn.ResultReader | *pgconn.StatementDescription](p *pgconn.Pipeline, settled bool) (T, error) {
	if err := p.Sync(); err != nil {
		return nil, err
	}
	answer, err := p.GetResults()
	if settings, ok := answer.(*pgconn.ResultReader); ok && err == nil && settled {
		if _, err := settings.Close(); err != nil {
			return nil, err
		}
		answer, err = p.GetResults()
	}
	typed, ok := answer.(T)
	if err == nil && !ok {
		err = errors.New("the server did not answer the statement")
	}
	return typed, err
}

// pgResult is what a statement gave besides its rows. The next statement overwrites its fields.
type pgResult struct {
	fields []pgconn.FieldDescription
	tag    pgconn.CommandTag
}

var errNUL = errors.New("holds the character NUL, which PostgreSQL's text cannot")

// run runs a statement, and calls each for every row until it returns false.
func (l *postgresLink) run(ctx context.Context, s *SQL, each func([]value.Value) bool) (pgResult, error) {
	params, formats := make([][]byte, len(s.args)), make([]int16, len(s.args))
	for i, v := range s.args {
		switch {
		case v.IsNull():
			continue
		case v.Class() == value.ClassBytes:
			formats[i] = pgtype.BinaryFormatCode
		case v.Class() == value.ClassText && strings.Contains(v.String(), "\x00"):
			return pgResult{}, &Fault{Kind: BadValue, Hint: "it " + errNUL.Error(), cause: errors.New("a value " + errNUL.Error())}
		}
		params[i] = append([]byte{}, pgText(v)...) // never nil, which would bind NULL
	}
	st, err := l.prepare(ctx, s)
	if err != nil {
		return pgResult{}, l.check(err)
	}
	p := l.conn.StartPipeline(ctx)
	begins := bytes.HasPrefix(s.text, []byte("BEGIN")) // its isolation level must come before any query
	settled := !begins && l.settle(ctx, p)
	st.send(p, params, formats)
	if begins {
		l.settle(ctx, p)
	}
	var result pgResult
	reader, err := pgAnswer[*pgconn.ResultReader](p, settled)
	if err == nil {
		result, err = readPostgresRows(reader, each)
	}
	return result, l.check(cmp.Or(err, p.Close()))
}

func readPostgresRows(reader *pgconn.ResultReader, each func([]value.Value) bool) (pgResult, error) {
	fields := reader.FieldDescriptions()
	row := make([]value.Value, len(fields))
	for more := true; more && reader.NextRow(); more = each(row) {
		for i, cell := range reader.Values() {
			row[i] = pgCell(fields[i].DataTypeOID, cell)
		}
	}
	tag, err := reader.Close()
	return pgResult{fields: fields, tag: tag}, err
}

func (l *postgresLink) query(ctx context.Context, s *SQL, each func([]value.Value) bool) error {
	_, err := l.run(ctx, s, each)
	return err
}

func (l *postgresLink) exec(ctx context.Context, s *SQL) (Result, error) {
	result, err := l.run(ctx, s, func([]value.Value) bool { return false })
	if err == nil && string(s.text) == "COMMIT" && result.tag.String() == "ROLLBACK" {
		err = errors.New("the transaction had failed, so its commit rolled it back")
	}
	return Result{Rows: result.tag.RowsAffected()}, err
}

// check marks an error that cost the connection.
func (l *postgresLink) check(err error) error {
	if err == nil || !l.conn.IsClosed() {
		return err
	}
	l.d.lostAt.Store(time.Now().UnixNano())
	return lostError{err}
}

// release has nothing to do: statements end with their session.
func (*postgresLink) release() {}

// pgText spells a value as the server reads it.
func pgText(v value.Value) string {
	text := v.String()
	if v.Class() == value.ClassReal && strings.HasSuffix(text, "Inf") {
		return strings.TrimPrefix(text, "+") + "inity"
	}
	return text
}

// pgCell reads a cell. What it cannot read stays the server's text, which binds back all the same.
func pgCell(oid uint32, cell []byte) value.Value {
	if cell == nil {
		return value.Value{}
	}
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		if n, err := strconv.ParseInt(string(cell), 10, 64); err == nil {
			return value.Int(n)
		}
	case pgtype.Float4OID, pgtype.Float8OID:
		if f, err := strconv.ParseFloat(string(cell), 64); err == nil {
			return value.Real(f)
		}
	case pgtype.BoolOID:
		return value.Bool(string(cell) == "t")
	case pgtype.ByteaOID:
		if data, err := hex.AppendDecode(nil, cell[min(len(cell), len(`\x`)):]); err == nil {
			return value.TakeBytes(data)
		}
	case pgtype.TimestamptzOID:
		if at, ok := value.StoredTime(string(cell)); ok && at.Year() >= 1 && at.Year() <= 9999 {
			return value.String(at.Format(time.RFC3339Nano))
		}
	}
	return value.String(string(cell))
}
