package write

import (
	"crypto/sha256"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// isIdleTime reports whether a column of a row that stays holds a time which the caller does not set.
func isIdleTime(row *journal.Row, column *catalog.Column) bool {
	kind := row.View.TypeOf(column).Kind
	return row.Before != nil && row.After != nil && (kind == value.DateTime || kind == value.Instant) && !slices.Contains(row.Chosen(), column)
}

// Fingerprint stands for what a person approves of a change: which rows it reaches, what it takes from them and gives
// them, and what ForPerson shows of them to anyone. It leaves out what the database, the clock or chance chooses anew
// at each attempt.
func Fingerprint(ch *journal.Change) []byte {
	sum, originals := sha256.New(), map[*journal.Row]bool{}
	for _, row := range ch.Originals() {
		originals[row] = true
	}
	var text []byte
	for _, part := range ch.Parts() {
		shownWhole := sampleOf(part)
		if !part.Op.IsBulk() {
			shownWhole = part.Rows[:1]
		} else if part.Op != journal.OpDeleteMany {
			shownWhole = nil
		}
		for _, row := range part.Rows {
			text = append(text[:0], row.View.Name...)
			if originals[row] {
				text = journal.AppendImage(text, row.View.Table, row.Before, boundColumns(row, slices.Contains(shownWhole, row)))
			}
			if row.Op != journal.OpSoftDelete {
				settled := slices.DeleteFunc(slices.Clone(row.Assigned), func(column *catalog.Column) bool {
					return slices.Contains(row.Volatile, column) || row.Before != nil && !slices.Contains(row.Chosen(), column)
				})
				text = append(text, value.ExactText(schema.Pick(row.After, settled))...)
			}
			sum.Write(append(text, '\n'))
		}
	}
	return sum.Sum(nil)
}

// boundColumns returns the test for the columns whose old values an approval is bound to. Those that say whose the row
// is are among them, since it may be another row that has the key.
func boundColumns(row *journal.Row, shownWhole bool) func(*catalog.Column) bool {
	v, chosen := row.View, row.Chosen()
	return func(column *catalog.Column) bool {
		if row.After == nil || slices.Contains(chosen, column) || slices.Contains(v.Identity, column) || slices.Contains(lineage.Columns(v), column) {
			return true
		}
		return shownWhole && !isIdleTime(row, column) && slices.ContainsFunc(v.Entity.Fields, func(f *manifest.Field) bool { return f.Expose && v.Column(f.Name) == column })
	}
}

// WholeRowFingerprint is the stricter Fingerprint by which release 405d058 stored the writes that wait for a person.
func WholeRowFingerprint(ch *journal.Change) []byte {
	sum := sha256.New()
	var text []byte
	for _, row := range ch.Rows {
		text = journal.AppendImage(append(text[:0], row.View.Name...), row.View.Table, row.Before, nil)
		if row.Op != journal.OpSoftDelete {
			settled := slices.DeleteFunc(slices.Clone(row.Assigned), func(column *catalog.Column) bool { return slices.Contains(row.Volatile, column) })
			text = append(text, value.ExactText(schema.Pick(row.After, settled))...)
		}
		sum.Write(text)
	}
	return sum.Sum(nil)
}
