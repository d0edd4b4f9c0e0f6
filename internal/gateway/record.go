package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// This file reads the journal. Nothing here applies a scope or a mask.

// image is a row in the journal: stored values by column name.
type image map[string]value.Value

// record is an entry of the journal, with one of its rows.
type record struct {
	Entry
	rowNotes
	format, rowCount int
	rowKey           string
	before, after    image // whole rows; nil where there was none
	// unreadable, unless "", is a sentence on why the record has no rows.
	unreadable string
}

// rowNotes is the column `assigned`. In format 1 it is the array Set alone.
type rowNotes struct {
	// Brief, which comes first, is set if the row's images are large.
	Brief *brief   `json:"brief,omitempty"`
	Set   []string `json:"set,omitempty"`
	// Scope holds the row's lineage before the change and after it, or one if they are the same.
	Scope []lineage `json:"scope,omitempty"`
	// Loss, unless "", completes a sentence on why the old values are not all that the row held.
	Loss string `json:"loss,omitempty"`
}

// brief is old_values and new_values with digests for their long cells, which is all that a listing needs.
type brief struct {
	Old json.RawMessage `json:"old"`
	New json.RawMessage `json:"new"`
}

// maxUnbriefed is the most bytes of images that have no brief.
const maxUnbriefed = 64 << 10

func (notes *rowNotes) read(text string) error {
	if strings.HasPrefix(text, "[") {
		return json.Unmarshal([]byte(text), &notes.Set)
	}
	return json.Unmarshal([]byte(text), notes)
}

// isOfRows reports whether an entry of the op holds the rows that it changed.
func (op Op) isOfRows() bool {
	return slices.Contains([]Op{OpCreate, OpUpdate, OpDelete, OpSoftDelete, OpImport, OpUndo}, op)
}

func (r *record) isOfRows() bool { return Op(r.Kind).isOfRows() }

// sides returns the row before the change and after it, where there was one.
func (r *record) sides() []image {
	return slices.DeleteFunc([]image{r.before, r.after}, func(side image) bool { return side == nil })
}

// lineages returns what the journal knows of whose the row was on each side. A nil record has none.
func (r *record) lineages() (lineages []lineage) {
	if r == nil {
		return nil
	}
	for i, side := range r.sides() {
		l := lineage{{Table: r.Table}}
		if len(r.Scope) > 0 && len(r.Scope[min(i, len(r.Scope)-1)]) > 0 {
			l = slices.Clone(r.Scope[min(i, len(r.Scope)-1)])
		}
		l[0].Row = side // which has the columns of any later scope too
		lineages = append(lineages, l)
	}
	return lineages
}

// detail is how much of a row is read.
type detail string

// The details, as SQL.
const (
	wholeRows detail = "r.old_values, r.new_values"
	briefRows detail = "CASE WHEN " + hasBrief + " THEN '' ELSE r.old_values END, CASE WHEN " + hasBrief + " THEN '' ELSE r.new_values END"
	hasBrief         = `r.assigned LIKE '{"brief":%'`
)

// firstRows and furtherRows start the statements that eachRecord reads. The row is r.
func (d detail) firstRows() string {
	return "SELECT id, format, at, login, client, tool, op, undoes, row_count, table_name, row_key, assigned, " + string(d) + " FROM postern_changes r"
}

func (d detail) furtherRows() string {
	return "SELECT c.id, c.format, c.at, c.login, c.client, c.tool, c.op, c.undoes, c.row_count, r.table_name, r.row_key, r.assigned, " +
		string(d) + " FROM postern_change_rows r JOIN postern_changes c ON c.id = r.change_id"
}

