package write

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Upsert asks that each of some rows be added or, if the caller has one with the same values of the tool's match,
// that this one be updated.
type Upsert struct {
	Control
	Rows [][]scope.Arg // nil for one that is not an object
}

// Digest is Request's.
func (r Upsert) Digest(team *policy.Team) string { return Digest(team, r.Rows...) }

// Plan is Request's.
func (r Upsert) Plan(v *scope.View) (_ Plan, err error) {
	if len(r.Rows) == 0 {
		return nil, errNoRows
	}
	p := &upsertPlan{rows: r.Rows}
	p.edits, err = newUpdateForm(v)
	if err == nil {
		p.added, err = newRowsOf(v)
	}
	if err == nil {
		p.match, err = v.FieldsNamed(v.Access.Tool.Match)
	}
	if err != nil {
		return nil, err
	}
	if len(p.match) < len(v.Access.Tool.Match) {
		return nil, refusal.Denied.Errorf("This tool finds rows by a field that you cannot see. Nothing was written; tell the user.")
	}
	for _, f := range p.match {
		if err := f.Allow("filter", true); err != nil {
			return nil, err
		}
	}
	err = p.readMatches()
	v.MaskUnreadable()
	return p, err
}

type upsertPlan struct {
	rows  [][]scope.Arg
	match []*scope.Field
	// targets hold each row's values of match, or nil if it has faults.
	targets [][]value.Value
	faults  []refusal.Faults
	edits   *form
	added   *newRows
}

func (p *upsertPlan) readMatches() error {
	v, columns, first := p.edits.view, columnsOf(p.match), map[string]int{}
	p.targets, p.faults = make([][]value.Value, len(p.rows)), make([]refusal.Faults, len(p.rows))
	var guesses []schema.Row
	for i, args := range p.rows {
		target, faults := p.targetOf(args)
		text := value.ExactText(target)
		switch {
		case len(faults) > 0:
		case first[text] > 0:
			faults.Add("It has the same %s as row %d.", p.matchNames(), first[text])
		default:
			p.targets[i], first[text], guesses = target, i+1, append(guesses, v.NewRow(columns, target))
		}
		p.faults[i] = faults
	}
	if f := guessesTwice(p.match, guesses); f != nil {
		return refusal.Denied.Errorf("%q is masked, so a call can match it with only one value. Nothing was written; send one value at a time.", f.Name)
	}
	return nil
}

func (p *upsertPlan) matchNames() string {
	list := make([]string, len(p.match))
	for i, f := range p.match {
		list[i] = f.Name
	}
	return names.QuoteAll(list)
}

func (p *upsertPlan) targetOf(args []scope.Arg) (target []value.Value, faults refusal.Faults) {
	if args == nil {
		return nil, refusal.Faults{notAnObject}
	}
	for _, f := range p.match {
		at := slices.IndexFunc(args, func(arg scope.Arg) bool { return arg.Name == f.Name })
		if at < 0 || value.IsAbsent(args[at].Raw) {
			faults.Add("%q is required: it says which row is meant.", f.Name)
			continue
		}
		stored, err := decode(f, args[at])
		faults.OK(err)
		target = append(target, stored)
	}
	return target, faults
}

// lookup finds rows among those that the caller sees. A cell that is withheld matches nothing.
func (p *upsertPlan) lookup() query.Lookup {
	v := p.edits.view
	tests := []expr.Expr{v.Visible()}
	for _, f := range p.match {
		if f.Withheld {
			tests = append(tests, expr.Compare{X: f.X, Op: expr.NotNull})
		}
	}
	return query.Lookup{View: v, By: columnsOf(p.match), Where: expr.All(tests...), Select: v.Refs(v.Identity)}
}

func (p *upsertPlan) Statements() []expr.Statement {
	v := p.edits.view
	return []expr.Statement{p.lookup().Statement(query.Placeholder(len(p.match))), lockOf(v, query.Placeholder(len(v.Identity)))}
}

// find returns the rows that have each target, in any letter case that its form allows.
func (p *upsertPlan) find(tx *Tx) (query.Found, error) {
	others := make([][]value.Value, len(p.targets))
	for i, target := range p.targets {
		for j, stored := range target {
			others[i] = append(others[i], p.match[j].Type.Form.OtherCase(stored))
		}
	}
	found, err := tx.Find(p.lookup(), slices.Concat(p.targets, others))
	if err != nil {
		return nil, err
	}
	for i, target := range p.targets {
		if text := value.ExactText(target); len(found[text]) == 0 {
			found[text] = found[value.ExactText(others[i])]
		}
	}
	return found, nil
}

// errRaced has the transaction start again, since another has changed which rows match.
var errRaced = &db.Fault{Kind: db.Busy, LostRace: true, Cause: errors.New("another write changed the rows that an upsert matches")}

