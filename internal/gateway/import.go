package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/value"
)

// Import is what an agent asks of an import tool.
type Import struct {
	Control
	Rows            [][]Arg // nil for one that is not an object
	AllowDuplicates bool
}

// Import adds all the rows, or none.
func (g *Grant) Import(ctx context.Context, in Import) (Written, error) {
	if len(in.Rows) == 0 {
		return Written{}, refuse(`"rows" must hold at least one row.`)
	}
	request := func() string { return g.digest(in.Rows...) + strconv.FormatBool(in.AllowDuplicates) }
	echo := func(c *call) {
		for _, args := range in.Rows {
			if c.present(args, ""); len(c.notes) > 0 {
				return
			}
		}
	}
	return g.write(ctx, task{Control: in.Control, request: request, echo: echo}, func(src *source) (*change, error) {
		im := &importer{source: src, faults: map[int]string{}}
		if err := im.check(in.Rows); err != nil {
			return nil, err
		}
		if err := cmp.Or(src.guardGuesses(im.sound, in.AllowDuplicates), src.guardOrphans(im.sound...)); err != nil {
			return nil, err
		}
		// The sound rows go in even if others are not, so that the database's rules are heard in the same call.
		if err := im.insertAll(); err != nil {
			return nil, err
		}
		if err := im.refusal(); err != nil {
			return nil, err
		}
		ch := &change{op: OpImport, rows: im.made}
		var err error
		if ch.duplicates, err = src.findDuplicates(im.made); err != nil {
			return nil, err
		}
		if len(ch.duplicates) > 0 && !in.AllowDuplicates && !in.DryRun {
			return nil, ch.duplicates.refusal(src.c.budget())
		}
		return ch, nil
	})
}

type importer struct {
	*source
	total  int
	faults map[int]string // by row number
	// sound are the rows that passed check, and numbers their places in the request.
	sound   []assignments
	numbers []int
	made    []*rowChange
	// eager is set while deferred constraints are checked after each batch.
	eager bool
}

// check makes every check of create on each row, with one statement for many rows' references.
func (im *importer) check(rows [][]Arg) error {
	c := im.c
	im.total = len(rows)
	drafts, whole := make([]*draft, len(rows)), make([][]value.Value, len(rows))
	for i, args := range rows {
		d, err := im.newDraft()
		if err != nil {
			return err
		}
		if args == nil {
			d.faults.Add("It must be an object of field names and values.")
		} else if err := d.fillNew(args, nil); err != nil {
			return err
		}
		drafts[i], whole[i] = d, d.over(make([]value.Value, len(im.table.Columns)))
		c.notes = c.notes[:min(len(c.notes), 1)]
	}
	keys := im.foreignKeys()
	for _, fk := range keys {
		if err := im.seeParents(fk, pickAll(whole, fk.Columns)); err != nil {
			return err
		}
	}
	for i, d := range drafts {
		if err := d.checkReferences(nil, whole[i]); err != nil {
			return err
		}
		if drafts[i] = nil; len(d.faults) > 0 {
			im.faults[i+1] = strings.Join(d.faults[:min(len(d.faults), 5)], " ")
			continue
		}
		for _, fk := range keys {
			if fk.Parent == im.table { // a later row may name this one
				c.see(fk, pickCells(whole[i], fk.ParentColumns), true)
			}
		}
		im.sound, im.numbers = append(im.sound, d.assignments), append(im.numbers, i+1)
	}
	return nil
}

// insertAll adds the sound rows. A deferred constraint sees them all together, as it will at the commit;
// only if a key then fails are they added again, to find the rows.
func (im *importer) insertAll() error {
	c := im.c
	if !c.conn.Defers() {
		return im.insertBatches()
	}
	var deferred error
	failed, err := c.conn.Try(c.ctx, func() error {
		if err := im.insertBatches(); err != nil {
			return err
		}
		deferred = c.conn.CheckDeferred(c.ctx)
		return deferred
	})
	if err != nil || deferred == nil {
		return cmp.Or(err, failed)
	}
	if db.Is(deferred, db.Duplicate) || db.Is(deferred, db.Reference) {
		im.made, im.eager = nil, true
		if err := im.insertBatches(); err != nil {
			return err
		}
	}
	return cmp.Or(im.refusal(), deferred)
}