// eachRecord reads a statement that starts with firstRows or furtherRows.
func (c *call) eachRecord(s *db.SQL, each func(*record) error) error {
	return c.conn.Query(c.ctx, s, func(row []value.Value) error {
		r := &record{format: int(row[1].Int()), rowCount: int(row[8].Int()), rowKey: row[10].String(), Entry: Entry{
			ID: row[0].String(), At: row[2].String(), User: row[3].String(), Client: row[4].String(),
			Tool: row[5].String(), Kind: row[6].String(), Undoes: row[7].String(), Table: row[9].String(),
		}}
		if r.format > journalFormat {
			r.unreadable = fmt.Sprintf("This entry has format %d, and this build reads up to %d. Tell the user to upgrade Postern.", r.format, journalFormat)
		} else if !r.readRow(row[11].String(), row[12].View(), row[13].View()) {
			r.before, r.after, r.unreadable = nil, nil, "This entry of the journal is damaged, and cannot be read."
		}
		return each(r)
	})
}

// records returns the records of a statement of briefRows. Format 1 has no briefs, so they are made here.
func (c *call) records(s *db.SQL) (records []*record, err error) {
	err = c.eachRecord(s, func(r *record) error {
		for _, side := range r.sides() {
			for name, v := range side {
				if v.Size() > maxUnbriefed {
					side[name] = v.Digest()
				}
			}
		}
		records = append(records, r)
		return nil
	})
	return records, err
}

func (r *record) readRow(notes string, oldValues, newValues []byte) (ok bool) {
	var old image
	if r.read(notes) != nil {
		return false
	}
	if len(oldValues) == 0 && r.Brief != nil {
		oldValues, newValues = r.Brief.Old, r.Brief.New
	}
	if json.Unmarshal(oldValues, &old) != nil || json.Unmarshal(newValues, &r.after) != nil {
		return false
	}
	if old != nil {
		r.before = image{}
		maps.Copy(r.before, r.after)
		maps.Copy(r.before, old)
	}
	return r.before != nil || r.after != nil
}

func (c *call) has(t *db.OwnTable) bool { return c.catalog.Table(t.Name) != nil }

// recordOf returns the entry with an id, or nil.
func (c *call) recordOf(id string, d detail) (*record, error) {
	if !c.has(changeTable) || db.Clip(id) != id {
		return nil, nil
	}
	var found *record
	err := c.eachRecord(c.sql(d.firstRows(), " WHERE r.id = ").BindText(id), func(r *record) error {
		found = r
		return nil
	})
	return found, err
}

// recordsOfRows returns the records of some rows after the entry id that pass a further test, oldest first, with
// digests for their long cells. It may leave some out once it has limit.
func (c *call) recordsOfRows(table *catalog.Table, keys []string, id, test string, limit int) ([]*record, error) {
	read := func(start, idColumn string) ([]*record, error) {
		s := bindList(c.sql(start, " WHERE r.table_name = ").BindText(db.Clip(table.Name)).Add(" AND r.row_key IN "), keys)
		return c.records(s.Add(" AND r.", idColumn, " > ").BindText(id).Add(test).Limit(limit, 0))
	}
	records, err := read(briefRows.firstRows(), "id")
	if err == nil && c.has(changeRowTable) {
		var further []*record
		further, err = read(briefRows.furtherRows(), "change_id")
		records = append(records, further...)
	}
	slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(a.ID, b.ID) })
	return records, err
}

func bindList(s *db.SQL, texts []string) *db.SQL {
	s.Add("(")
	for i, text := range texts {
		s.Join(i, ", ").BindText(text)
	}
	return s.Add(")")
}

