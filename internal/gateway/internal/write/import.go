package write

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Import asks for all of many new rows, or none.
type Import struct {
	Control
	Rows            [][]scope.Arg // nil for one that is not an object
	AllowDuplicates bool
}

// Digest is Request's.
func (r Import) Digest(team *policy.Team) string {
	return Digest(team, r.Rows...) + strconv.FormatBool(r.AllowDuplicates)
}

// Plan is Request's.
func (r Import) Plan(v *scope.View) (Plan, error) {
	if len(r.Rows) == 0 {
		return nil, refusal.Invalid.Errorf(`"rows" must hold at least one row.`)
	}
	rows, err := newRowsOf(v)
	if err != nil {
		return nil, err
	}
	for i, args := range r.Rows {
		rows.add(args, nil)
		if args == nil {
			rows.drafts[i].faults = []fault{{text: "It must be an object of field names and values."}}
		}
		v.Access.Notes = v.Access.Notes[:min(len(v.Access.Notes), 1)]
	}
	return importPlan{newRows: rows, allowDuplicates: r.AllowDuplicates, dryRun: r.DryRun}, nil
}

type importPlan struct {
	*newRows
	allowDuplicates, dryRun bool
}

func (p importPlan) Apply(tx *Tx) (*Change, error) {
	im := &importer{Tx: tx, view: p.view, total: len(p.drafts), drafts: p.drafts, faults: map[int]string{}, stored: map[int]schema.Row{}}
	if err := im.check(p.newRows); err != nil {
		return nil, err
	}
	key, err := newDuplicateKey(p.view, im.whole, p.allowDuplicates)
	if err != nil {
		return nil, err
	}
	if err := tx.guardOrphans(p.view, im.sound...); err != nil {
		return nil, err
	}
	if err := key.findFirst(im); err != nil {
		return nil, err
	}
	// The sound rows go in even if others are not, so that the database's rules are heard in the same call.
	if err := im.insertAll(); err != nil {
		return nil, err
	}
	if err := im.checkStored(); err != nil {
		return nil, err
	}
	if err := im.refusal(); err != nil {
		return nil, err
	}
	ch := changeOf(journal.OpImport, im.made...)
	ch.duplicates, err = key.find(tx, journal.Pick(im.made, (*journal.Row).Latest))
	if err == nil && len(ch.duplicates) > 0 && !p.allowDuplicates && !p.dryRun {
		return nil, ch.duplicates.refusal(tx.Budget())
	}
	return ch, err
}

type importer struct {
	*Tx
	view   *scope.View
	total  int
	faults map[int]string // by row number
	// sound are the rows that passed check, whole the same with every column, and numbers their places in the request.
	sound   []expr.Assignments
	whole   []schema.Row
	numbers []int
	drafts  []*draft // all of the request's
	// guard is that of the rows whose numbers are guarded. stored holds, by its number, each row that went in.
	guard   *Guard
	guarded []int
	stored  map[int]schema.Row
	made    []*journal.Row
	// eager is set while deferred constraints are checked after each batch.
	eager bool
}

// check makes every check of create on each row, with one statement for many rows' references.
func (im *importer) check(p *newRows) error {
	rows, err := p.settle(im.Tx)
	if err != nil {
		return err
	}
	for _, fk := range im.view.Parents {
		targets := slices.DeleteFunc(fk.Targets(rows), func(target []value.Value) bool { return target == nil })
		if len(targets) == 0 {
			continue
		}
		if _, err := im.findParents(fk, targets...); err != nil {
			return err
		}
	}
	for i, d := range p.drafts {
		faults := d.faultsOn(rows[i])
		if err := im.checkReferences(d, nil, rows[i], &faults); err != nil {
			return err
		}
		if len(faults) > 0 {
			im.faults[i+1] = strings.Join(faults[:min(len(faults), 5)], " ")
			continue
		}
		for _, fk := range im.view.Parents {
			if fk.Parent == fk.Child { // a later row may name this one
				im.noteVisible(fk, schema.Pick(rows[i], fk.ParentColumns), true)
			}
		}
		im.guarded = append(im.guarded, i+1)
	}
	return im.checkRules()
}

