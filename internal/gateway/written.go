package gateway

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/value"
)

// Written is a change as its caller may see it.
type Written struct {
	Op Op
	// Preview is set if nothing was kept.
	Preview bool
	// ID is the key's value, an object if it has several columns, or null.
	ID []byte
	// Before is set only in a preview. After is nil where no row is left, or it is too wide to show.
	Before, After []byte
	Changed       []string
	Rows          int
	// Reached counts, by resource, the further rows that a delete reached.
	Reached        map[string]int
	Totals         []byte
	duplicates     []byte // an array of the first of duplicateCount
	duplicateCount int
	Undoes         string
	ChangeID       string // "" if the journal failed and audit is best_effort
	Notes          []string
}

func (ch *change) written(preview bool) (out Written, err error) {
	lead := ch.rows[0]
	src, c := lead.src, lead.src.c
	out = Written{Op: ch.op, Preview: preview, Rows: len(ch.rows), Undoes: ch.undoes}
	defer func() { out.Notes = c.notes }()
	if len(src.identity()) == 0 {
		c.notes = append(c.notes, "This table has no key, so the write cannot be undone.")
	}
	if ch.op == OpImport {
		out.Totals, err = ch.totals()
		out.duplicates, out.duplicateCount = ch.duplicates.report(c.budget()-len(out.Totals)), len(ch.duplicates)
		return out, err
	}
	if out.ID, err = src.shownKey(lead.latest()); err != nil {
		return out, err
	}
	if ch.op == OpDelete && len(ch.rows) > 1 {
		out.Reached = map[string]int{}
		for _, rc := range ch.rows[1:] {
			out.Reached[rc.src.entity.Slug]++
		}
	}
	before, after := lead.before, lead.after
	if lead.op == OpSoftDelete {
		after = nil
	}
	if !preview && (after == nil || ch.op == OpUndo) {
		return out, nil
	}
	if ch.op != OpCreate {
		src.withhold()
	}
	if src.withheld {
		c.notes = append(c.notes, "You have no tool that reads these rows, so only the key and what you set are shown.")
	}
	sh, room := src.wholeShape(), c.budget()-len(out.ID)
	old := sh
	if src.withheld {
		old.fields = slices.DeleteFunc(slices.Clone(sh.fields), func(f *field) bool { return !f.spec.PK })
		sh.fields = slices.DeleteFunc(sh.fields, func(f *field) bool {
			return !f.spec.PK && (ch.op == OpUndo || !slices.Contains(lead.assigned, f.Column))
		})
	}
	for _, f := range sh.fields {
		// Whether a masked value changed would tell the agent if it had guessed the old one.
		if before != nil && after != nil && (f.Clear && before[f.Column.Index] != after[f.Column.Index] ||
			!f.Clear && slices.Contains(lead.assigned, f.Column)) {
			out.Changed, room = append(out.Changed, f.name), room-len(f.name)-len(`"",`)
		}
	}
	if room < 0 && len(out.Changed) > 0 {
		c.notes = append(c.notes, "Of the "+strconv.Itoa(len(out.Changed))+" changed fields, only the first fit in a result.")
		for last := len(out.Changed) - 1; room < 0 && last > 0; last-- {
			out.Changed, room = out.Changed[:last], room+len(out.Changed[last])+len(`"",`)
		}
	}
	if preview && before != nil {
		room /= 2
		out.Before, _, err = old.appendFitted(nil, old.cells(before), room)
	}
	if after != nil && err == nil {
		out.After, _, err = sh.appendFitted(nil, sh.cells(after), room)
	}
	if errors.Is(err, errTooWide) {
		c.notes, err = append(c.notes, "The row is too wide to show. Read it with columns."), nil
	}
	return out, err
}

// verbs holds the member that opens each op's result.
var verbs = map[Op]string{OpCreate: "created", OpUpdate: "updated", OpDelete: "deleted", OpSoftDelete: "deleted", OpUndo: "undone"}

// JSON returns the tool's result.
func (out Written) JSON() []byte {
	o := value.NewObject(len(out.Before)+len(out.After)+len(out.Totals)+192).Flag("dry_run", out.Preview)
	switch {
	case out.Op == OpImport && out.Preview:
		o.Int("imported", 0).Int("count", out.Rows).Raw("totals", out.Totals).Int("duplicate_count", out.duplicateCount).Raw("duplicates", out.duplicates)
	case out.Op == OpImport:
		o.TextIfAny("import_id", out.ChangeID).Int("imported", out.Rows).Raw("totals", out.Totals)
		out.ChangeID = ""
	default:
		o.Raw(verbs[out.Op], strconv.AppendBool(nil, !out.Preview))
		if out.Op == OpUndo {
			o.Text("undoes", out.Undoes).Int("rows", out.Rows)
		}
		if out.Op != OpUndo || out.Rows == 1 || out.Preview {
			o.Raw("id", out.ID)
		}
		if out.Preview {
			o.Raw("before", orNull(out.Before)).Raw("after", orNull(out.After))
		} else if out.After != nil {
			o.Raw("row", out.After)
		}
	}
	if out.Op == OpUpdate || out.Changed != nil {
		o.Texts("changed", out.Changed)
	}
	if out.Reached != nil {
		var reached value.Object
		for _, slug := range slices.Sorted(maps.Keys(out.Reached)) {
			reached.Int(slug, out.Reached[slug])
		}
		o.Raw("cascaded", reached.JSON())
	}
	return o.TextIfAny("change_id", out.ChangeID).TextIfAny("note", strings.Join(out.Notes, " ")).JSON()
}

func orNull(json []byte) []byte {
	if json == nil {
		return []byte("null")
	}
	return json
}

// wholeShape returns the visible fields that the database still has.
func (src *source) wholeShape() shape {
	var sh shape
	for i := range src.fields {
		if f := &src.fields[i]; f.Column != nil {
			f.read()
			sh.fields = append(sh.fields, f)
		}
	}
	return sh
}

// cells picks the shape's cells from a whole row.
func (sh shape) cells(row []value.Value) []value.Value {
	cells := make([]value.Value, len(sh.fields))
	for i, f := range sh.fields {
		cells[i] = row[f.Column.Index]
	}
	return cells
}

// shownKey returns a whole row's key as the caller may see it.
func (src *source) shownKey(row []value.Value) ([]byte, error) {
	var key shape
	for _, spec := range src.entity.Key {
		f, err := src.field(spec.Wire)
		if err != nil {
			return []byte("null"), nil // a hidden key is shown as none
		}
		f.read()
		key.fields = append(key.fields, f)
	}
	switch len(key.fields) {
	case 0:
		return []byte("null"), nil
	case 1:
		return key.fields[0].appendCell(nil, key.cells(row)[0], true, 0)
	}
	return key.appendRow(nil, key.cells(row), 0)
}
