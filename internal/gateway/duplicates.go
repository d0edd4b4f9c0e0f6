package gateway

import (
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// duplicate is a row of an import that has the duplicate_key of an earlier one, or of one in the table.
type duplicate struct {
	row, earlier int
	existing     []byte // the other row's key
}

type duplicates []duplicate

// maxDuplicates is the most that a result spells out.
const maxDuplicates = 100

// report returns a JSON array of as many as fit in room bytes.
func (list duplicates) report(room int) []byte {
	array := []byte{'['}
	for i, d := range list[:min(len(list), maxDuplicates)] {
		item := value.NewObject(48).Int("row", d.row)
		if d.earlier > 0 {
			item.Int("same_as_row", d.earlier)
		}
		if d.existing != nil {
			item.Raw("existing_id", d.existing)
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
			others = append(others, d.row)
		case d.existing != nil:
			text += fmt.Sprintf("\nRow %d: it matches the existing row %.100s.", d.row, d.existing)
		default:
			text += fmt.Sprintf("\nRow %d: it matches row %d.", d.row, d.earlier)
		}
	}
	if len(others) > 0 {
		text += "\nSo do these rows: " + numberRuns(others, max(room-len(text), 0)) + "."
	}
	return refuse("%s", text)
}

// guardGuesses keeps a duplicate check to what a filter may do: try one value of a masked field in a call. With
// allowed, an import that has more is compared only with itself.
func (src *source) guardGuesses(rows []assignments, allowed bool) error {
	fields, err := src.named(src.c.tool.DuplicateKey)
	if err != nil {
		return err
	}
	blank := make([]value.Value, len(src.table.Columns))
	for _, f := range fields {
		differs := func(row assignments) bool {
			return row.over(blank)[f.Column.Index] != rows[0].over(blank)[f.Column.Index]
		}
		switch {
		case f.Clear || !slices.ContainsFunc(rows, differs):
		case !allowed:
			return refuse("%q is masked, so a call can look for duplicates of only one value of it. Nothing was written; import one value at a time or, "+
				"if the user wants no check against the existing rows, set allow_duplicates.", f.name)
		default:
			src.guessed = f
			src.c.notes = append(src.c.notes, fmt.Sprintf("%q is masked, so the rows were not compared with the existing ones.", f.name))
			return nil
		}
	}
	return nil
}

// isMasked reports whether a column has a field that the caller sees only through a mask.
func (src *source) isMasked(column string) bool {
	f := src.fieldOf(src.table.Column(column))
	return f != nil && !f.Clear
}

// findDuplicates compares new rows as the database stored them, defaults included, with one another and
// with the other rows that the caller sees. NULL matches NULL.
func (src *source) findDuplicates(made []*rowChange) (duplicates, error) {
	fields, err := src.named(src.c.tool.DuplicateKey)
	if err != nil || len(fields) == 0 {
		return nil, err
	}
	sh := shape{fields: fields}
	keys, meanings := make([][]value.Value, len(made)), make([]string, len(made))
	for i, rc := range made {
		keys[i] = sh.cells(rc.after)
		meanings[i] = sh.meaning(keys[i])
	}
	var existing map[string][]byte
	if src.guessed == nil {
		if existing, err = src.findExisting(sh, made, keys, meanings); err != nil {
			return nil, err
		}
	}
	var list duplicates
	first := map[string]int{}
	for i, meaning := range meanings {
		if d := (duplicate{row: i + 1, earlier: first[meaning], existing: existing[meaning]}); d.earlier > 0 || d.existing != nil {
			list = append(list, d)
		}
		if first[meaning] == 0 {
			first[meaning] = i + 1
		}
	}
	return list, nil
}

// findExisting returns, by meaning, the key of a row that was there before the import.
func (src *source) findExisting(sh shape, made []*rowChange, keys [][]value.Value, meanings []string) (map[string][]byte, error) {
	c := src.c
	// A row is told from the import's own by its key or, in a table with none, by there being one more of it.
	ours := map[string]int{}
	for i, rc := range made {
		ours[meanings[i]+src.keyOf(rc.after)]++
	}
	columns := slices.Clone(src.identity())
	for _, spec := range src.entity.Key {
		if f, err := src.field(spec.Wire); err == nil {
			columns = append(columns, f.Column)
		}
	}
	existing, whole := map[string][]byte{}, make([]value.Value, len(src.table.Columns))
	for _, share := range sh.shares(keys) {
		wanted, met := map[string]bool{}, map[string]int{}
		like := make([][]value.Value, len(share))
		for i, at := range share {
			like[i], wanted[meanings[at]] = keys[at], true
		}
		s := c.selectList(c.sql("SELECT "), append(sh.operands(), src.operands(columns)...)).Add(" FROM ", src.from(), " WHERE ")
		err := c.conn.Query(c.ctx, sh.whereLike(src.whereVisible(s), like), func(row []value.Value) (err error) {
			meaning := sh.meaning(row)
			if !wanted[meaning] || existing[meaning] != nil {
				return nil
			}
			for i, column := range columns {
				whole[column.Index] = row[len(sh.fields)+i]
			}
			mark := meaning + src.keyOf(whole)
			if met[mark]++; met[mark] > ours[mark] {
				existing[meaning], err = src.shownKey(whole)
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
func (sh shape) shares(keys [][]value.Value) (best [][]int) {
	most := 0
	for i := range sh.fields {
		var shares [][]int
		shareOf := map[value.Value]int{}
		for at, key := range keys {
			share, known := shareOf[key[i]]
			if !known {
				share = len(shareOf) / maxBatchValues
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

// whereLike appends a test that each field holds a value that one of the keys has there. That lets in
// more rows than match, but costs one pass over the table at most.
func (sh shape) whereLike(s *db.SQL, keys [][]value.Value) *db.SQL {
	room := 4 * maxBatchValues
fields:
	for i, f := range sh.fields {
		if f.Type.Kind == value.Time && f.src.c.conn.Traits().LooseTypes {
			continue // it is text, with or without its seconds
		}
		var values []value.Value
		listed := map[value.Value]bool{}
		for _, key := range keys {
			if key[i].IsNull() || listed[key[i]] {
				continue
			}
			shown, _ := f.Type.Append(nil, key[i])
			v, err := f.Type.Loose().Decode(shown)
			if err != nil || v.IsNull() {
				continue fields // a default that is not of the field's type
			}
			values, listed[key[i]] = append(values, v), true
		}
		if len(values) > min(room, maxBatchValues) {
			continue
		}
		room -= len(values)
		s.Add(" AND (1 = 0")
		if len(values) > 0 {
			f.src.c.conn.Where(s.Add(" OR "), f.Operand, expr.In, values)
		}
		if slices.ContainsFunc(keys, func(key []value.Value) bool { return key[i].IsNull() }) {
			s.Add(" OR ", f.Expr, " IS NULL")
		}
		s.Add(")")
	}
	return s
}

// meaning returns a text that is the same for cells that differ only in how they are spelled.
func (sh shape) meaning(cells []value.Value) string {
	var text []byte
	for i, f := range sh.fields {
		v := cells[i]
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
		if shown, err := f.Type.Append(text, v); err == nil && v.Class() != value.ClassBytes {
			text = shown
		} else {
			text = v.AppendExact(text)
		}
		text = append(text, ',')
	}
	return string(text)
}
