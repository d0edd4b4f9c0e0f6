package manifest

import "github.com/postern/postern/internal/value"

// Entity is a table or view that the manifest names in fields, in scope or in a tool.
// The same name on two connections makes two entities.
type Entity struct {
	Table      string // as spelled in fields
	Slug       string // snake_case, never empty, unique in the manifest
	Connection string
	Fields     []*Field
	Key        []*Field   // the fields marked pk, in order
	Scope      *Scope     // nil if it has no entry
	Namespace  *Namespace // of its first tool; nil if it has none
	Tools      []*Tool

	scopeKey string // the table as spelled in scope
}

// Field is a column that the manifest lists.
type Field struct {
	Name       string   `json:"name"`
	As         string   `json:"as"`
	Declared   string   `json:"type"`
	PK         bool     `json:"pk"`
	Expose     bool     `json:"expose"`
	PII        bool     `json:"pii"`
	Mask       Mask     `json:"mask"` // MaskPII where pii is true and no mask is named
	Lookup     bool     `json:"lookup"`
	Required   bool     `json:"required"`
	ReadOnly   bool     `json:"read_only"`
	Enum       Enum     `json:"enum"`
	StoredAs   StoredAs `json:"stored_as"`
	NullAs     *Scalar  `json:"null_as"`
	Desc       string   `json:"desc"`
	References string   `json:"references"` // "table.column"
	Guessed    bool     `json:"guessed"`    // nobody has confirmed References
	Timezone   string   `json:"timezone"`
	ReadIf     Rule     `json:"read_if"`
	WriteIf    Rule     `json:"write_if"`
	UnmaskIf   Rule     `json:"unmask_if"`
	OnCreate   *Formula `json:"on_create"`
	OnUpdate   *Formula `json:"on_update"`
	Default    *Formula `json:"default"`

	// Wire is the field's name in arguments and results: safe for clients, unique in its entity,
	// and no control argument's name.
	Wire string     `json:"-"`
	Type value.Type `json:"-"` // from Declared, Timezone, StoredAs, NullAs and Enum
	// RefTable and RefColumn are the two parts of References.
	RefTable, RefColumn string `json:"-"`

	index int // in the file's list
}

// IsServerSet reports whether only Postern gives the field a value.
func (f *Field) IsServerSet() bool { return f.OnCreate != nil || f.OnUpdate != nil }

// Mask is how a personal value is shown.
type Mask string

// The masks.
const (
	MaskNone  Mask = ""
	MaskPII   Mask = "pii" // keeps the part of an e-mail address before the @
	MaskFull  Mask = "full"
	MaskLast4 Mask = "last4"
)

// Scope says whose a table's rows are.
type Scope struct {
	As           string     `json:"as"` // the entity's Slug
	OwnerColumn  string     `json:"owner_column"`
	UnitColumn   string     `json:"unit_column"`
	TeamColumn   string     `json:"team_column"`
	Via          string     `json:"via"`
	Exempt       bool       `json:"exempt"`
	AllowCoarsen bool       `json:"allow_coarsen"`
	SoftDelete   SoftDelete `json:"soft_delete"`

	ReadIf        Rule `json:"read_if"`
	CreateIf      Rule `json:"create_if"`
	UpdateIf      Rule `json:"update_if"`
	DeleteIf      Rule `json:"delete_if"`
	AllowTransfer bool `json:"allow_transfer"`
}

// Narrows reports whether the scope, which may be nil, says whose the rows are.
func (s *Scope) Narrows() bool {
	return s != nil && (s.OwnerColumn != "" || s.UnitColumn != "" || s.TeamColumn != "" || s.Via != "" || len(s.ReadIf) > 0)
}

// SoftDelete is a column's name or false. The zero value means deleted_at, if the table has one.
type SoftDelete struct {
	Column string
	Off    bool
}

// SoftDeleteColumn returns the name of the column that marks deleted rows, or "". If assumed, that is only the
// default, and a table need not have it.
func (e *Entity) SoftDeleteColumn() (name string, assumed bool) {
	if e.Scope != nil && e.Scope.SoftDelete != (SoftDelete{}) {
		return e.Scope.SoftDelete.Column, false
	}
	return "deleted_at", true
}
