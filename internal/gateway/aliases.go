package gateway

import (
	"github.com/postern/postern/internal/gateway/internal/custom"
	"github.com/postern/postern/internal/gateway/internal/history"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/undo"
	"github.com/postern/postern/internal/gateway/internal/write"
)

// What other packages need of the gateway's own. None of it reaches a row.

//revive:disable:exported Each is documented where it is defined.

// The parts of a Request, and of Undo's.
type (
	Arg         = scope.Arg
	Criteria    = query.Criteria
	Condition   = query.Condition
	Show        = query.Show
	Listing     = query.Listing
	Metric      = query.Metric
	List        = query.List
	Read        = query.Read
	Aggregate   = query.Aggregate
	Saved       = query.Saved
	SQL         = query.SQL
	Control     = write.Control
	OneRow      = write.OneRow
	Create      = write.Create
	Update      = write.Update
	Delete      = write.Delete
	Import      = write.Import
	Edits       = write.Edits
	Many        = write.Many
	UpdateMany  = write.UpdateMany
	DeleteMany  = write.DeleteMany
	Upsert      = write.Upsert
	Custom      = custom.Request
	UndoRequest = undo.Request
)

// The parts of an answer.
type (
	Relation      = scope.Relation
	Op            = journal.Op
	Entry         = history.Entry
	HistoryFilter = history.Filter
	History       = history.Page
)

// The ops.
const (
	OpCreate      = journal.OpCreate
	OpUpdate      = journal.OpUpdate
	OpDelete      = journal.OpDelete
	OpSoftDelete  = journal.OpSoftDelete
	OpImport      = journal.OpImport
	OpUpdateMany  = journal.OpUpdateMany
	OpDeleteMany  = journal.OpDeleteMany
	OpUpsert      = journal.OpUpsert
	OpBatch       = journal.OpBatch
	OpUndo        = journal.OpUndo
	OpCustom      = journal.OpCustom
	OpCreateTable = journal.OpCreateTable
)

// Limits and words that descriptions and reports repeat.
const (
	DefaultLimit        = query.DefaultLimit
	DefaultIncludeLimit = query.DefaultIncludeLimit
	MaxIncludeLimit     = query.MaxIncludeLimit
	MaxRelationDepth    = query.MaxDepth
	MaxHistoryPage      = history.MaxPage
	CascadeKind         = history.Cascade
	NotRunNote          = custom.NotRunNote
)

// The choices of an argument, and the reader of one.
var (
	Functions   = query.Functions
	Ops         = journal.Ops
	ParseMoment = history.ParseMoment
)
