package write

import (
	"cmp"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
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

var errNoRows = refusal.Invalid.Errorf(`"rows" must hold at least one row.`)

const notAnObject = "It must be an object of field names and values."

// keepOneNote drops all but the first of the notes after some, so that one on each of many rows does not fill the result.
func keepOneNote(a *scope.Access, after int) { a.Notes = a.Notes[:min(len(a.Notes), after+1)] }

// Plan is Request's.
func (r Import) Plan(v *scope.View) (Plan, error) {
	if len(r.Rows) == 0 {
		return nil, errNoRows
	}
	rows, err := newRowsOf(v)
	if err != nil {
		return nil, err
	}
	for i, args := range r.Rows {
		rows.add(i+1, args, nil)
		if args == nil {
			rows.drafts[i].faults = []fault{{text: notAnObject}}
		}
		keepOneNote(v.Access, 0)
	}
	return importPlan{newRows: rows, allowDuplicates: r.AllowDuplicates, dryRun: r.DryRun}, nil
}

type importPlan struct {
	*newRows
	allowDuplicates, dryRun bool
}

func (p importPlan) Apply(tx *Tx) (*journal.Change, error) {
	im := tx.newImporter(p.view, len(p.drafts), "imported")
	if err := im.check(p.newRows); err != nil {
		return nil, err
	}
	key, err := newDuplicateKey(p.view, im.whole, p.allowDuplicates)
	if err != nil {
		return nil, err
	}
	if err := key.findFirst(im); err != nil {
		return nil, err
	}
	if err := im.insert(); err != nil {
		return nil, err
	}
	if err := im.refusal(); err != nil {
		return nil, err
	}
	ch := changeOf(journal.OpImport, p.view, im.made...)
	ch.Duplicates, err = key.find(tx, journal.Pick(im.made, (*journal.Row).Latest))
	if err == nil && len(ch.Duplicates) > 0 && !p.allowDuplicates && !p.dryRun {
		return nil, duplicates(ch.Duplicates).refusal(tx.Budget())
	}
	return ch, err
}

func (tx *Tx) newImporter(v *scope.View, total int, verb string) *importer {
	return &importer{Tx: tx, view: v, rowFaults: rowFaults{verb: verb, total: total, faults: map[int]string{}}, drafts: map[int]*draft{}, stored: map[int]schema.Row{}}
}

// importer adds those of a request's rows that it can, and notes the faults of the others.
type importer struct {
	*Tx
	rowFaults
	view *scope.View
	// sound are the rows that passed check, whole the same with every column, and numbers their places in the request.
	sound   []expr.Assignments
	whole   []schema.Row
	numbers []int
	drafts  map[int]*draft // by number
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
	if err := p.settle(im.Tx); err != nil {
		return err
	}
	if err := im.findAllParents(im.view, p.drafts); err != nil {
		return err
	}
	for _, d := range p.drafts {
		faults, err := im.faultsOf(d)
		if err != nil {
			return err
		}
		if len(faults) > 0 {
			im.add(d.number, faults)
			continue
		}
		for _, fk := range im.view.Parents {
			if fk.Parent == fk.Child { // a later row may name this one
				im.noteVisible(fk, schema.Pick(d.after(), fk.ParentColumns), true)
			}
		}
		im.guarded, im.drafts[d.number] = append(im.guarded, d.number), d
	}
	if err := im.checkRules(); err != nil {
		return err
	}
	return im.guardOrphans(im.view, im.sound...)
}

// insert adds the sound rows even if others are not, so that the database's rules are heard in the same call.
func (im *importer) insert() error {
	if err := im.insertAll(); err != nil {
		return err
	}
	return im.checkStored()
}

func (im *importer) refusal() error { return im.within(im.Manifest.Settings.MaxResultBytes) }

// checkRules completes the rows whose arguments are sound, and keeps those that pass the write rules.
func (im *importer) checkRules() error {
	drafts, intents := make([]*draft, len(im.guarded)), make([]Intent, len(im.guarded))
	for i, number := range im.guarded {
		drafts[i] = im.drafts[number]
	}
	if err := im.setValues(im.view, drafts...); err != nil {
		return err
	}
	for i, d := range drafts {
		intents[i] = d.intent()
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

// blamesRow reports whether an error may be told as one row's.
func (im *importer) blamesRow(err error) bool {
	return IsRowFault(err) && (im.total == 1 && !im.IsStep() || !ClashesUnderMask(im.view, err))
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
			im.made, im.stored[number] = append(im.made, im.drafts[number].created(row)), row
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
