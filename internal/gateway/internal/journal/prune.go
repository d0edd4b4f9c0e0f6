package journal

import (
	"github.com/postern/postern/internal/db"
)

// CountBefore returns how many changes are older than an id, and how many rows they hold.
func (j *Journal) CountBefore(id string) (changes, rows int, err error) {
	changes, err = j.count(Walk{}, Span{Before: id})
	if err != nil {
		return 0, 0, err
	}
	further, err := j.count(Walk{Further: true}, Span{Before: id})
	return changes, changes + further, err
}

// Oldest returns the last of the oldest changes before an id that hold up to most rows, and how many they hold.
// It is "" only if there are none.
func (j *Journal) Oldest(before string, most int) (last string, rows int, err error) {
	if !j.Exists() {
		return "", 0, nil
	}
	old, err := j.c.Conn.Rows(j.c.Ctx, j.sql("SELECT id, row_count FROM postern_changes WHERE id < ").BindText(before).Add(" ORDER BY id").Limit(most, 0))
	for _, entry := range old {
		n := max(int(entry[1].Int()), 1)
		if last != "" && rows+n > most {
			break
		}
		last, rows = entry[0].String(), rows+n
	}
	return last, rows, err
}

// RemoveThrough removes the changes up to an id, with all that belongs to them, and counts them.
func (j *Journal) RemoveThrough(id string) (int, error) {
	for _, t := range []*db.OwnTable{changeRowTable, undoTable, keyTable} {
		if !j.has(t) {
			continue
		}
		if _, err := j.c.Conn.Exec(j.c.Ctx, j.sql("DELETE FROM ", t.Name, " WHERE change_id <= ").BindText(id)); err != nil {
			return 0, err
		}
	}
	result, err := j.c.Conn.Exec(j.c.Ctx, j.sql("DELETE FROM postern_changes WHERE id <= ").BindText(id))
	return int(result.Rows), err
}
