package scaffold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Both are in order of preference, without separators.
var (
	ownerNames  = strings.Fields("ownerid owneruserid userid createdbyuserid createdbyid createdby")
	tenantNames = strings.Fields("tenantid organizationid organisationid orgid workspaceid teamid accountid companyid")
)

// ownerOf returns a table's evident owner column, or nil. If kind is set, only some of its values are users' ids.
func ownerOf(t *catalog.Table) (owner, kind *catalog.Column) {
	for _, name := range ownerNames {
		switch c := columnLike(t, name); {
		case c == nil || !canOwn(t, c):
		case kindColumn(t, c) == nil:
			return c, nil
		case owner == nil:
			owner, kind = c, kindColumn(t, c)
		}
	}
	return owner, kind
}

func hasOwner(t *catalog.Table) bool {
	owner, _ := ownerOf(t)
	return owner != nil
}

// canOwn rules out what cannot hold a user's id: a key to a group of people, and a table's own key, such as owners.owner_id.
func canOwn(t *catalog.Table, c *catalog.Column) bool {
	fk := foreignKeyOf(t, c)
	if fk != nil && slices.ContainsFunc(strings.Fields("tenant organization organisation org workspace team company group"), func(noun string) bool {
		return bareName(fk.Parent) == noun || bareName(fk.Parent) == names.Plural(noun)
	}) {
		return false
	}
	holdsID := canIdentify(c)
	if c.Type.Kind == value.Blob {
		holdsID = binaryUUIDForm(t, c) != nil
	}
	return (fk != nil || !isSoleKey(t, c)) && !c.Generated && holdsID
}

// scopeByKind gives a user only the rows that plainly are theirs, since user 7 is not the owner of team 7's.
func (r *Resource) scopeByKind(owner, kind *catalog.Column) {
	labels := []string{"User", "user", `App\Models\User`}
	if len(kind.Enum) > 0 {
		labels = slices.DeleteFunc(slices.Clone(kind.Enum), func(label string) bool { return !strings.EqualFold(label, "user") })
	}
	rule, outcome := "FALSE", "only a caller with "+bypassProgram+" sees its rows"
	if kind.Type.Kind == value.Text && len(labels) > 0 {
		rule = fmt.Sprintf("%s IN ('%s') AND %s = caller.id", sqlName(kind), strings.Join(labels, "', '"), sqlName(owner))
		outcome = "a user sees only the rows that name them as a User"
	}
	r.Scope.ReadIf = manifest.Rule{{SQL: rule}}
	r.note("read_if: %s says what %s is the id of, so %s", kind.Name, owner.Name, outcome)
}

// sqlName spells a column for a rule.
func sqlName(c *catalog.Column) string {
	if strings.Contains(c.Name, "_") && names.Snake(c.Name) == c.Name { // no keyword starts as these do
		return c.Name
	}
	return `"` + strings.ReplaceAll(c.Name, `"`, `""`) + `"`
}

// tenancy is the column by which a database keeps its tenants apart.
type tenancy struct {
	name string // as the first table with it spells it
	// columns holds it for each table that has it, and the key of the tenants' own table.
	columns map[*catalog.Table]*catalog.Column
	tenants *catalog.Table // may be nil
}

// findTenancy looks for a column in some tables. If it is in none, the result is nil.
func findTenancy(app *Application, tables []*catalog.Table, name string) *tenancy {
	found := &tenancy{columns: map[*catalog.Table]*catalog.Column{}}
	var key *catalog.Column
	for _, t := range tables {
		c := t.Column(name)
		if c == nil && squash(name) != "" {
			c = columnLike(t, squash(name))
		}
		if c == nil {
			continue
		}
		found.name, found.columns[t] = cmp.Or(found.name, c.Name), c
		fk := foreignKeyOf(t, c)
		if fk == nil {
			fk = app.guess(t, c)
		}
		if fk != nil && found.tenants == nil && slices.Contains(tables, fk.Parent) && fk.Parent != t {
			found.tenants, key = fk.Parent, fk.ParentColumns[0]
		}
	}
	if len(found.columns) == 0 {
		return nil
	}
	if key != nil {
		found.columns[found.tenants] = key
	}
	return found
}

// likelyTenancy returns the tenant's column that most tables have, or nil.
func likelyTenancy(app *Application, tables []*catalog.Table) (best *tenancy) {
	for _, name := range tenantNames {
		if found := findTenancy(app, tables, name); found != nil && len(found.holders(tables)) > len(best.holders(tables)) {
			best = found
		}
	}
	return best
}

// column returns a table's team column, or nil. So does a nil tenancy.
func (n *tenancy) column(t *catalog.Table) *catalog.Column {
	if n == nil {
		return nil
	}
	return n.columns[t]
}

// isTenants reports whether a table has a row for each tenant.
func (n *tenancy) isTenants(t *catalog.Table) bool { return n != nil && t == n.tenants }

// holders names those of some tables whose rows each name a tenant.
func (n *tenancy) holders(tables []*catalog.Table) (list []string) {
	for _, t := range tables {
		if c := n.column(t); c != nil && !n.isTenants(t) && !isSoleKey(t, c) {
			list = append(list, t.Name)
		}
	}
	return list
}

// chooseTenancy returns the tenancy that --team-column names, or nil for "".
func chooseTenancy(app *Application, tables []*catalog.Table, name string) (*tenancy, error) {
	if name == "" {
		return nil, nil
	}
	found := findTenancy(app, tables, name)
	var known []string
	for _, t := range tables {
		if c := found.column(t); c != nil && !canIdentify(c) {
			return nil, fmt.Errorf("--team-column %s cannot hold a team's id: in %s it is %s", names.Quote(name), names.Quote(t.Name), names.Quote(c.Declared))
		}
		for _, c := range t.Columns {
			known = append(known, c.Name)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("--team-column %s: no exposed table has that column.%s", names.Quote(name), names.Hint(name, known))
	}
	return found, nil
}