func (im *importer) insertBatches() error {
	// Any column may take a place in a statement, so a batch is sized by whole rows.
	whole := make([][]value.Value, len(im.sound))
	for i, row := range im.sound {
		whole[i] = row.over(make([]value.Value, len(im.table.Columns)))
	}
	from := 0
	for batch := range batches(whole) {
		to := from + len(batch)
		if err := im.insertBatch(from, to); err != nil {
			return err
		}
		if from = to; !im.eager {
			progress.Report(im.c.ctx, im.numbers[to-1], im.total, "rows")
		}
	}
	return nil
}

// rowFaults are the kinds of fault that one row's values cause.
var rowFaults = []db.FaultKind{db.Duplicate, db.Reference, db.NotNull, db.Check, db.BadValue, db.Rejected}

// insertBatch tries some of the sound rows together and, if the database refuses, one by one to find which.
func (im *importer) insertBatch(from, to int) error {
	c, rows := im.c, im.sound[from:to]
	var made [][]value.Value
	failed, err := c.conn.Try(c.ctx, func() (err error) {
		if made, err = im.insertRows(rows); err == nil && im.eager {
			err = c.conn.CheckDeferred(c.ctx)
		}
		return err
	})
	fault, isFault := errors.AsType[*db.Fault](failed)
	switch {
	case err != nil:
		return err
	case failed == nil:
		for i, row := range made {
			im.made = append(im.made, &rowChange{src: im.source, op: OpCreate, after: row, assigned: rows[i].columns})
		}
		return nil
	case !errors.Is(failed, errNotOneRow) && !errors.Is(failed, errNotFoundAgain) && (!isFault || !slices.Contains(rowFaults, fault.Kind)):
		return failed
	case isFault && fault.Kind == db.Duplicate && im.total > 1 && slices.ContainsFunc(fault.Columns, im.isMasked):
		return failed // to name the rows would confirm a guess in each
	case len(rows) == 1:
		im.faults[im.numbers[from]] = c.explain(failed, c.tool.Database, c.tool).Error()
		return nil
	}
	for i := from; i < to; i++ {
		if err := im.insertBatch(i, i+1); err != nil {
			return err
		}
	}
	return nil
}

// refusal names every bad row. Rows with the same fault share a line, and past the size of a result the
// rest are only numbered.
func (im *importer) refusal() error {
	if len(im.faults) == 0 {
		return nil
	}
	rowsOf := map[string][]int{}
	for _, number := range slices.Sorted(maps.Keys(im.faults)) {
		rowsOf[im.faults[number]] = append(rowsOf[im.faults[number]], number)
	}
	text := fmt.Sprintf("Nothing was written: %d of %d rows cannot be imported. Mend them, and send all the rows again.", len(im.faults), im.total)
	// Each numberRuns may pass its room by a few words.
	const slack = 64
	room := im.c.m.Settings.MaxResultBytes - slack
	var others []int
	for i, fault := range slices.SortedFunc(maps.Keys(rowsOf), func(a, b string) int { return cmp.Compare(rowsOf[a][0], rowsOf[b][0]) }) {
		numbers, lines := rowsOf[fault], ""
		if len(fault) > room/2 {
			fault = strings.ToValidUTF8(fault[:room/2], "") + "…"
		}
		left := room*7/8 - len(text)
		if len(numbers) > 5 || len(numbers) > 1 && len(numbers)*(len(fault)+slack) > left {
			lines = "\nRows " + numberRuns(numbers, max(left-len(fault)-slack, 0)) + ": " + fault
		} else {
			for _, number := range numbers {
				lines += fmt.Sprintf("\nRow %d: %s", number, fault)
			}
		}
		if i == 0 || len(lines) <= left {
			text += lines
		} else {
			others = append(others, numbers...)
		}
	}
	if slices.Sort(others); len(others) > 0 {
		text += "\nThese rows have faults too: " + numberRuns(others, room-len(text)) + "."
	}
	return refuse("%s", text)
}

// numberRuns spells ascending numbers as "1-3, 7", in about room bytes.
func numberRuns(numbers []int, room int) string {
	var out strings.Builder
	for i := 0; i < len(numbers); i++ {
		if out.Len() > room {
			return out.String() + fmt.Sprintf(" and %d more", len(numbers)-i)
		}
		if i > 0 {
			out.WriteString(", ")
		}
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		if out.WriteString(strconv.Itoa(numbers[first])); i > first {
			out.WriteString("-" + strconv.Itoa(numbers[i]))
		}
	}
	return out.String()
}
