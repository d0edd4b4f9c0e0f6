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
	"github.com/postern/postern/internal/value"
)

// Purpose is what a change is shown for.
type Purpose uint8

// The purposes.
const (
	Kept Purpose = iota
	// Passed is Kept for a later step of a batch, which may never be kept.
	Passed
	Preview
	// ForPerson is the Preview that an approval is bound to. It leaves out the times that the write does not set, which
	// applications move on by themselves.
	ForPerson
)

func (p Purpose) isPreview() bool { return p >= Preview }

// Result is a change as its caller may see it, but for its id and the call's notes.
type Result struct {
	json   *value.Object
	access *scope.Access
	// An import's id comes first, so the rest is kept apart.
	rest *value.Object
}

// encoder masks and encodes one change.
type encoder struct {
	*query.Call
	*Result
	ch      *journal.Change
	purpose Purpose
}

// verbs holds the member that opens each op's result.
var verbs = map[journal.Op]string{
	journal.OpCreate: "created", journal.OpUpdate: "updated", journal.OpDelete: "deleted", journal.OpSoftDelete: "deleted", journal.OpUndo: "undone",
	journal.OpUpdateMany: "updated", journal.OpDeleteMany: "deleted",
}

// ResultOf masks and encodes a change.
func ResultOf(c *query.Call, ch *journal.Change, purpose Purpose) (*Result, error) {
	e := &encoder{Call: c, Result: &Result{json: value.NewObject(512).Flag("dry_run", purpose.isPreview()), access: c.Access}, ch: ch, purpose: purpose}
	if ch.Op != journal.OpBatch && len(ch.View.Identity) == 0 {
		c.Note("This table has no key, so the write cannot be undone.")
	}
	switch ch.Op {
	case journal.OpBatch:
		return e.Result, e.batch()
	case journal.OpImport:
		return e.Result, e.imported()
	case journal.OpUpsert:
		return e.Result, e.upserted()
	case journal.OpUpdateMany, journal.OpDeleteMany:
		return e.Result, e.many()
	default:
		return e.Result, e.one()
	}
}

// WouldWait marks a dry run whose call would wait for a person.
func (r *Result) WouldWait(would bool) { r.json.Flag("needs_approval", would) }

// JSON ends the tool's result. id is "" unless the change is in the journal.
func (r *Result) JSON(id string) []byte {
	if r.rest != nil {
		r.json.TextIfAny("import_id", id).Append(r.rest)
	} else {
		r.json.TextIfAny("change_id", id)
	}
	return r.json.TextIfAny("note", strings.Join(r.access.Notes, " ")).JSON()
}

// one encodes a change that is about its first row.
func (e *encoder) one() error {
	ch, preview := e.ch, e.purpose.isPreview()
	key, err := query.EncodeKey(ch.Rows[0].View, ch.Rows[0].Latest())
	if err != nil {
		return err
	}
	e.json.Raw(verbs[ch.Op], strconv.AppendBool(nil, !preview))
	if ch.Op == journal.OpUndo {
		e.json.Text("undoes", ch.Undoes).Int("rows", len(ch.Rows))
	}
	if ch.Op != journal.OpUndo || len(ch.Rows) == 1 || preview {
		e.json.Raw("id", key)
	}
	room, sampled := e.Budget()-len(key), preview && ch.Op == journal.OpUndo && len(ch.Rows) > 1
	if sampled {
		room /= 2
	}
	if preview || ch.Op == journal.OpCreate || ch.Op == journal.OpUpdate {
		err = e.addRow(room)
	}
	if ch.Op == journal.OpDelete {
		e.addCascaded()
	}
	if sampled && err == nil {
		e.addTables()
		err = e.addSample(room)
	}
	return err
}

// shownRow is a row's two sides, with the fields of each that go out.
type shownRow struct {
	before, after query.ShownRow
	old, next     query.Projection
}

func (e *encoder) show(row *journal.Row) (s shownRow, err error) {
	v := row.View
	s.before, s.after, err = row.Show(e.Call)
	if err != nil {
		return s, err
	}
	if e.purpose != Kept { // what only the write would let the caller read, they may not read yet
		s.after = s.after.Within(s.before)
	}
	isNew := row.Op == journal.OpCreate && e.ch.Op != journal.OpUndo
	unreadable := !isNew && v.MaskUnreadable()
	s.old = query.WholeRow(v)
	if e.purpose == ForPerson {
		s.old = s.old.Only(func(f *scope.Field) bool { return !isIdleTime(row, f.Column) })
	}
	s.next = s.old
	if unreadable {
		e.Note("You have no tool that reads these rows, so only the key and what you set are shown.")
		s.old = s.old.Only(func(f *scope.Field) bool { return f.Spec.PK })
		s.next = s.next.Only(func(f *scope.Field) bool {
			return f.Spec.PK || e.ch.Op != journal.OpUndo && slices.Contains(row.Assigned, f.Column) && !f.Spec.IsServerSet()
		})
	}
	return s, nil
}

// encode returns the sides in at most room bytes. One that is no row, or too wide, is nil.
func (e *encoder) encode(s shownRow, room int) (was, is []byte, err error) {
	if s.before.Exists() {
		room /= 2
	}
	if e.purpose == ForPerson {
		s.before, s.after = s.next.Excerpts(s.before, s.after, room)
	}
	was, err = s.old.Encode(s.before, room)
	if err == nil {
		is, err = s.next.Encode(s.after, room)
	}
	if errors.Is(err, query.ErrTooWide) {
		e.Note("The row is too wide to show. Read it with columns.")
		err = nil
	}
	return was, is, err
}

// addRow adds the first row, and the fields that changed in it.
func (e *encoder) addRow(room int) error {
	lead := e.ch.Rows[0]
	s, err := e.show(lead)
	if err != nil {
		return err
	}
	var changed []string
	for _, f := range s.next.Fields {
		if s.before.Exists() && s.after.Exists() && lead.ShowsChange(f, s.before, s.after) {
			changed, room = append(changed, f.Name), room-len(f.Name)-len(`"",`)
		}
	}
	if room < 0 && len(changed) > 0 {
		e.Note("Of the %d changed fields, only the first fit in a result.", len(changed))
		for last := len(changed) - 1; room < 0 && last > 0; last-- {
			changed, room = changed[:last], room+len(changed[last])+len(`"",`)
		}
	}
	if !e.purpose.isPreview() {
		s.before = query.ShownRow{}
	}
	was, is, err := e.encode(s, room)
	if e.purpose.isPreview() {
		e.json.Raw("before", orNull(was)).Raw("after", orNull(is))
	} else if is != nil {
		e.json.Raw("row", is)
	}
	if e.ch.Op == journal.OpUpdate || changed != nil {
		e.json.Texts("changed", changed)
	}
	return err
}

func orNull(json []byte) []byte {
	if json == nil {
		return []byte("null")
	}
	return json
}

// addCascaded counts, by resource, the further rows that a delete reached.
func (e *encoder) addCascaded() {
	counts := map[string]int{}
	for _, row := range e.ch.Rows {
		if row.Cascaded {
			counts[row.View.Entity.Slug]++
		}
	}
	if len(counts) > 0 {
		e.json.Raw("cascaded", countsJSON(counts))
	}
}

func countsJSON(counts map[string]int) []byte {
	var o value.Object
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		o.Int(name, counts[name])
	}
	return o.JSON()
}
