package write

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

type duplicates []journal.Duplicate

// maxDuplicates is the most that a result spells out.
const maxDuplicates = 100

// report returns a JSON array of as many as fit in room bytes.
func (list duplicates) report(room int) []byte {
	array := []byte{'['}
	for i, d := range list[:min(len(list), maxDuplicates)] {
		item := value.NewObject(48).Int("row", d.Row)
		if d.Earlier > 0 {
			item.Int("same_as_row", d.Earlier)
		}
		if d.Existing != nil {
			item.Raw("existing_id", d.Existing)
		}
		text := item.JSON()
		if len(array)+len(text) > room {
			break
		}
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, text...)
	}
	return append(array, ']')
}

// refusal says what the first rows match, and gives the others' numbers, in about room bytes.
func (list duplicates) refusal(room int) error {
	text := fmt.Sprintf("Nothing was written: %d of the rows look like duplicates. Leave them out or, if the user wants them all the same, set allow_duplicates.", len(list))
	var others []int
	for i, d := range list {
		switch {
		case i >= maxDuplicates || len(text) > room/2:
			others = append(others, d.Row)
		case d.Existing != nil:
			text += fmt.Sprintf("\nRow %d: it matches the existing row %.100s.", d.Row, d.Existing)
		default:
			text += fmt.Sprintf("\nRow %d: it matches row %d.", d.Row, d.Earlier)
		}
	}
	if len(others) > 0 {
		text += "\nSo do these rows: " + numberRuns(others, max(room-len(text), 0)) + "."
	}
	return refusal.Conflict.Errorf("%s", text)
}

// duplicateKey is the fields by which an import's rows are compared.
type duplicateKey struct {
	query.Projection
	view *scope.View
	// alone is set if the rows are compared only with one another.
	alone bool
	// existing, unless nil, is what findExisting found before the import.
	existing map[string][]byte
}

// newDuplicateKey keeps the check to what a filter may do: try one value of a masked field in a call. With
// allowed, an import that has more is compared only with itself.
func newDuplicateKey(v *scope.View, rows []schema.Row, allowed bool) (k duplicateKey, err error) {
	k.view = v
	k.Fields, err = v.FieldsNamed(v.Access.Tool.DuplicateKey)
	if err != nil {
		return k, err
	}
	switch f := guessesTwice(k.Fields, rows); {
	case f == nil:
	case !allowed:
		return k, refusal.Denied.Errorf("%q is masked, so a call can look for duplicates of only one value of it. Nothing was written; import one value at a time or, "+
			"if the user wants no check against the existing rows, set allow_duplicates.", f.Name)
	default:
		k.alone = true
		v.Access.Note("%q is masked, so the rows were not compared with the existing ones.", f.Name)
	}
	return k, nil
}

// guessesTwice returns a masked field of which some rows, or they and an earlier step, have several values; or nil.
func guessesTwice(fields []*scope.Field, rows []schema.Row) *scope.Field {
	for _, f := range fields {
		differs := func(row schema.Row) bool { return row[f.Column.Index] != rows[0][f.Column.Index] }
		if !f.Clear && len(rows) > 0 && (slices.ContainsFunc(rows, differs) || f.Guess(rows[0][f.Column.Index]) != nil) {
			return f
		}
	}
	return nil
}

func columnsOf(fields []*scope.Field) (columns []*catalog.Column) {
	for _, f := range fields {
		columns = append(columns, f.Column)
	}
	return columns
}

func (k duplicateKey) keysOf(rows []schema.Row) (keys [][]value.Value, meanings []string) {
	keys = schema.PickAll(rows, columnsOf(k.Fields))
	for _, key := range keys {
		meanings = append(meanings, k.meaning(key))
	}
	return keys, meanings
}

// findFirst looks for the existing rows before any is added, where the new rows could bring others into sight.
func (k *duplicateKey) findFirst(im *importer) error {
	if k.alone || len(k.Fields) == 0 || !k.view.HasReadIf() && !slices.ContainsFunc(k.Fields, func(f *scope.Field) bool { return f.Withheld }) {
		return nil
	}
	rows := im.whole
	isFilled := func(column *catalog.Column) bool {
		return column.Generated || column.HasDefault && slices.ContainsFunc(im.sound, func(row expr.Assignments) bool { return !row.Has(column) })
	}
	if len(k.view.Triggers) > 0 || slices.ContainsFunc(columnsOf(k.Fields), isFilled) { // only the database knows their keys
		failed, err := im.Conn.Rehearse(im.Ctx, im.insertBatches)
		if err := cmp.Or(err, failed); err != nil {
			return err
		}
		rows, im.made = journal.Pick(im.made, (*journal.Row).Latest), nil
		clear(im.stored)
	}
	keys, meanings := k.keysOf(rows)
	var err error
	k.existing, err = k.findExisting(im.Tx, nil, keys, meanings)
	return err
}