// lock returns, for each of the request's rows, the one that it matches, or nil.
func (p *upsertPlan) lock(tx *Tx, im *importer) ([]schema.Row, error) {
	v := p.edits.view
	found, err := p.find(tx)
	if err != nil {
		return nil, err
	}
	var keys [][]value.Value
	places := map[string]int{}
	for i, target := range p.targets {
		matches := found[value.ExactText(target)]
		if len(matches) == 0 {
			continue
		}
		switch earlier, taken := places[value.ExactText(matches[0])]; {
		case len(matches) > 1:
			im.faults[i+1] = fmt.Sprintf("Several rows have its %s, so it names none.", p.matchNames())
		case taken:
			im.faults[i+1] = fmt.Sprintf("It names the same row as row %d.", earlier+1)
		default:
			keys, places[value.ExactText(matches[0])] = append(keys, matches[0]), i
		}
	}
	slices.SortFunc(keys, func(a, b []value.Value) int {
		return slices.CompareFunc(a, b, func(x, y value.Value) int {
			return cmp.Or(cmp.Compare(x.Int(), y.Int()), cmp.Compare(x.String(), y.String()))
		})
	})
	locked, err := tx.lockKeys(v, keys)
	if err != nil {
		return nil, err
	}
	if len(keys) > 0 && !tx.Dialect.Traits().OneWriter {
		again, err := p.find(tx)
		if err != nil || len(locked) < len(keys) || !maps.EqualFunc(found, again, func(a, b [][]value.Value) bool { return slices.EqualFunc(a, b, slices.Equal) }) {
			return nil, cmp.Or[error](err, errRaced)
		}
	}
	rows := make([]schema.Row, len(p.rows))
	for _, row := range locked {
		rows[places[v.KeyOf(row)]] = row
		tx.NoteOwn(v, row)
	}
	return rows, nil
}

func (p *upsertPlan) Apply(tx *Tx) (*journal.Change, error) {
	v := p.edits.view
	im := tx.newImporter(v, len(p.rows), "written")
	rows, err := p.lock(tx, im)
	if err != nil {
		return nil, err
	}
	updated, err := p.updateAll(im, p.draftAll(im, rows))
	if err != nil {
		return nil, err
	}
	if len(p.added.drafts) > 0 {
		err = im.check(p.added)
		if err == nil {
			err = im.insert()
		}
	}
	if err := cmp.Or(err, im.refusal()); err != nil {
		return nil, cmp.Or(p.checkRace(im, err), err)
	}
	ch, key := changeOf(journal.OpUpsert, v, append(im.made, updated...)...), query.KeyColumns(v)
	for i, row := range rows {
		if row == nil {
			row = im.stored[i+1]
		}
		ch.Keys = append(ch.Keys, schema.Pick(row, key))
	}
	return ch, nil
}

// draftAll drafts the new rows, and returns the drafts for those that were matched.
func (p *upsertPlan) draftAll(im *importer, matched []schema.Row) (edits []*draft) {
	isMatch := func(arg scope.Arg) bool {
		return slices.ContainsFunc(p.match, func(f *scope.Field) bool { return f.Name == arg.Name })
	}
	notes := len(im.Notes)
	for i, args := range p.rows {
		switch {
		case len(p.faults[i]) > 0:
			im.add(i+1, p.faults[i])
		case im.faults[i+1] != "":
		case matched[i] == nil:
			p.added.add(i+1, args, nil)
		default:
			d := &draft{form: p.edits, before: matched[i], number: i + 1}
			d.assign(slices.DeleteFunc(slices.Clone(args), isMatch), nil, "")
			edits = append(edits, d)
		}
		keepOneNote(im.Access, notes)
	}
	return edits
}

// updateAll makes the edits that change anything that the caller can tell, unless a row has a fault.
func (p *upsertPlan) updateAll(im *importer, drafts []*draft) ([]*journal.Row, error) {
	v := im.view
	if err := im.findAllParents(v, drafts); err != nil {
		return nil, err
	}
	var changing []*draft
	numbers := map[string]int{}
	for _, d := range drafts {
		switch faults, err := im.faultsOf(d); {
		case err != nil:
			return nil, err
		case len(faults) > 0:
			im.add(d.number, faults)
		case len(d.intent().Chosen) > 0:
			changing, numbers[v.KeyOf(d.before)] = append(changing, d), d.number
		}
	}
	if len(changing) == 0 || len(im.faults) > 0 {
		return nil, nil
	}
	rows, err := im.update(v, changing)
	if culprit, ok := errors.AsType[*RowError](err); ok && !ClashesUnderMask(v, err) {
		err = im.Located(fmt.Sprintf("Row %d", numbers[v.KeyOf(culprit.Row)]), err)
	}
	return rows, err
}

// checkRace returns errRaced if a row could not be added because another write has just added its match.
func (p *upsertPlan) checkRace(im *importer, cause error) error {
	if im.Dialect.Traits().OneWriter || refusal.Of(cause) == nil && !db.Is(cause, db.Duplicate) {
		return nil
	}
	var targets [][]value.Value
	for _, number := range im.numbers {
		if im.stored[number] == nil {
			targets = append(targets, p.targets[number-1])
		}
	}
	ours := map[string]bool{}
	for _, row := range im.made {
		ours[im.view.KeyOf(row.After)] = true
	}
	found, err := im.Find(p.lookup(), targets)
	isTheirs := func(target []value.Value) bool {
		return found.First(target) != nil && !ours[value.ExactText(found.First(target))]
	}
	if err == nil && slices.ContainsFunc(targets, isTheirs) {
		return errRaced
	}
	return nil
}