// undoneBy returns the id of the undo of each of the changes that has one.
func (c *call) undoneBy(ids ...string) (map[string]string, error) {
	undone := map[string]string{}
	if !c.has(undoTable) {
		return undone, nil
	}
	for batch := range slices.Chunk(ids, maxBatch) {
		s := bindList(c.sql("SELECT change_id, undo_id FROM postern_undos WHERE change_id IN "), batch)
		err := c.conn.Query(c.ctx, s, func(row []value.Value) error {
			undone[row[0].String()] = row[1].String()
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return undone, nil
}

// furtherRows returns the statement for a change's rows from a place on.
func (c *call) furtherRows(id string, place int, d detail) *db.SQL {
	return c.sql(d.furtherRows(), " WHERE r.change_id = ").BindText(id).Add(" AND r.place >= ").Bind(value.Int(int64(place))).Add(" ORDER BY r.place")
}

// eachFurther passes the rows of a change after its first, in batches, while more returns true.
// It reports whether it came to their end.
func (c *call) eachFurther(r *record, more func([]*record) (bool, error)) (bool, error) {
	for place := 1; place < r.rowCount; place += maxBatch {
		batch, err := c.records(c.furtherRows(r.ID, place, briefRows).Limit(maxBatch, 0))
		if err != nil {
			return false, err
		}
		if ok, err := more(batch); err != nil || !ok {
			return false, err
		}
	}
	return true, nil
}

// load returns a recorded change, whose first row is of src, with all its rows.
func (src *source) load(r *record) (*change, error) {
	c := src.c
	ch := &change{id: r.ID, op: Op(r.Kind), undoes: r.Undoes}
	sources := map[string]*source{r.Table: src}
	add := func(r *record) (err error) {
		if r.unreadable != "" {
			return refuse("%s Nothing was written.", r.unreadable)
		}
		if sources[r.Table] == nil {
			e := c.entityNamed(src.entity.Connection, r.Table)
			if e == nil {
				return refuse("That change reached %q, which the manifest no longer has. Nothing was written.", r.Table)
			}
			if sources[r.Table], err = c.open(e); err != nil {
				return err
			}
		}
		ch.rows = append(ch.rows, r.on(sources[r.Table]))
		return nil
	}
	err := add(r)
	if err != nil || r.rowCount == 1 {
		return ch, err
	}
	err = c.eachRecord(c.furtherRows(r.ID, 1, wholeRows), add)
	if err == nil && len(ch.rows) != r.rowCount {
		err = refuse("The journal has %d of that change's %d rows. Nothing was written; tell the user.", len(ch.rows), r.rowCount)
	}
	return ch, err
}

// on returns what happened to the record's row, in terms of the table as it is now.
func (r *record) on(src *source) *rowChange {
	rc := &rowChange{src: src, op: OpUpdate, before: r.before.row(src.table), after: r.after.row(src.table), scope: r.Scope, loss: r.Loss}
	whole := r.after
	switch {
	case r.before == nil:
		rc.op = OpCreate
	case r.after == nil:
		rc.op, whole = OpDelete, r.before
	case Op(r.Kind) == OpSoftDelete:
		rc.op = OpSoftDelete
	}
	if r.format == 1 && rc.op == OpDelete && src.table.Inherited {
		rc.loss = "may have been in a table that inherits from this one, and the journal does not say which"
	}
	for _, column := range src.table.Columns {
		if _, recorded := whole[column.Name]; !recorded {
			rc.unknown = append(rc.unknown, column)
		} else if slices.Contains(r.Set, column.Name) {
			rc.assigned = append(rc.assigned, column)
		}
	}
	if len(whole)+len(rc.unknown) > len(src.table.Columns) {
		for name, old := range r.before {
			rc.lost = rc.lost || old != r.after[name] && !slices.ContainsFunc(src.table.Columns, func(column *catalog.Column) bool { return column.Name == name })
		}
	}
	return rc
}

// row returns the image's cells in the table's present order; a column added since is NULL.
func (im image) row(table *catalog.Table) []value.Value {
	if im == nil {
		return nil
	}
	row := make([]value.Value, len(table.Columns))
	for i, column := range table.Columns {
		row[i] = im[column.Name]
	}
	return row
}

// cells returns the image's values of some columns, and whether it has them all, and whole.
func (im image) cells(columns []*catalog.Column) (cells []value.Value, whole bool) {
	for _, column := range columns {
		v, recorded := im[column.Name]
		if !recorded || v.Class() == value.ClassDigest {
			return nil, false
		}
		cells = append(cells, v)
	}
	return cells, true
}
