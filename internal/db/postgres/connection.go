package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// connection speaks PostgreSQL's text format, in which every type has a spelling that the server
// takes back unchanged.
//
// It leaves nothing in a session that may be shared: only a direct connection keeps its settings and its
// prepared statements from one transaction to the next.
type connection struct {
	d             *dialect
	raw           *stdlib.Conn
	conn          *pgconn.PgConn
	statements    map[string]statement // by text
	schemaVersion string               // of the schema that they were prepared for
	settings      statement            // setSettings
	// current are the settings of the open transaction, and committed those of a direct connection's session.
	current, committed limits
	// queue holds the statements that go ahead of the next. unconfirmed counts those that left it, and were not seen to succeed.
	queue       []request
	unconfirmed int
	queueFailed bool
	sessionInfo
}

// statement is a statement that is ready to run.
type statement struct {
	text      string
	name      string   // "" if the server parses it anew each time
	paramOIDs []uint32 // nil if the server's own choice will do
}

func (st statement) send(p *pgconn.Pipeline, params [][]byte, formats []int16) {
	if st.name == "" {
		p.SendQueryParams(st.text, params, st.paramOIDs, formats, nil)
	} else {
		p.SendQueryPrepared(st.name, params, formats, nil)
	}
}

const moneyOID = 790

// maxPrepared bounds the statements that one connection keeps.
const maxPrepared = 128

// ready returns a statement that can be sent as it is.
func (c *connection) ready(s *db.SQL) (st statement, ok bool) {
	if len(s.Args()) == 0 && !c.direct {
		return statement{text: s.String()}, true
	}
	schemaVersion, _ := c.d.schemaVersion.Load().(string)
	st, ok = c.statements[string(s.Bytes())]
	return st, ok && schemaVersion == c.schemaVersion
}

// prepare returns a statement that is not ready.
func (c *connection) prepare(ctx context.Context, s *db.SQL) (statement, error) {
	schemaVersion, _ := c.d.schemaVersion.Load().(string)
	// A failed transaction takes nothing but its rollback.
	if (schemaVersion != c.schemaVersion || len(c.statements) >= maxPrepared) && c.conn.TxStatus() != 'E' {
		if err := c.deallocateAll(ctx); err != nil {
			return statement{}, err
		}
		c.schemaVersion = schemaVersion
	}
	st, ok := c.statements[string(s.Bytes())]
	if ok {
		return st, nil
	}
	st = statement{text: s.String(), name: c.newName()}
	oids, err := c.describe(ctx, st)
	if err == nil && slices.Contains(oids, moneyOID) {
		// Money's own text follows the server's locale, where a point may separate thousands.
		for i, oid := range oids {
			if oid == moneyOID {
				oids[i] = pgtype.NumericOID
			}
		}
		st.paramOIDs = oids
		if c.direct {
			err = c.conn.Deallocate(ctx, st.name)
		}
		if err == nil {
			_, err = c.describe(ctx, st)
		}
	}
	if err == nil {
		c.statements[st.text] = st
	}
	return st, err
}

// describe has the server parse a statement, which may wait for a lock, and returns the types of its parameters.
func (c *connection) describe(ctx context.Context, st statement) ([]uint32, error) {
	p := c.conn.StartPipeline(ctx)
	afterSettings := c.queueSettings(ctx, p)
	p.SendPrepare(st.name, st.text, st.paramOIDs)
	var described *pgconn.StatementDescription
	err := p.Sync()
	if err == nil {
		described, err = nextAnswer[*pgconn.StatementDescription](p, afterSettings)
	}
	err = cmp.Or(err, p.Close())
	c.trackSettings(pgconn.CommandTag{}, err)
	if err != nil {
		return nil, err
	}
	return described.ParamOIDs, nil
}

// deallocateAll drops the connection's own statements.
func (c *connection) deallocateAll(ctx context.Context) error {
	defer clear(c.statements)
	if !c.direct || len(c.statements) == 0 {
		return nil
	}
	p := c.conn.StartPipeline(ctx)
	for _, st := range c.statements {
		p.SendDeallocate(st.name)
	}
	return cmp.Or(p.Sync(), p.Close())
}

// nextAnswer returns a pipeline's next answer, or the one after if the settings come first.
func nextAnswer[T *pgconn.ResultReader | *pgconn.StatementDescription](p *pgconn.Pipeline, afterSettings bool) (T, error) {
	answer, err := p.GetResults()
	if settings, ok := answer.(*pgconn.ResultReader); ok && err == nil && afterSettings {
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

var errNUL = errors.New("holds the character NUL, which PostgreSQL's text cannot")

// bind spells a statement's values.
func bind(r request) (bound, error) {
	s := r.sql
	params, formats := make([][]byte, len(s.Args())), make([]int16, len(s.Args()))
	for i, v := range s.Args() {
		switch {
		case v.IsNull():
			continue
		case v.Class() == value.ClassBytes:
			formats[i] = pgtype.BinaryFormatCode
		case v.Class() == value.ClassText && strings.Contains(v.String(), "\x00"):
			return bound{}, &db.Fault{Kind: db.BadValue, Hint: "it " + errNUL.Error(), Cause: errors.New("a value " + errNUL.Error())}
		}
		params[i] = append([]byte{}, textOf(v)...) // never nil, which would bind NULL
	}
	return bound{request: r, params: params, formats: formats}, nil
}

// read hands on the rows and the columns of a request's answer.
func (r request) read(reader *pgconn.ResultReader) (pgconn.CommandTag, error) {
	fields := reader.FieldDescriptions()
	row := make([]value.Value, len(fields))
	for more := r.each != nil; more && reader.NextRow(); more = r.each(row) {
		for i, cell := range reader.Values() {
			row[i] = readCell(fields[i].DataTypeOID, cell)
		}
	}
	tag, err := reader.Close()
	if r.out != nil {
		for _, field := range fields {
			r.out.Columns = append(r.out.Columns, resultColumn(field))
		}
		if len(fields) == 0 {
			r.out.Affected = tag.RowsAffected()
		}
	}
	return tag, err
}

func (c *connection) Query(ctx context.Context, s *db.SQL, each func([]value.Value) bool) error {
	_, err := c.run(ctx, request{sql: s, each: each})
	return err
}

func (c *connection) Exec(ctx context.Context, s *db.SQL) (db.Result, error) {
	tag, err := c.run(ctx, request{sql: s})
	if err == nil && string(s.Bytes()) == "COMMIT" && tag.String() == "ROLLBACK" {
		err = errors.New("the transaction had failed, so its commit rolled it back")
	}
	return db.Result{Rows: tag.RowsAffected()}, err
}

// check marks an error that cost the connection.
func (c *connection) check(err error) error {
	if err == nil || !c.conn.IsClosed() {
		return err
	}
	c.d.lostAt.Store(time.Now().UnixNano())
	return lostError{err}
}

func (c *connection) QueryAuthored(ctx context.Context, s *db.SQL, out *db.Outcome, each func([]value.Value) bool) error {
	_, err := c.run(ctx, request{sql: s, each: each, out: out})
	return err
}