// find compares new rows as the database stored them, defaults included, with one another and
// with the other rows that the caller sees. NULL matches NULL.
func (k duplicateKey) find(tx *Tx, made []schema.Row) (list duplicates, err error) {
	if len(k.Fields) == 0 {
		return nil, nil
	}
	keys, meanings := k.keysOf(made)
	existing := k.existing
	if !k.alone && existing == nil {
		existing, err = k.findExisting(tx, made, keys, meanings)
	}
	first := map[string]int{}
	for i, meaning := range meanings {
		if d := (journal.Duplicate{Row: i + 1, Earlier: first[meaning], Existing: existing[meaning]}); d.Earlier > 0 || d.Existing != nil {
			list = append(list, d)
		}
		if first[meaning] == 0 {
			first[meaning] = i + 1
		}
	}
	return list, err
}

// findExisting returns, by meaning, the key of a row that was there before the import.
func (k duplicateKey) findExisting(tx *Tx, made []schema.Row, keys [][]value.Value, meanings []string) (map[string][]byte, error) {
	v := k.view
	// A row is told from the import's own by its key or, in a table with none, by there being one more of it.
	ours, isOurs := map[string]int{}, map[string]bool{}
	for i, row := range made {
		ours[meanings[i]+v.KeyOf(row)]++
		isOurs[v.KeyOf(row)] = len(v.Key) > 0
	}
	columns := slices.Concat(columnsOf(k.Fields), v.Identity, query.KeyColumns(v))
	existing, selected := map[string][]byte{}, v.Refs(columns)
	for i, f := range k.Fields {
		selected[i] = f.X // a cell that is withheld matches as NULL
	}
	for _, share := range k.shares(keys) {
		wanted, met := map[string]bool{}, map[string]int{}
		like := make([][]value.Value, len(share))
		for i, at := range share {
			like[i], wanted[meanings[at]] = keys[at], true
		}
		err := tx.Each(&expr.Select{Columns: selected, From: v.Range, Where: expr.All(v.Visible(), k.resembles(like))}, func(cells []value.Value) (err error) {
			meaning := k.meaning(cells)
			if !wanted[meaning] || existing[meaning] != nil {
				return nil
			}
			row := v.NewRow(columns, cells)
			mark := meaning + v.KeyOf(row)
			met[mark]++
			if met[mark] > ours[mark] && !isOurs[v.KeyOf(row)] {
				existing[meaning], err = query.EncodeKey(v, row)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return existing, nil
}

// shares divides the places of keys among statements, by the field that has the most different values, so that
// no row of the table is read twice.
func (k duplicateKey) shares(keys [][]value.Value) (best [][]int) {
	most := 0
	for i := range k.Fields {
		var shares [][]int
		shareOf := map[value.Value]int{}
		for at, key := range keys {
			share, known := shareOf[key[i]]
			if !known {
				share = len(shareOf) / db.MaxBatchValues
				shareOf[key[i]] = share
			}
			if share == len(shares) {
				shares = append(shares, nil)
			}
			shares[share] = append(shares[share], at)
		}
		if len(shareOf) > most {
			best, most = shares, len(shareOf)
		}
	}
	return best
}

// resembles returns the test that each field holds a value that one of the keys has there. That lets in
// more rows than match, but costs one pass over the table at most.
func (k duplicateKey) resembles(keys [][]value.Value) expr.Expr {
	var tests []expr.Expr
	room := 4 * db.MaxBatchValues
fields:
	for i, f := range k.Fields {
		if f.Type.Kind == value.Time && k.view.Access.Dialect.Traits().LooseTypes {
			continue // it is text, with or without its seconds
		}
		among, listed := expr.Compare{X: f.X, Op: expr.In}, map[value.Value]bool{}
		for _, key := range keys {
			if !key[i].IsNull() && !listed[key[i]] {
				shown, _ := f.Type.Append(nil, key[i])
				v, err := f.Type.Loose().Decode(shown)
				if err != nil || v.IsNull() {
					continue fields // a default that is not of the field's type
				}
				among.Values = append(among.Values, v)
			}
			listed[key[i]] = true
		}
		if len(among.Values) > min(room, db.MaxBatchValues) {
			continue
		}
		room -= len(among.Values)
		isNull := expr.All(expr.Bool(listed[value.Value{}]), expr.CompareStored{X: f.X, Op: expr.Eq})
		tests = append(tests, expr.Any(expr.All(expr.Bool(len(among.Values) > 0), among), isNull))
	}
	return expr.All(tests...)
}

// meaning returns a text that is the same for cells that differ only in how they are spelled.
func (k duplicateKey) meaning(cells []value.Value) string {
	var text []byte
	for i, f := range k.Fields {
		v, as := f.Type.Unpack(cells[i]), f.Type
		as.Form, as.NullAs = nil, nil
		switch {
		case f.Type.Kind == value.Time:
			if at, ok := value.StoredTime("2000-01-01 " + v.String()); ok {
				v = value.String(at.UTC().Format("15:04:05.999999999"))
			}
		case f.Type.Kind.IsCalendar():
			if at, ok := value.StoredTime(v.String()); ok {
				v = value.String(at.UTC().Format(time.RFC3339Nano))
			}
		case f.Type.Kind == value.Decimal:
			if number, ok := value.ParseDecimal(v.String()); ok {
				number.Reduce(number)
				v = value.String(number.Text('f'))
			}
		}
		if shown, err := as.Append(text, v); err == nil && v.Class() != value.ClassBytes {
			text = shown
		} else {
			text = v.AppendExact(text)
		}
		text = append(text, ',')
	}
	return string(text)
}
