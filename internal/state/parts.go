package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// A SQLQuery has more tables and text than a row holds, so it takes several: each has the next table and the next
// piece of the text. A search by table thus meets a query once. The further rows are of the kind sqlPart, and their
// ids are the first's with partMark and a number.
const (
	sqlPart  EventKind = "sql-part"
	partMark string    = "."
)

// pastParts returns a text that sorts after an event's rows, and before the next event.
func pastParts(id string) string { return id + "0" }

// rows returns an event as it is stored.
func (e Event) rows() []Event {
	if e.Kind != SQLQuery {
		return []Event{e}
	}
	var tables []string
	for _, table := range e.Tables {
		table = db.ShortText(table)
		if !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
	}
	var rows []Event
	for text := strings.ToValidUTF8(e.Detail, ""); rows == nil || text != "" || len(rows) < len(tables); {
		end := min(len(text), db.MaxShortText)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		row := e
		row.Detail, text = text[:end], text[end:]
		if len(rows) < len(tables) {
			row.Table = tables[len(rows)]
		}
		if rows != nil {
			row.Kind, row.ID = sqlPart, fmt.Sprintf("%s%s%04d", e.ID, partMark, len(rows))
		}
		rows = append(rows, row)
	}
	return rows
}

// joinBatch is how many queries are read whole with one statement.
const joinBatch = 100

// joinParts replaces each event that is one row of a SQLQuery with the whole.
func joinParts(ctx context.Context, c *db.Conn, events []Event) error {
	var ids []string
	queries := map[string]*Event{}
	for i := range events {
		if e := &events[i]; e.Kind == SQLQuery || e.Kind == sqlPart {
			e.ID, _, _ = strings.Cut(e.ID, partMark)
			e.Kind, e.Table, e.Detail = SQLQuery, "", ""
			ids, queries[e.ID] = append(ids, e.ID), e
		}
	}
	for batch := range slices.Chunk(ids, joinBatch) {
		parts := db.NewSQL(c, "SELECT id, table_name, detail FROM postern_events WHERE ")
		for i, id := range batch {
			parts.Join(i, " OR ").Add("id >= ").BindText(id).Add(" AND id < ").BindText(pastParts(id))
		}
		err := c.Query(ctx, parts.Add(" ORDER BY id"), func(row []value.Value) error {
			id, _, _ := strings.Cut(row[0].String(), partMark)
			if e := queries[id]; e != nil {
				e.Detail += row[2].String()
				if table := row[1].String(); table != "" {
					e.Tables = append(e.Tables, table)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
