package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
)

var errNoReplay = refusal.NotFound.Errorf("A write with this idempotency_key was made before, and its rows are no longer in your reach or in the journal. Nothing was written again.")

// Replay returns the result of the change that has claimed an idempotency key, as its author may see it now. v is the
// view of the tool's table, and nil for a batch.
func (tx *Tx) Replay(v *scope.View, claimed string) ([]byte, error) {
	entry, err := tx.Journal.Claimed(claimed)
	if err != nil || entry == nil {
		return nil, cmp.Or(err, errNoReplay)
	}
	e := tx.Schema.Entity(entry.Table)
	if v == nil && e != nil {
		v, err = tx.Open(e)
	}
	if err != nil || v == nil || v.Entity != e {
		return nil, cmp.Or(err, errNoReplay)
	}
	ch, err := tx.Journal.Load(v, entry)
	if err != nil {
		return nil, err
	}
	if seen, err := tx.seesAll(entry, ch); !seen {
		return nil, cmp.Or(err, errNoReplay)
	}
	undone, err := tx.Journal.UndoneBy(entry)
	if err != nil {
		return nil, err
	}
	if undone[entry.ID] != "" {
		tx.Note("This is the result of the first call with this key, whose change has been undone since.")
	}
	if ch.Op == journal.OpBatch {
		ch, err = ch.Through(func(step *journal.Change) *scope.Access { return tx.ForStep(tx.Manifest.Tool(step.Tool)) })
		if err != nil {
			return nil, err
		}
	}
	result, err := ResultOf(tx.Call, ch, Kept)
	if err != nil {
		return nil, err
	}
	return result.JSON(entry.ID), nil
}

// seesAll reports whether the caller may see each recorded row that a result can tell of.
func (tx *Tx) seesAll(entry *journal.Record, ch *journal.Change) (bool, error) {
	all := func(records []*journal.Record) (bool, error) {
		byView := map[*scope.View][]*journal.Record{}
		for _, r := range records {
			if v := ch.Rows[r.Place].View; !r.Cascaded {
				byView[v] = append(byView[v], r)
			}
		}
		for v, some := range byView {
			if seen, err := tx.Sees(v, some); err != nil || slices.Contains(seen, false) {
				return false, err
			}
		}
		return true, nil
	}
	if seen, err := all([]*journal.Record{entry}); !seen || !entry.Op.IsBulk() {
		return seen, err
	}
	return tx.Journal.Further(entry, 1, all)
}
