package manifest

import (
	"encoding/json"

	"github.com/postern/postern/internal/expr"
)

// Namespace groups tools.
type Namespace struct {
	NS    string  `json:"ns"`
	Label string  `json:"label"`
	Icon  string  `json:"icon"`
	Sort  *int    `json:"sort"`
	Tools []*Tool `json:"tools"`
}

// Tool is a tool's spec.
type Tool struct {
	ID           string   `json:"id"`
	Kind         Kind     `json:"kind"` // KindCRUD unless set
	Verb         Verb     `json:"verb"` // "delete" loads as VerbDelete; "" unless Kind is KindCRUD
	Table        string   `json:"entity"`
	Database     string   `json:"database"` // the manifest's unless set
	Program      string   `json:"program"`
	Description  string   `json:"description"`
	Confirm      bool     `json:"confirm"`
	RawParams    []string `json:"params"`
	Query        *Query   `json:"query"`
	Handler      string   `json:"handler"` // "Class::method" where those two are set
	Class        string   `json:"class"`
	Method       string   `json:"method"`
	Reviewed     bool     `json:"reviewed"`
	ReadOnly     bool     `json:"read_only"`
	Roles        []string `json:"roles"`
	Feature      string   `json:"feature"`
	MaxRows      int      `json:"max_rows"`
	TotalsBy     Names    `json:"totals_by"`
	DuplicateKey Names    `json:"duplicate_key"`
	Match        Names    `json:"match"`
	AllowCascade bool     `json:"allow_cascade"`

	Approval        ToolApproval `json:"approval"`
	ApprovalIf      Rule         `json:"approval_if"`
	ApproverProgram string       `json:"approver_program"`

	// Entity is nil only for a sql or batch tool, a custom tool that names none, or a closed tool.
	Entity *Entity `json:"-"`
	Params []Param `json:"-"`
	// Closed says what the tool lacks. While it is not "", nobody has the tool.
	Closed string `json:"-"`

	path string
}

// Names is a list of names, which may be written as one string.
type Names []string

// Kind is a kind of tool.
type Kind string

// The kinds.
const (
	KindCRUD   Kind = "crud"
	KindQuery  Kind = "query"
	KindCustom Kind = "custom"
	KindSQL    Kind = "sql"
	KindBatch  Kind = "batch"
)

// Verb is what a CRUD tool does.
type Verb string

// The verbs.
const (
	VerbList      Verb = "list"
	VerbRead      Verb = "read"
	VerbAggregate Verb = "aggregate"
	VerbCreate    Verb = "create"
	VerbUpdate    Verb = "update"
	VerbDelete    Verb = "del"
	VerbImport    Verb = "import"

	VerbUpdateMany Verb = "update_many"
	VerbDeleteMany Verb = "delete_many"
	VerbUpsert     Verb = "upsert"
)

// Writes reports whether the tool can change data.
func (t *Tool) Writes() bool {
	if t.Kind == KindCustom {
		return !t.ReadOnly
	}
	return t.Kind == KindBatch || t.Verb.Writes()
}

// Writes reports whether the verb changes rows.
func (v Verb) Writes() bool { return v != "" && v != VerbList && v != VerbRead && v != VerbAggregate }

// Creates reports whether the verb can add rows.
func (v Verb) Creates() bool { return v == VerbCreate || v == VerbImport || v == VerbUpsert }

// Updates reports whether the verb can change the fields of rows that exist.
func (v Verb) Updates() bool { return v == VerbUpdate || v == VerbUpdateMany || v == VerbUpsert }

// Deletes reports whether the verb removes rows, or marks them as deleted.
func (v Verb) Deletes() bool { return v == VerbDelete || v == VerbDeleteMany }

// Does reports whether the verb can do to a row what another can.
func (v Verb) Does(other Verb) bool {
	return v == other || v.Creates() && other.Creates() || v.Updates() && other.Updates() || v.Deletes() && other.Deletes()
}

// ByCondition reports whether the verb changes the rows that a condition picks.
func (v Verb) ByCondition() bool { return v == VerbUpdateMany || v == VerbDeleteMany }

// Param is an entry of params: "name", "name?", "name:type" or "name:type?".
type Param struct {
	Name     string // for a saved query, Field.Wire
	Optional bool
	Type     string // "" unless given
	Field    *Field // the field that a saved query's param filters by
}

// Query is a saved query. Its names are a field's name or its as; in Filters and Order they may
// also be a column that the manifest does not list.
type Query struct {
	Columns []string `json:"columns"`
	Filters []Filter `json:"filters"`
	Order   string   `json:"order"`
	Limit   int      `json:"limit"` // 0 if not set
}

// Filter is a saved query's fixed condition, written [column, operator, value].
type Filter struct {
	Column string
	Op     expr.Op
	Values []json.RawMessage // as many as Op takes
}

// Sort is one term of an order.
type Sort struct {
	Name string
	Desc bool
}
