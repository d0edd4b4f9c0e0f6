package write

import (
	"maps"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// done returns a count of rows as the result has it: in a preview, none is done.
func (e *encoder) done(n int) int {
	if e.purpose.isPreview() {
		return 0
	}
	return n
}

func (e *encoder) count(counts func(*journal.Row) bool) (n int) {
	for _, row := range e.ch.Rows {
		if counts(row) {
			n++
		}
	}
	return n
}

func (e *encoder) many() error {
	n := e.count(func(row *journal.Row) bool { return !row.Cascaded })
	e.json.Int(verbs[e.ch.Op], e.done(n))
	if e.purpose.isPreview() {
		e.json.Int("count", n)
		e.addTables()
	}
	e.addCascaded()
	return e.addSample(e.Budget() - e.json.Size())
}

func (e *encoder) upserted() error {
	ch := e.ch
	created := e.count(func(row *journal.Row) bool { return row.Op == journal.OpCreate })
	e.json.Int("created", e.done(created)).Int("updated", e.done(len(ch.Rows)-created)).Int("unchanged", len(ch.Keys)-len(ch.Rows))
	if e.purpose.isPreview() {
		e.json.Int("count", len(ch.Rows))
		e.addTables()
		return e.addSample(e.Budget() - e.json.Size())
	}
	columns, rows := query.KeyColumns(ch.View), make([]schema.Row, len(ch.Keys))
	for i, key := range ch.Keys {
		if len(key) != len(columns) { // the manifest has another key since
			return nil
		}
		rows[i] = ch.View.NewRow(columns, key)
	}
	return e.addIDs(e.json, rows)
}

func (e *encoder) imported() error {
	ch := e.ch
	totals, err := totalsOf(e.Call, ch)
	switch {
	case err != nil:
		return err
	case !e.purpose.isPreview():
		e.rest = new(value.Object).Int("imported", len(ch.Rows)).Raw("totals", totals)
		return e.addIDs(e.rest, journal.Pick(ch.Rows, (*journal.Row).Latest))
	}
	room := e.Budget() - len(totals)
	if e.IsStep() {
		room /= 2
	}
	e.json.Int("imported", 0).Int("count", len(ch.Rows)).Raw("totals", totals).Int("duplicate_count", len(ch.Duplicates)).
		Raw("duplicates", duplicates(ch.Duplicates).report(room))
	if e.IsStep() {
		return e.addSample(room)
	}
	return nil
}

// addIDs adds as many of some rows' keys as fit, if the caller sees the key.
func (e *encoder) addIDs(to *value.Object, rows []schema.Row) error {
	const cut = "Only the first %d ids fit in a result. Call list_changes with this change's id for all its rows."
	v := e.ch.View
	if n := len(query.KeyColumns(v)); n == 0 || n < len(v.Entity.Key) {
		return nil
	}
	var ids [][]byte
	room := e.Budget() - to.Size() - len(cut)
	for _, row := range rows {
		id, err := query.EncodeKey(v, row)
		if err != nil {
			return err
		}
		room -= len(id) + 1
		if room < 0 {
			e.Note(cut, len(ids))
			break
		}
		ids = append(ids, id)
	}
	to.Raw("ids", value.JSONArray(ids))
	return nil
}

// addTables counts, for each resource, the rows that are created, updated and deleted.
func (e *encoder) addTables() {
	counts := map[string]map[string]int{}
	for _, row := range e.ch.Rows {
		slug := row.View.Entity.Slug
		if counts[slug] == nil {
			counts[slug] = map[string]int{}
		}
		counts[slug][verbs[row.Op]]++
	}
	var tables value.Object
	for _, slug := range slices.Sorted(maps.Keys(counts)) {
		tables.Raw(slug, countsJSON(counts[slug]))
	}
	e.json.Raw("tables", tables.JSON())
}

// SampleRows is the most rows that a result shows of a change of many.
const SampleRows = 5

// sampleOf returns those rows. Each kind of change in each table has one among them, as far as there is room.
func sampleOf(ch *journal.Change) (sample []*journal.Row) {
	var runs [][]*journal.Row
	for run := range journal.Runs(slices.DeleteFunc(slices.Clone(ch.Rows), func(row *journal.Row) bool { return row.Cascaded })) {
		runs = append(runs, run)
	}
	for i, run := range runs[:min(len(runs), SampleRows)] {
		room := SampleRows - len(sample) - (min(len(runs), SampleRows) - i - 1)
		sample = append(sample, run[:min(len(run), room)]...)
	}
	return sample
}

// addSample adds rows before and after. Of one that stays, it has the fields that were set or changed, and those by
// which an upsert found it.
func (e *encoder) addSample(room int) error {
	const itemBytes = len(`{"resource":"","id":,"before":null,"after":null},`)
	var items [][]byte
	rows := sampleOf(e.ch)
	for _, row := range rows {
		s, err := e.show(row)
		if err != nil {
			return err
		}
		if s.before.Exists() && s.after.Exists() {
			differs := func(f *scope.Field) bool {
				matched := e.Tool != nil && slices.ContainsFunc(e.Tool.Match, func(name string) bool { return row.View.Entity.Field(name) == f.Spec })
				return matched || row.ShowsAssigned(f, s.before, s.after) || row.ShowsChange(f, s.before, s.after)
			}
			s.old, s.next = s.old.Only(differs), s.next.Only(differs)
		}
		key, err := query.EncodeKey(row.View, row.Latest())
		if err != nil {
			return err
		}
		left := room - itemBytes - len(key) - len(row.View.Entity.Slug)
		was, is, err := e.encode(s, min(left, max(left/(len(rows)-len(items)), minSampleBytes)))
		if err != nil || was == nil && is == nil {
			e.json.Raw("sample", value.JSONArray(items))
			return err
		}
		var item value.Object
		if row.View.Entity != e.ch.View.Entity {
			item.Text("resource", row.View.Entity.Slug)
		}
		items = append(items, item.Raw("id", key).Raw("before", orNull(was)).Raw("after", orNull(is)).JSON())
		room -= item.Size() + 2
	}
	e.json.Raw("sample", value.JSONArray(items))
	return nil
}

// minSampleBytes is the room for one row, below which the sample has fewer.
const minSampleBytes = 1000

// batch gives each step a share of the room that those before it have left.
func (e *encoder) batch() error {
	const cut = "Only the results of the first %d steps fit. Every step is part of the change."
	if e.purpose.isPreview() {
		e.json.Int("count", len(e.ch.Rows))
		e.addTables()
	}
	var results [][]byte
	room := e.Budget() - e.json.Size() - len(cut)
	for i, step := range e.ch.Steps {
		a := step.View.Access
		notes := len(a.Notes)
		a.Room = max(room/(len(e.ch.Steps)-i)-stepEnvelopeBytes, 1)
		result, err := ResultOf(e.For(a), step, e.purpose)
		if err != nil {
			return err
		}
		var named value.Object
		if e.purpose.isPreview() {
			result.json = named.Text("tool", step.Tool).Append(result.json)
		}
		text := result.JSON("")
		a.Notes, room = a.Notes[:notes], room-len(text)-1
		if room < 0 {
			e.Note(cut, i)
			break
		}
		results = append(results, text)
	}
	e.json.Raw("results", value.JSONArray(results))
	return nil
}

// stepEnvelopeBytes is the room that a step's result keeps for what is around its rows.
const stepEnvelopeBytes = 160
