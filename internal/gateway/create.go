package gateway

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// Create inserts a row, stamped as the caller's.
func (g *Grant) Create(ctx context.Context, w Write) (Written, error) {
	return g.writeRow(ctx, w, func(d *draft) (*change, error) {
		if err := d.fillNew(w.Values, w.Controls); err != nil {
			return nil, err
		}
		if err := d.checkReferences(nil, d.over(make([]value.Value, len(d.table.Columns)))); err != nil {
			return nil, err
		}
		if err := d.faults.Err(); err != nil {
			return nil, err
		}
		if err := d.guardOrphans(d.assignments); err != nil {
			return nil, err
		}
		made, err := d.insert(d.columns, d.values)
		if err != nil {
			return nil, err
		}
		return single(&rowChange{src: d.source, op: OpCreate, after: made[0], assigned: d.columns}, nil)
	})
}

// fillNew gives the draft a new row's stamps and values, and notes all their faults but those of references.
func (d *draft) fillNew(args []Arg, controls []string) error {
	if err := d.stamp(); err != nil {
		return err
	}
	for _, column := range d.table.Key {
		// Choosing a number would tell the agent which ones other people's rows have.
		if column.Auto && d.filtered() {
			d.fixed[column] = "is chosen by the database"
		}
	}
	for _, column := range d.table.Columns {
		if column.AutoOnly {
			d.fixed[column] = "is chosen by the database"
		}
	}
	blank := make([]value.Value, len(d.table.Columns))
	d.assign(args, d.over(blank), controls, "")
	for i := range d.fields {
		f := &d.fields[i]
		if _, fixed := d.fixed[f.Column]; f.Column == nil || fixed || slices.Contains(d.named, f) {
			continue
		}
		supplied := f.Column.HasDefault || f.Column.Auto
		if f.spec.Required || d.needsParent(f.Column) || !supplied && (f.Column.NotNull || f.spec.PK) {
			d.faults.Add("%q is required.", f.name)
		}
	}
	for _, column := range d.table.Key {
		if d.fieldOf(column) == nil && !d.has(column) && !column.HasDefault && !column.Auto && !column.Generated {
			d.faults.Add("The database needs a key that you cannot see, so this tool cannot add rows. Tell the user to run `postern lint`.")
		}
	}
	return nil
}

// stamp sets the columns that say whose a new row is.
func (d *draft) stamp() error {
	caller := d.c.caller
	for _, stamp := range d.rows.Stamps {
		x, err := d.column(stamp.Column)
		if err != nil {
			return err
		}
		if stamp.Key == policy.TeamsKey {
			stamp.ID = d.c.team.ID
		}
		if stamp.Key == "units" && stamp.ID != "" && d.c.team != nil {
			if stamp.ID, err = d.unitInTeam(x); err != nil {
				return err
			}
		}
		switch v, err := d.c.storeText(x, stamp.ID); {
		case stamp.ID == "" && caller.Local:
			return refuse(`A new %s must say whose it is, but the manifest has no users. Tell the user to add one under "users", with %q, and to name it in "auth.local_user".`, d.entity.Slug, stamp.Key)
		case stamp.ID == "" && d.c.m.Identity.User != "":
			return refuse(`A new %s must say whose it is, but the manifest's "identity" gives this user no %q. Tell the user.`, d.entity.Slug, stamp.Key)
		case stamp.ID == "":
			return refuse(`A new %s must say whose it is, but this user has no %q. Tell the user to set "users.%s.%s" in the manifest.`, d.entity.Slug, stamp.Key, caller.Login, stamp.Key)
		case err != nil:
			return refuse("This user's %q does not fit the column that says whose a %s is. Tell the user to run `postern lint`.", stamp.Key, d.entity.Slug)
		default:
			d.set(x.Column, v)
		}
	}
	d.noteOwn(d.over(make([]value.Value, len(d.table.Columns))), true)
	return nil
}

// unitInTeam returns the first of the caller's units that belongs to the call's team, as far as the foreign keys
// of x, the unit column, tell.
func (d *draft) unitInTeam(x db.Operand) (string, error) {
	c := d.c
	if d.unit != "" {
		return d.unit, nil
	}
	units := slices.Clone(c.caller.Units)
	for _, fk := range d.foreignKeys() {
		at := slices.Index(fk.Columns, x.Column)
		if at < 0 {
			continue
		}
		// The caller need not be able to read their own unit's row, so only the team is asked for.
		parent, everyone := c.bare(d.entityOf(fk.Parent), fk.Parent), policy.Local(c.m)
		var rows policy.Rows
		if parent.entity.Scope != nil {
			rows = policy.Rows{TeamColumn: parent.entity.Scope.TeamColumn, Via: parent.entity.Scope.Via}
		}
		if d.team != nil && slices.Contains(fk.Columns, d.team.Column) {
			rows.TeamColumn = fk.ParentColumns[slices.Index(fk.Columns, d.team.Column)].Name
		}
		if err := parent.bindReach(everyone, rows, 0); err != nil {
			return "", err
		}
		for parent.inTeam() && len(units) > 0 {
			unit, err := parent.bindMatch(policy.Match{Column: fk.ParentColumns[at].Name, IDs: units[:1]})
			if err != nil {
				return "", err
			}
			s := parent.whereInScope(c.sql("SELECT 1 FROM ", parent.from(), " WHERE ")).Add(" AND ")
			parent.whereMatch(s, unit)
			found, err := c.exists(s)
			if err != nil {
				return "", err
			}
			if found {
				break
			}
			units = units[1:]
		}
	}
	if len(units) == 0 {
		return "", refuse("A new %s must belong to one of your units, and none of them is in the team %q. Nothing was written; tell the user.", d.entity.Slug, c.team.Slug)
	}
	d.unit = units[0]
	return d.unit, nil
}
