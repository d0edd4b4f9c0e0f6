package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
)

var errNoReplay = refusal.NotFound.Errorf("A write with this idempotency_key was made before, and its rows are no longer in your reach or in the journal. Nothing was written again.")

// Replay returns the result of the change that has claimed an idempotency key, as its author may see it now.
func (tx *Tx) Replay(v *scope.View, claimed string) ([]byte, error) {
	entry, err := tx.Journal.Claimed(claimed)
	if err != nil || entry == nil || tx.Schema.Entity(entry.Table) != v.Entity {
		return nil, cmp.Or(err, errNoReplay)
	}
	ch, err := tx.Journal.Load(v, entry)
	if err != nil {
		return nil, err
	}
	seesAll := func(records []*journal.Record) (bool, error) {
		seen, err := tx.Sees(v, records)
		return err == nil && !slices.Contains(seen, false), err
	}
	seen, err := seesAll([]*journal.Record{entry})
	if seen && entry.Op == journal.OpImport {
		seen, err = tx.Journal.AllFurther(entry, seesAll)
	}
	if !seen {
		return nil, cmp.Or(err, errNoReplay)
	}
	undone, err := tx.Journal.UndoneBy(entry)
	if err != nil {
		return nil, err
	}
	if undone[entry.ID] != "" {
		tx.Note("This is the result of the first call with this key, whose change has been undone since.")
	}
	result, err := (&Change{Change: *ch}).Result(tx.Call, false)
	if err != nil {
		return nil, err
	}
	return result.JSON(entry.ID), nil
}
