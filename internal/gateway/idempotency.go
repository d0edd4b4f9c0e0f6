package gateway

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// maxIdempotencyKey is the most bytes in an idempotency key.
const maxIdempotencyKey = 255

// keyTable ties an idempotency key to the change that first had it. It holds no result: a replay is
// made from the journal, under the masks that hold then.
var keyTable = &db.OwnTable{
	Name:       "postern_keys",
	Columns:    []db.OwnColumn{{Name: "id"}, {Name: "request"}, {Name: "change_id"}},
	Key:        "id",
	Indexes:    []string{"change_id"},
	AppendOnly: true,
}

// claim gives the caller's key to the change id, or returns the change that has it already. It comes first
// in the transaction, so that a second call with the key waits here for the first to end.
func (c *call) claim(key, request, id string) (first string, err error) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{c.caller.Login, c.name, key}))
	slot := hex.EncodeToString(sum[:])
	if err := c.conn.Create(c.ctx, c.catalog, keyTable); err != nil {
		return "", c.journalError(err)
	}
	failed, err := c.conn.Try(c.ctx, func() error {
		return c.insertOwn(keyTable, []value.Value{value.String(slot), value.String(request), value.String(id)})
	})
	if err != nil || !db.Is(failed, db.Duplicate) {
		return id, c.journalError(cmp.Or(err, failed))
	}
	rows, err := c.conn.Rows(c.ctx, c.sql("SELECT request, change_id FROM postern_keys WHERE id = ").BindText(slot))
	switch {
	case err != nil:
		return "", c.journalError(err)
	case len(rows) == 0 || rows[0][0].String() != request:
		return "", refuse("This idempotency_key was used before with other arguments. Nothing was written; repeat those arguments, or use a new key for a new write.")
	}
	return rows[0][1].String(), nil
}

// forward ties the id that a claim was made with, before any row was locked, to the id that its change got.
func (c *call) forward(claimed, id string) error {
	return c.journalError(c.insertOwn(keyTable, []value.Value{value.String(claimed), value.String(""), value.String(id)}))
}

var errNoReplay = refuse("A write with this idempotency_key was made before, and its rows are no longer in your reach or in the journal. Nothing was written again.")

// replay returns the outcome of an earlier change, as its author may see it now.
func (src *source) replay(id string) (Written, error) {
	c := src.c
	var err error
	// The journal may be newer than this transaction's view of the schema.
	catalog := c.catalog
	if c.catalog, err = c.conn.Catalog(c.ctx, 0); err != nil {
		return Written{}, err
	}
	if c.catalog != catalog {
		if src, err = c.open(src.entity); err != nil {
			return Written{}, err
		}
	}
	forwarded, err := c.conn.Value(c.ctx, c.sql("SELECT change_id FROM postern_keys WHERE id = ").BindText(id))
	if err != nil {
		return Written{}, c.journalError(err)
	}
	id = cmp.Or(forwarded.String(), id)
	r, err := c.recordOf(id, wholeRows)
	if err != nil || r == nil || c.catalog.Table(r.Table) != src.table {
		return Written{}, cmp.Or(err, errNoReplay)
	}
	ch, err := src.load(r)
	if err != nil {
		return Written{}, err
	}
	if seen, err := src.mayShowAgain(r); err != nil || !seen {
		return Written{}, cmp.Or(err, errNoReplay)
	}
	undone, err := c.undoneBy(id)
	if err != nil {
		return Written{}, err
	}
	if undone[id] != "" {
		c.notes = append(c.notes, "This is the result of the first call with this key, whose change has been undone since.")
	}
	out, err := ch.written(false)
	out.ChangeID = id
	return out, err
}

// mayShowAgain reports whether the caller sees each row that a change's result tells of.
func (src *source) mayShowAgain(r *record) (bool, error) {
	seesAll := func(records []*record) (bool, error) {
		seen, err := src.sees(records)
		return err == nil && !slices.Contains(seen, false), err
	}
	seen, err := seesAll([]*record{r})
	if !seen || Op(r.Kind) != OpImport {
		return seen, err
	}
	return src.c.eachFurther(r, seesAll)
}
