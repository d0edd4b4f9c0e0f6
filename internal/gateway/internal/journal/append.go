package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/value"
)

// ErrUndone is the refusal for a second undo.
var ErrUndone = refusal.Conflict.Errorf("That change has been undone already.")

// Append records a change in its own transaction, and returns its id. With strict, a write is never kept without
// its entry, whatever the settings say.
func (j *Journal) Append(ch *Change, strict bool) (string, error) {
	return j.attempt(ch.ID, strict, func() error {
		if ch.Undoes != "" {
			if err := j.markUndone(ch); err != nil {
				return err
			}
		}
		if err := j.insertEntry(ch, ch.encodeRow(0)); err != nil || len(ch.Rows) == 1 {
			return err
		}
		if err := j.create(changeRowTable); err != nil {
			return err
		}
		for from := 1; from < len(ch.Rows); from += db.MaxBatchRows {
			var rows [][]value.Value
			for place := from; place < min(from+db.MaxBatchRows, len(ch.Rows)); place++ {
				rows = append(rows, append([]value.Value{value.String(ch.ID), value.Int(int64(place))}, ch.encodeRow(place)...))
			}
			for batch := range db.Batches(rows) {
				if err := j.insert(changeRowTable, batch...); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// AppendAction records work that is no change to rows, and returns its id. image is a JSON object.
func (j *Journal) AppendAction(op Op, table string, image []byte) (string, error) {
	ch := &Change{ID: serial.New(), Op: op}
	row := []value.Value{value.String(db.ShortText(table)), value.String(""), value.String("{}"), value.String("null"), value.String(string(image))}
	return j.attempt(ch.ID, false, func() error { return j.insertEntry(ch, row) })
}

// attempt returns id once record has made the entry, or "" if it failed and the write may go on without.
func (j *Journal) attempt(id string, strict bool, record func() error) (string, error) {
	c := j.c
	if strict || c.Manifest.Settings.Audit == manifest.AuditStrict {
		return id, j.explain(record())
	}
	failed, err := c.Conn.Try(c.Ctx, record)
	if failed != nil && err == nil {
		j.log.Warn("a write was kept without its journal entry", "tool", c.ToolName, "user", c.Caller.Login, "error", failed)
		c.Note("The write was kept, but the journal did not take it, so it cannot be undone.")
		return "", nil
	}
	return id, err
}

func (j *Journal) markUndone(undo *Change) error {
	if err := j.create(undoTable); err != nil {
		return err
	}
	err := j.insert(undoTable, []value.Value{value.String(undo.Undoes), value.String(undo.ID)})
	if db.Is(err, db.Duplicate) {
		return ErrUndone
	}
	return err
}

func (j *Journal) insertEntry(ch *Change, row []value.Value) error {
	if err := j.create(changeTable); err != nil {
		return err
	}
	entry := append(make([]value.Value, 0, len(changeTable.Columns)+1), value.String(ch.ID), value.Int(format))
	for _, text := range []string{serial.Now(), j.c.Caller.Login, j.client, j.c.ToolName, string(ch.Op), ch.Undoes} {
		entry = append(entry, value.String(db.ShortText(text)))
	}
	entry = append(append(entry, value.Int(int64(len(ch.Rows)))), row...)
	if j.IndexesLineages() {
		entry = append(entry, value.String(ch.indexedLineage()))
	}
	return j.c.Conn.InsertSoon(j.c.Ctx, j.catalog.Table(changeTable.Name), j.insertSQL(changeTable, entry))
}

// Claim gives the caller's idempotency key to the change id, or returns the change that has it already. It comes
// first in the transaction, so that a second call with the key waits here for the first to end.
func (j *Journal) Claim(key, request, id string) (first string, err error) {
	c := j.c
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{c.Caller.Login, c.ToolName, key}))
	slot := hex.EncodeToString(sum[:])
	if err := j.create(keyTable); err != nil {
		return "", j.explain(err)
	}
	failed, err := c.Conn.Try(c.Ctx, func() error {
		return j.insert(keyTable, []value.Value{value.String(slot), value.String(request), value.String(id)})
	})
	if err != nil || !db.Is(failed, db.Duplicate) {
		return id, j.explain(cmp.Or(err, failed))
	}
	rows, err := c.Conn.Rows(c.Ctx, j.sql("SELECT request, change_id FROM postern_keys WHERE id = ").BindText(slot))
	switch {
	case err != nil:
		return "", j.explain(err)
	case len(rows) == 0 || rows[0][0].String() != request:
		return "", refusal.Conflict.Errorf("This idempotency_key was used before with other arguments. Nothing was written; repeat those arguments, or use a new key for a new write.")
	}
	return rows[0][1].String(), nil
}

// Forward ties the id that a Claim was made with, before any row was locked, to the id that its change got.
func (j *Journal) Forward(claimed, id string) error {
	return j.explain(j.insert(keyTable, []value.Value{value.String(claimed), value.String(""), value.String(id)}))
}

// Claimed returns the entry of the change that Claim found, or nil.
func (j *Journal) Claimed(id string) (_ *Record, err error) {
	j.catalog, err = j.c.Conn.Catalog(j.c.Ctx, 0) // that change may have made the tables while this call waited
	if err != nil {
		return nil, err
	}
	forwarded, err := j.c.Conn.Value(j.c.Ctx, j.sql("SELECT change_id FROM postern_keys WHERE id = ").BindText(id))
	if err != nil {
		return nil, j.explain(err)
	}
	return j.Entry(cmp.Or(forwarded.String(), id), Whole)
}
