package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Create asks for a new row, stamped as the caller's.
type Create struct{ OneRow }

// Plan is Request's.
func (r Create) Plan(v *scope.View) (Plan, error) {
	p, err := newRowsOf(v)
	if err != nil {
		return nil, err
	}
	p.add(1, r.Values, r.Others)
	return createPlan{p}, nil
}

type createPlan struct{ *newRows }

func (p createPlan) Apply(tx *Tx) (*journal.Change, error) {
	if err := p.settle(tx); err != nil {
		return nil, err
	}
	d := p.drafts[0]
	faults, err := tx.faultsOf(d)
	if err := cmp.Or(err, faults.Err()); err != nil {
		return nil, err
	}
	if err := tx.setValues(p.view, d); err != nil {
		return nil, err
	}
	guard := tx.Guard(p.view, journal.OpCreate, d.intent())
	if err := guard.Whole(guard.Before()); err != nil {
		return nil, err
	}
	if err := tx.guardOrphans(p.view, d.Assignments); err != nil {
		return nil, err
	}
	made, err := tx.Insert(p.view, d.Assignments)
	if err != nil {
		return nil, err
	}
	return changeOf(journal.OpCreate, p.view, d.created(made[0])), guard.Whole(guard.After(made...))
}

func (d *draft) created(stored schema.Row) *journal.Row {
	return &journal.Row{View: d.view, Op: journal.OpCreate, After: stored, Assigned: d.Columns, Volatile: d.volatile}
}

// newRows are the drafts of the rows that a request adds.
type newRows struct {
	*form
	drafts []*draft
}

func newRowsOf(v *scope.View) (*newRows, error) {
	f, err := newForm(v)
	if err != nil {
		return nil, err
	}
	p := &newRows{form: f}
	for _, stamp := range v.Rule.Stamps {
		switch stored, err := stampOf(v, stamp); {
		case err == nil:
			p.stamps.Assign(v.Named(stamp.Column), stored)
		case !policy.IsArgument(v.Entity, stamp): // else settle asks again, if a row names none
			return nil, err
		}
	}
	for _, column := range v.Columns {
		// Choosing a number would tell the agent which ones other people's rows have.
		if column.AutoOnly || column.Auto && v.Filtered() && slices.Contains(v.Key, column) {
			f.fixed[column] = "is chosen by the database"
		}
	}
	return p, nil
}

// stampOf returns what a new row gets in a column that says whose it is.
func stampOf(v *scope.View, stamp expr.Member) (value.Value, error) {
	caller, slug, setup := v.Access.Caller, v.Entity.Slug, refusal.Setup.Errorf
	switch lacking := len(stamp.Values) == 0 || stamp.Values[0] == ""; {
	case lacking && caller.Local:
		return value.Value{}, setup(`A new %s must say whose it is, but the manifest has no users. Tell the user to add one under "users", with %q, and to name it in "auth.local_user".`, slug, stamp.Of)
	case lacking && v.Access.Manifest.Identity.User != "":
		return value.Value{}, setup(`A new %s must say whose it is, but the manifest's "identity" gives this user no %q. Tell the user.`, slug, stamp.Of)
	case lacking:
		return value.Value{}, setup(`A new %s must say whose it is, but this user has no %q. Tell the user to set "users.%s.%s" in the manifest.`, slug, stamp.Of, caller.Login, stamp.Of)
	}
	stored, err := storeText(v, v.Named(stamp.Column), stamp.Values[0])
	if err != nil {
		return stored, setup("This user's %q does not fit the column that says whose a %s is. Tell the user to run `postern lint`.", stamp.Of, slug)
	}
	return stored, nil
}

// add drafts a row, with all its faults but those of references.
func (p *newRows) add(number int, args []scope.Arg, others []string) {
	v := p.view
	d := &draft{form: p.form, number: number, Assignments: expr.Assignments{Columns: slices.Clone(p.stamps.Columns), Values: slices.Clone(p.stamps.Values)}}
	p.drafts = append(p.drafts, d)
	d.assign(args, others, "")
	for i := range v.Fields {
		f := &v.Fields[i]
		if _, fixed := d.fixed[f.Column]; f.Column == nil || fixed || slices.Contains(d.named, f) || d.Has(f.Column) || f.Spec.Default != nil {
			continue
		}
		supplied := f.Column.IsSupplied() || v.ChangesNewRows // and if the trigger leaves it empty, the database says so
		switch needed := !supplied && (f.Column.NotNull || f.Spec.PK); {
		case f.Spec.Required || d.needsParent(f.Column) || needed && f.Type.NullAs == nil:
			d.addFault("%q is required.", f.Name)
		case needed:
			d.Assign(f.Column, f.Type.None())
		}
	}
	for _, column := range v.Key {
		if spec := v.Entity.Column(column.Name); spec != nil && (spec.OnCreate != nil || spec.Default != nil) {
			continue
		}
		if v.FieldOf(column) == nil && !d.Has(column) && !column.IsSupplied() && !v.ChangesNewRows {
			d.addFault("The database needs a key that you cannot see, so this tool cannot add rows. Tell the user to run `postern lint`.")
		}
	}
}

func (p *newRows) Statements() []expr.Statement {
	insert := &expr.Insert{Into: p.view.Range}
	for _, d := range p.drafts {
		insert.Rows = append(insert.Rows, d.Assignments)
	}
	return []expr.Statement{returningRows(p.view, insert)}
}

// settle stamps the drafts that name no owner or unit, with a unit of the call's team.
func (p *newRows) settle(tx *Tx) (err error) {
	v := p.view
	for _, stamp := range v.Rule.Stamps {
		column := v.Named(stamp.Column)
		stamped := slices.DeleteFunc(slices.Clone(p.drafts), func(d *draft) bool {
			return policy.IsArgument(v.Entity, stamp) && slices.Contains(d.named, v.FieldOf(column)) && d.fixed[column] == ""
		})
		if len(stamped) == 0 {
			continue
		}
		if stamp.Of == expr.CallerUnits && tx.Team != nil && len(stamp.Values) > 0 {
			stamp.Values, err = tx.unitsInTeam(v, stamp)
			if err != nil {
				return err
			}
		}
		stored, err := stampOf(v, stamp)
		if err != nil {
			return err
		}
		p.stamps.Assign(column, stored)
		for _, d := range stamped {
			d.Assign(column, stored)
		}
	}
	if len(p.stamps.Columns) == len(v.Rule.Stamps) {
		tx.NoteOwn(v, v.NewRow(p.stamps.Columns, p.stamps.Values))
	}
	return nil
}

// unitsInTeam returns the caller's units from the first that belongs to the call's team, as far as the foreign keys
// of the unit column tell.
func (tx *Tx) unitsInTeam(v *scope.View, stamp expr.Member) ([]string, error) {
	units := stamp.Values
	for _, fk := range v.Parents {
		at := slices.Index(fk.Columns, v.Named(stamp.Column))
		if at < 0 {
			continue
		}
		parent, err := tx.OfTeam(v, fk)
		if err != nil {
			return nil, err
		}
		for parent.InTeam() && len(units) > 0 {
			found, err := tx.Exists(parent, parent.InScope(), scope.OneOf(parent.Ref(fk.ParentColumns[at]), units[:1]))
			if err != nil {
				return nil, err
			}
			if found {
				break
			}
			units = units[1:]
		}
	}
	if len(units) == 0 {
		return nil, refusal.Denied.Errorf("A new %s must belong to one of your units, and none of them is in the team %q. Nothing was written; tell the user.", v.Entity.Slug, tx.Team.Slug)
	}
	return units, nil
}