// checkRules completes the rows whose arguments are sound, and keeps those that pass the write rules.
func (im *importer) checkRules() error {
	drafts, intents := make([]*draft, len(im.guarded)), make([]Intent, len(im.guarded))
	for i, number := range im.guarded {
		drafts[i] = im.drafts[number-1]
	}
	if err := im.setValues(im.view, nil, drafts...); err != nil {
		return err
	}
	for i, d := range drafts {
		intents[i] = d.intent(nil)
	}
	im.guard = im.Guard(im.view, journal.OpCreate, intents...)
	im.guard.blamesRow = im.blamesRow
	refused, err := im.guard.Before()
	for i, d := range drafts {
		if refused[i] != nil {
			im.faults[im.guarded[i]] = refused[i].Error()
		} else {
			im.sound, im.whole, im.numbers = append(im.sound, d.Assignments), append(im.whole, intents[i].After), append(im.numbers, im.guarded[i])
		}
	}
	return err
}

// checkStored tests the write rules again where the database has stored a row otherwise.
func (im *importer) checkStored() error {
	stored := make([]schema.Row, len(im.guarded))
	for i, number := range im.guarded {
		stored[i] = im.stored[number]
	}
	refused, err := im.guard.After(stored...)
	for place, why := range refused {
		im.faults[im.guarded[place]] = why.Error()
	}
	return err
}

// insertAll adds the sound rows. A deferred constraint sees them all together, as it will at the commit;
// only if a key then fails are they added again, to find the rows.
func (im *importer) insertAll() error {
	if !im.Conn.Defers() {
		return im.insertBatches()
	}
	var deferred error
	failed, err := im.Conn.Try(im.Ctx, func() error {
		if err := im.insertBatches(); err != nil {
			return err
		}
		deferred = im.Conn.CheckDeferred(im.Ctx)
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
	from := 0
	for batch := range db.Batches(im.whole) { // any column may take a place in a statement
		to := from + len(batch)
		if err := im.insertBatch(from, to); err != nil {
			return err
		}
		from = to
		if !im.eager {
			progress.Report(im.Ctx, im.numbers[to-1], im.total, "rows")
		}
	}
	return nil
}

// IsRowFault reports whether one row's values are the cause of an error.
func IsRowFault(err error) bool {
	fault, ok := errors.AsType[*db.Fault](err)
	return errors.Is(err, errNotOneRow) || errors.Is(err, errNotFoundAgain) ||
		ok && slices.Contains([]db.FaultKind{db.Duplicate, db.Reference, db.NotNull, db.Check, db.BadValue, db.Rejected}, fault.Kind)
}

// blamesRow reports whether an error may be told as one row's. To name the rows that clash in a masked field would
// confirm a guess in each.
func (im *importer) blamesRow(err error) bool {
	isMasked := func(column string) bool {
		f := im.view.FieldOf(im.view.Column(column))
		return f != nil && !f.IsPlain()
	}
	fault, isFault := errors.AsType[*db.Fault](err)
	return IsRowFault(err) && (!isFault || fault.Kind != db.Duplicate || im.total == 1 || !slices.ContainsFunc(fault.Columns, isMasked))
}

// insertBatch tries some of the sound rows together and, if the database refuses, one by one to find which.
func (im *importer) insertBatch(from, to int) error {
	v, rows := im.view, im.sound[from:to]
	var made []schema.Row
	failed, err := im.Conn.Try(im.Ctx, func() (err error) {
		made, err = im.Insert(v, rows...)
		if err == nil && im.eager {
			err = im.Conn.CheckDeferred(im.Ctx)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case failed == nil:
		for i, row := range made {
			number := im.numbers[from+i]
			im.made, im.stored[number] = append(im.made, im.drafts[number-1].created(row)), row
		}
		return nil
	case !im.blamesRow(failed):
		return failed
	case len(rows) == 1:
		im.faults[im.numbers[from]] = im.Explain(failed).Error()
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
	room := im.Manifest.Settings.MaxResultBytes - slack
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
	slices.Sort(others)
	if len(others) > 0 {
		text += "\nThese rows have faults too: " + numberRuns(others, room-len(text)) + "."
	}
	return refusal.Invalid.Errorf("%s", text)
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
		out.WriteString(strconv.Itoa(numbers[first]))
		if i > first {
			out.WriteString("-" + strconv.Itoa(numbers[i]))
		}
	}
	return out.String()
}
