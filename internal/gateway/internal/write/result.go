package write

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// Result is a change as its caller may see it, but for its id and the call's notes.
type Result struct {
	json   *value.Object
	op     journal.Op
	access *scope.Access
	// An import's id comes first, so the rest is kept apart.
	imported int
	totals   []byte
	preview  bool
}

// verbs holds the member that opens each op's result.
var verbs = map[journal.Op]string{
	journal.OpCreate: "created", journal.OpUpdate: "updated", journal.OpDelete: "deleted", journal.OpSoftDelete: "deleted", journal.OpUndo: "undone",
}

// Result masks and encodes a change. preview says that it is not kept.
func (ch *Change) Result(c *query.Call, preview bool) (*Result, error) {
	lead := ch.Rows[0]
	v, a := lead.View, lead.View.Access
	r := &Result{json: value.NewObject(512).Flag("dry_run", preview), op: ch.Op, access: a, preview: preview, imported: len(ch.Rows)}
	if len(v.Identity) == 0 {
		a.Note("This table has no key, so the write cannot be undone.")
	}
	if ch.Op == journal.OpImport {
		var err error
		r.totals, err = ch.totals(c)
		if preview {
			r.json.Int("imported", 0).Int("count", len(ch.Rows)).Raw("totals", r.totals).Int("duplicate_count", len(ch.duplicates)).
				Raw("duplicates", ch.duplicates.report(a.Budget()-len(r.totals)))
		}
		return r, err
	}
	key, err := query.EncodeKey(v, lead.Latest())
	if err != nil {
		return nil, err
	}
	r.json.Raw(verbs[ch.Op], strconv.AppendBool(nil, !preview))
	if ch.Op == journal.OpUndo {
		r.json.Text("undoes", ch.Undoes).Int("rows", len(ch.Rows))
	}
	if ch.Op != journal.OpUndo || len(ch.Rows) == 1 || preview {
		r.json.Raw("id", key)
	}
	if preview || ch.Op == journal.OpCreate || ch.Op == journal.OpUpdate {
		err = ch.addRow(c, r, len(key))
	}
	if ch.Op == journal.OpDelete && len(ch.Rows) > 1 {
		r.json.Raw("cascaded", ch.cascaded())
	}
	return r, err
}

// addRow adds the first row, and the fields that changed in it.
func (ch *Change) addRow(c *query.Call, r *Result, taken int) error {
	lead := ch.Rows[0]
	v, a := lead.View, lead.View.Access
	before, after, err := lead.Show(c)
	if err != nil {
		return err
	}
	if r.preview { // what only the write would let the caller read, they may not read yet
		after = after.Within(before)
	}
	unreadable := ch.Op != journal.OpCreate && v.MaskUnreadable()
	old := query.WholeRow(v)
	next := old
	if unreadable {
		a.Note("You have no tool that reads these rows, so only the key and what you set are shown.")
		old = old.Only(func(f *scope.Field) bool { return f.Spec.PK })
		next = next.Only(func(f *scope.Field) bool {
			return f.Spec.PK || ch.Op != journal.OpUndo && slices.Contains(lead.Assigned, f.Column) && !f.Spec.IsServerSet()
		})
	}
	room := a.Budget() - taken
	var changed []string
	for _, f := range next.Fields {
		// Whether a masked value changed would tell the agent if it had guessed the old one.
		if before.Exists() && after.Exists() && (f.Clear && before.Cell(f) != after.Cell(f) || !f.Clear && lead.ShowsAssigned(f, before, after)) {
			changed, room = append(changed, f.Name), room-len(f.Name)-len(`"",`)
		}
	}
	if room < 0 && len(changed) > 0 {
		a.Note("Of the %d changed fields, only the first fit in a result.", len(changed))
		for last := len(changed) - 1; room < 0 && last > 0; last-- {
			changed, room = changed[:last], room+len(changed[last])+len(`"",`)
		}
	}
	if !r.preview {
		before = query.ShownRow{}
	} else if before.Exists() {
		room /= 2
	}
	was, err := old.Encode(before, room)
	var is []byte
	if err == nil {
		is, err = next.Encode(after, room)
	}
	if errors.Is(err, query.ErrTooWide) {
		a.Note("The row is too wide to show. Read it with columns.")
		err = nil
	}
	if r.preview {
		r.json.Raw("before", orNull(was)).Raw("after", orNull(is))
	} else if is != nil {
		r.json.Raw("row", is)
	}
	if ch.Op == journal.OpUpdate || changed != nil {
		r.json.Texts("changed", changed)
	}
	return err
}

func orNull(json []byte) []byte {
	if json == nil {
		return []byte("null")
	}
	return json
}

// cascaded counts, by resource, the further rows that a delete reached.
func (ch *Change) cascaded() []byte {
	counts := map[string]int{}
	for _, row := range ch.Rows[1:] {
		counts[row.View.Entity.Slug]++
	}
	var o value.Object
	for _, slug := range slices.Sorted(maps.Keys(counts)) {
		o.Int(slug, counts[slug])
	}
	return o.JSON()
}

// JSON ends the tool's result. id is "" unless the change is in the journal.
func (r *Result) JSON(id string) []byte {
	if r.op == journal.OpImport && !r.preview {
		r.json.TextIfAny("import_id", id).Int("imported", r.imported).Raw("totals", r.totals)
	} else {
		r.json.TextIfAny("change_id", id)
	}
	return r.json.TextIfAny("note", strings.Join(r.access.Notes, " ")).JSON()
}

// Through returns the change as it is seen through other views, which open returns for each entity.
func (ch *Change) Through(open func(*manifest.Entity) (*scope.View, error)) (_ *Change, err error) {
	seen := changeOf(ch.Op)
	seen.Undoes = ch.Undoes
	for _, d := range ch.duplicates {
		seen.duplicates = append(seen.duplicates, duplicate{row: d.row, earlier: d.earlier}) // the existing row may be out of reach
	}
	views := map[*manifest.Entity]*scope.View{}
	for _, theirs := range ch.Rows {
		row, e := *theirs, theirs.View.Entity
		if views[e] == nil {
			views[e], err = open(e)
			if err != nil {
				return nil, err
			}
		}
		row.View = views[e]
		seen.Rows = append(seen.Rows, &row)
	}
	return seen, nil
}
