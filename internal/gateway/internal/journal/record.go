package journal

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// Record is an entry of the journal, with one of its rows.
type Record struct {
	ID, At, User, Client, Tool, Undoes string
	Op                                 Op
	RowCount, Place                    int

	Table, RowKey string
	Notes
	Before, After Image // whole rows; nil where there was none
	// Unreadable, unless "", is a sentence on why the record has no rows.
	Unreadable string

	format int
}

// Notes is the column `assigned`, which has all of a Row but its values. In format 1 it is the array Set alone.
type Notes struct {
	// Brief, which comes first, is set if the row's images are large.
	Brief *brief    `json:"brief,omitempty"`
	Set   []string  `json:"set,omitempty"`
	Scope []Lineage `json:"scope,omitempty"`
	Loss  string    `json:"loss,omitempty"`
	Home  string    `json:"home,omitempty"`
	// Soft and Cascaded say what the entry's op does not.
	Soft     bool `json:"soft_delete,omitempty"`
	Cascaded bool `json:"cascaded,omitempty"`
	// Steps are with the first row of a batch, and Keys with that of an upsert.
	Steps []Step          `json:"steps,omitempty"`
	Keys  [][]value.Value `json:"keys,omitempty"`
}

// Step is one of a batch, which has the next so many of its rows.
type Step struct {
	Tool  string          `json:"tool"`
	Table string          `json:"table"`
	Op    Op              `json:"op"`
	Rows  int             `json:"rows"`
	Keys  [][]value.Value `json:"keys,omitempty"`
}

// brief is old_values and new_values with digests for their long cells, which is all that a listing needs.
type brief struct {
	Old json.RawMessage `json:"old"`
	New json.RawMessage `json:"new"`
}

// maxUnbriefed is the most bytes of images that have no brief.
const maxUnbriefed = 64 << 10

func (notes *Notes) decode(text string) error {
	if strings.HasPrefix(text, "[") {
		return json.Unmarshal([]byte(text), &notes.Set)
	}
	return json.Unmarshal([]byte(text), notes)
}

func decodeRecord(row []value.Value) *Record {
	r := &Record{
		ID: row[0].String(), format: int(row[1].Int()), At: row[2].String(), User: row[3].String(), Client: row[4].String(), Tool: row[5].String(),
		Op: Op(row[6].String()), Undoes: row[7].String(), RowCount: int(row[8].Int()), Table: row[9].String(), RowKey: row[10].String(),
		Place: int(row[14].Int()),
	}
	if r.format > format {
		r.Unreadable = fmt.Sprintf("This entry has format %d, and this build reads up to %d. Tell the user to upgrade Postern.", r.format, format)
	} else if !r.decodeRow(row[11].String(), row[12].View(), row[13].View()) {
		r.Before, r.After, r.Unreadable = nil, nil, "This entry of the journal is damaged, and cannot be read."
	}
	r.Cascaded = r.Cascaded || r.Op == OpDelete && r.Place > 0
	return r
}

func (r *Record) decodeRow(notes string, oldValues, newValues []byte) (ok bool) {
	var old Image
	if r.decode(notes) != nil {
		return false
	}
	if len(oldValues) == 0 && r.Brief != nil {
		oldValues, newValues = r.Brief.Old, r.Brief.New
	}
	if json.Unmarshal(oldValues, &old) != nil || json.Unmarshal(newValues, &r.After) != nil {
		return false
	}
	if old != nil {
		r.Before = Image{}
		maps.Copy(r.Before, r.After)
		maps.Copy(r.Before, old)
	}
	return r.Before != nil || r.After != nil
}

// IsBy reports whether a caller made the change.
func (r *Record) IsBy(caller *policy.Caller) bool {
	return caller.Login != "" && r.User == db.ShortText(caller.Login)
}

// Sides returns the row before the change and after it, where there was one.
func (r *Record) Sides() []Image {
	return slices.DeleteFunc([]Image{r.Before, r.After}, func(side Image) bool { return side == nil })
}

// Lineages returns what the journal knows of whose the row was on each side. A nil record has none.
func (r *Record) Lineages() (lineages []Lineage) {
	if r == nil {
		return nil
	}
	for i, side := range r.Sides() {
		l := Lineage{{Table: r.Table}}
		if len(r.Scope) > 0 && len(r.Scope[min(i, len(r.Scope)-1)]) > 0 {
			l = slices.Clone(r.Scope[min(i, len(r.Scope)-1)])
		}
		l[0].Row = side // which has the columns of any later scope too
		lineages = append(lineages, l)
	}
	return lineages
}

// On returns what happened to the record's row, in terms of the table as it is now.
func (r *Record) On(v *scope.View) *Row {
	row := &Row{View: v, Op: OpUpdate, Before: r.Before.Row(v.Table), After: r.After.Row(v.Table), Scope: r.Scope, Loss: r.Loss, Home: r.Home, Cascaded: r.Cascaded}
	whole := r.After
	switch {
	case r.Before == nil:
		row.Op = OpCreate
	case r.After == nil:
		row.Op, whole = OpDelete, r.Before
	case r.Op == OpSoftDelete || r.Soft:
		row.Op = OpSoftDelete
	}
	if r.format == 1 && row.Op == OpDelete && v.Inherited {
		row.Loss = "may have been in a table that inherits from this one, and the journal does not say which"
	}
	for _, column := range v.Columns {
		if _, recorded := whole[column.Name]; !recorded {
			row.Added = append(row.Added, column)
		} else if slices.Contains(r.Set, column.Name) {
			row.Assigned = append(row.Assigned, column)
		}
	}
	if len(whole)+len(row.Added) > len(v.Columns) {
		for name, old := range r.Before {
			row.Dropped = row.Dropped || old != r.After[name] && !slices.ContainsFunc(v.Columns, func(column *catalog.Column) bool { return column.Name == name })
		}
	}
	return row
}
