package state

import (
	"context"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/value"
)

// EventKind is what an Event records.
type EventKind string

// The kinds of event.
const (
	Denied      EventKind = "denied"       // a call to a refused tool
	SavedQuery  EventKind = "query"        // a saved query, run with row scope on
	SQLQuery    EventKind = "sql"          // a SELECT that a sql tool took
	ScopeBypass EventKind = "scope-bypass" // a call that level all freed from a row filter
	ClearRead   EventKind = "pii-read"     // masked fields, read in the clear
	Pruned      EventKind = "prune"        // old entries, removed from the trails
)

// Event is an audited access. It holds no hidden or masked value.
type Event struct {
	ID, At                    string // set by Record
	Kind                      EventKind
	User, Client, Tool, Table string
	Reason, Detail            string
	// Tables stands in for Table in a SQLQuery, whose Detail is its text. Any other Detail is cut to fit a column.
	Tables []string
}

var eventTable = &db.OwnTable{
	Name: "postern_events",
	Columns: []db.OwnColumn{
		{Name: "id"}, {Name: "at"}, {Name: "kind"}, {Name: "login"}, {Name: "client"}, {Name: "tool"},
		{Name: "table_name"}, {Name: "reason"}, {Name: "detail"},
	},
	Key: "id", Indexes: []string{"table_name, id", "login, id", "client, id", "kind, id"}, AppendOnly: true,
}

// Record stores an event.
func (s *Store) Record(ctx context.Context, e Event) error {
	return s.write(ctx, func(c *db.Conn) error {
		e.ID, e.At = serial.New(), serial.Now()
		insert := db.NewSQL(c, "INSERT INTO postern_events (", eventTable.ColumnList(), ") VALUES ")
		for n, row := range e.rows() {
			insert.Join(n, ", ").Add("(")
			for i, text := range []string{row.ID, row.At, string(row.Kind), row.User, row.Client, row.Tool, row.Table, row.Reason, row.Detail} {
				insert.Join(i, ", ").BindText(db.ShortText(text))
			}
			insert.Add(")")
		}
		_, err := c.Exec(ctx, insert)
		return err
	})
}

// Filter picks entries of an audit trail. An empty field picks all.
type Filter struct {
	User, Client, Table string
	// From and Before bound the ids, and so the times.
	From, Before string
}

// Where appends the filter's WHERE clause, for a table with the columns id, login, client and table_name.
func (f Filter) Where(s *db.SQL) *db.SQL {
	s.Add(" WHERE id >= ").BindText(f.From)
	for _, test := range [][2]string{{"id < ", f.Before}, {"login = ", f.User}, {"client = ", f.Client}, {"table_name = ", f.Table}} {
		if test[1] != "" {
			s.Add(" AND ", test[0]).BindText(db.ShortText(test[1]))
		}
	}
	return s
}

// Events returns the newest events that pass the filter, newest first. An empty kind is any.
func (s *Store) Events(ctx context.Context, f Filter, kind EventKind, limit int) ([]Event, error) {
	var events []Event
	err := s.read(ctx, func(c *db.Conn) error {
		query := f.whereEvents(db.NewSQL(c, "SELECT ", eventTable.ColumnList(), " FROM postern_events"), kind)
		err := c.Query(ctx, query.Add(" ORDER BY id DESC").Limit(limit, 0), func(row []value.Value) error {
			events = append(events, Event{
				ID: row[0].String(), At: row[1].String(), Kind: EventKind(row[2].String()),
				User: row[3].String(), Client: row[4].String(), Tool: row[5].String(), Table: row[6].String(),
				Reason: row[7].String(), Detail: row[8].String(),
			})
			return nil
		})
		if err != nil {
			return err
		}
		return joinParts(ctx, c, events)
	})
	return events, err
}

// whereEvents picks one row of each event.
func (f Filter) whereEvents(s *db.SQL, kind EventKind) *db.SQL {
	f.Where(s)
	switch {
	case kind == sqlPart:
		s.Add(" AND 1 = 0")
	case kind == SQLQuery && f.Table != "":
		s.Add(" AND kind IN (").BindText(string(SQLQuery)).Add(", ").BindText(string(sqlPart)).Add(")")
	case kind != "":
		s.Add(" AND kind = ").BindText(db.ShortText(string(kind)))
	case f.Table == "":
		s.Add(" AND kind <> ").BindText(string(sqlPart))
	}
	return s
}

// CountEvents counts the events that pass the filter. An empty kind is any.
func (s *Store) CountEvents(ctx context.Context, f Filter, kind EventKind) (n int, err error) {
	err = s.read(ctx, func(c *db.Conn) error {
		count, err := c.Value(ctx, f.whereEvents(db.NewSQL(c, "SELECT count(*) FROM postern_events"), kind))
		n = int(count.Int())
		return err
	})
	return n, err
}

// PruneEvents removes up to limit of the events before an id, the oldest first, and returns how many.
// The records of pruning stay, to account for what is missing.
func (s *Store) PruneEvents(ctx context.Context, before string, limit int) (n int, err error) {
	err = s.read(ctx, func(c *db.Conn) error {
		old := func(head string) *db.SQL {
			return db.NewSQL(c, head, " FROM postern_events WHERE kind <> ").BindText(string(Pruned)).Add(" AND id < ").BindText(before)
		}
		ids, err := c.Rows(ctx, old("SELECT id").Add(" AND kind <> ").BindText(string(sqlPart)).Add(" ORDER BY id").Limit(limit, 0))
		if err != nil || len(ids) == 0 {
			return err
		}
		result, err := c.Exec(ctx, old("DELETE").Add(" AND id < ").BindText(pastParts(ids[len(ids)-1][0].String())))
		n = min(int(result.Rows), len(ids))
		return err
	})
	return n, err
}
