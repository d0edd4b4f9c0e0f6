package history

import (
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
)

// Cascade is the Kind of the deletes that went on to further rows.
const Cascade = "cascade"

// kindOps are the ops of the changes that a filter's Kind picks: each one of an op in always, and one of an op in
// mixed by those of its rows that pass the test.
type kindOps struct {
	always, mixed []journal.Op
	test          func(*journal.Record) bool
}

// rowKinds are the kinds that say what became of a row, whichever tool did it.
var rowKinds = map[string]kindOps{
	string(journal.OpCreate): {
		[]journal.Op{journal.OpCreate, journal.OpImport}, []journal.Op{journal.OpUpsert, journal.OpBatch},
		func(r *journal.Record) bool { return r.Before == nil && r.After != nil },
	},
	string(journal.OpUpdate): {
		[]journal.Op{journal.OpUpdate, journal.OpUpdateMany}, []journal.Op{journal.OpUpsert, journal.OpBatch},
		func(r *journal.Record) bool { return r.Before != nil && r.After != nil && !r.Soft },
	},
	string(journal.OpDelete): {
		[]journal.Op{journal.OpDelete, journal.OpSoftDelete, journal.OpDeleteMany}, []journal.Op{journal.OpBatch},
		func(r *journal.Record) bool { return r.Before != nil && r.After == nil || r.Soft },
	},
	string(journal.OpSoftDelete): {
		[]journal.Op{journal.OpSoftDelete}, []journal.Op{journal.OpDelete, journal.OpDeleteMany, journal.OpBatch},
		func(r *journal.Record) bool { return r.Soft },
	},
	Cascade: {
		nil, []journal.Op{journal.OpDelete, journal.OpDeleteMany, journal.OpBatch},
		func(r *journal.Record) bool { return r.Cascaded },
	},
}

// opsOf returns no ops for "" and for a kind of event.
func opsOf(kind string) kindOps {
	if ops, ok := rowKinds[kind]; ok {
		return ops
	}
	if op := journal.Op(kind); slices.Contains(journal.Ops, op) {
		return kindOps{always: []journal.Op{op}}
	}
	return kindOps{}
}

func (k kindOps) all() []journal.Op { return slices.Concat(k.always, k.mixed) }

// passes reports whether a row of a change of one of the ops is of the kind.
func (k kindOps) passes(r *journal.Record) bool { return !slices.Contains(k.mixed, r.Op) || k.test(r) }
