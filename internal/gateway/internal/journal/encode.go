package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// encodeRow returns the rowColumns of the row at a place. A row that comes or goes is kept whole. A changed one is kept as it became,
// with the old value of each column that was assigned or that the database changed by itself; of its other
// long cells, only a digest.
func (ch *Change) encodeRow(place int) []value.Value {
	r := ch.Rows[place]
	t, after := r.View.Table, r.After
	notes := Notes{Scope: r.Scope, Loss: r.Loss, Home: r.Home, Soft: r.Op == OpSoftDelete && ch.Op != OpSoftDelete, Cascaded: r.Cascaded && ch.Op != OpDelete}
	if place == 0 {
		notes.Keys = ch.Keys
		for _, step := range ch.Steps {
			notes.Steps = append(notes.Steps, Step{Tool: step.Tool, Table: db.ShortText(step.View.Name), Op: step.Op, Rows: len(step.Rows), Keys: step.Keys})
		}
	}
	if len(r.Scope) == 1 && len(r.Scope[0]) == 1 && len(r.Scope[0][0].Row) == 0 {
		notes.Scope = nil // the table is everyone's
	}
	changed := func(column *catalog.Column) bool {
		return r.After == nil || r.Touches(column)
	}
	if r.Before != nil && r.After != nil {
		after = digested(t, after)
		for _, column := range t.Columns {
			if changed(column) {
				after[column.Index] = r.After[column.Index]
			}
		}
		for _, column := range r.Assigned {
			notes.Set = append(notes.Set, column.Name)
		}
	}
	old, next := AppendImage(nil, t, r.Before, changed), AppendImage(nil, t, after, nil)
	if len(old)+len(next) > maxUnbriefed {
		notes.Brief = &brief{Old: AppendImage(nil, t, digested(t, r.Before), changed), New: AppendImage(nil, t, digested(t, after), nil)}
	}
	text, _ := json.Marshal(notes) // values always marshal
	return []value.Value{
		value.String(db.ShortText(t.Name)), value.String(KeyText(schema.Pick(r.Latest(), t.Identity))), value.String(string(text)),
		value.String(string(old)), value.String(string(next)),
	}
}

// digested returns a row with digests for its long cells, but for its key.
func digested(t *schema.Table, row schema.Row) schema.Row {
	row = slices.Clone(row)
	for i, v := range row {
		if !slices.Contains(t.Identity, t.Columns[i]) {
			row[i] = v.Digest()
		}
	}
	return row
}

// AppendImage appends the cells that keep wants, or all if it is nil, as an Image's JSON.
func AppendImage(dst []byte, t *schema.Table, row schema.Row, keep func(*catalog.Column) bool) []byte {
	if row == nil {
		return append(dst, "null"...)
	}
	dst = append(slices.Grow(dst, 32*len(row)), '{')
	for _, column := range t.Columns {
		if keep == nil || keep(column) {
			if dst[len(dst)-1] != '{' {
				dst = append(dst, ',')
			}
			dst = row[column.Index].AppendExact(append(value.AppendString(dst, column.Name), ':'))
		}
	}
	return append(dst, '}')
}

// KeyText returns the text by which the journal finds a row's changes: its key's values with commas
// between them, or their hash if that would not fit an index.
func KeyText(key []value.Value) string {
	parts := make([]string, len(key))
	for i, v := range key {
		parts[i] = v.String()
	}
	text := strings.Join(parts, ",")
	if len(text) > db.MaxShortText || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		sum := sha256.Sum256([]byte(text))
		return "sha256:" + hex.EncodeToString(sum[:])
	}
	return text
}
