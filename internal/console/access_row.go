package console

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/explain"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/tools"
)

// rowPage says what one user may do with one row, and by which rule.
type rowPage struct {
	User, Table, Row string
	Tables           []string
	Verdicts         []explain.FieldVerdict
}

func (*rowPage) place() place { return place{"row", "Check a row", "access"} }

var errNoRow = refuse("There is no such row among those that you may read.")

func showRow(v *request) (page, error) {
	p := &rowPage{User: cmp.Or(v.formValue("user"), v.Login), Table: v.formValue("table"), Row: v.formValue("row")}
	for _, e := range v.session.Manifest().Entities {
		if len(v.session.Permitted(e.Tools)) > 0 {
			p.Tables = append(p.Tables, e.Slug)
			if e.Table == p.Table && v.session.Manifest().EntityBySlug(p.Table) == nil {
				p.Table = e.Slug
			}
		}
	}
	switch {
	case p.Row == "":
		return p, nil
	case p.User != v.Login && !v.isAdmin():
		return p, refuse("Only an admin may check another user's access.")
	case !slices.Contains(p.Tables, p.Table) || !v.seesKeyOf(p.Table):
		return p, errNoRow
	}
	// An explanation tells of any row, so it is given only for one that the person can read anyway.
	x := tools.Explainer(v.app)
	own, err := x.Row(v.ctx, v.Login, "", p.Table, p.Row)
	if refused := refusal.Of(err); refused != nil && refused.Code == refusal.NotFound || err == nil && !own.Read.Allowed {
		return p, errNoRow
	} else if err != nil {
		return p, err
	}
	report, err := x.Row(v.ctx, p.User, "", p.Table, p.Row)
	if _, unknown := errors.AsType[explain.UnknownUser](err); unknown {
		return p, showableError(err)
	} else if err != nil {
		return p, err
	}
	p.Verdicts = append([]explain.FieldVerdict{{Key: "Read", Verdict: report.Read}, {Key: "Update", Verdict: report.Update}, {Key: "Delete", Verdict: report.Delete}}, report.Fields...)
	for _, f := range v.session.Manifest().EntityBySlug(p.Table).Fields {
		if !v.session.Sight(f).Visible && !v.isAdmin() {
			p.Verdicts = slices.DeleteFunc(p.Verdicts, func(each explain.FieldVerdict) bool { return strings.HasPrefix(each.Key, f.Name+".") })
		}
	}
	return p, nil
}

// seesKeyOf reports whether the person sees a table's key in the clear. Otherwise, trying keys would unmask it.
func (v *request) seesKeyOf(slug string) bool {
	key := v.session.Manifest().EntityBySlug(slug).Key
	for _, f := range key {
		if sight := v.session.Sight(f); !sight.Clear || sight.Withheld {
			return false
		}
	}
	return len(key) > 0
}
