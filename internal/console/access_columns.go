package console

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/explain"
)

// columnsRow has, for each of the page's users, the columns of one table. They are nil for a user with no tool on it.
type columnsRow struct {
	Table string
	Cells []columnsCell
}

type columnsCell struct {
	User    string
	Columns []column
}

// column is how one user sees one column. Its Tone is a class of the style sheet.
type column struct {
	Name, State, Tone string
	Rules             []explain.Rule
}

func (v *request) columnsOf(users []explain.User, slug string) columnsRow {
	row := columnsRow{Table: slug}
	for _, user := range users {
		cell := columnsCell{User: user.Login}
		if at := slices.IndexFunc(user.Tables, func(t explain.Table) bool { return t.Slug == slug }); at >= 0 {
			for _, f := range user.Tables[at].Fields {
				if f.Sight != explain.Hidden || v.isAdmin() { // to anyone else, even its name is hidden
					cell.Columns = append(cell.Columns, columnOf(user.Tables[at], f))
				}
			}
		}
		row.Cells = append(row.Cells, cell)
	}
	return row
}

func columnOf(t explain.Table, f explain.Field) column {
	c := column{Name: f.Name, State: "visible", Tone: "good"}
	for _, rule := range t.Rules {
		if rule.Key == f.Name+".read_if" || rule.Key == f.Name+".unmask_if" {
			c.Rules = append(c.Rules, rule)
		}
	}
	dependsOnRow := slices.ContainsFunc(c.Rules, func(r explain.Rule) bool {
		return slices.ContainsFunc(r.SQL, func(sql string) bool { return sql != "true" && sql != "false" })
	})
	switch {
	case f.Sight == explain.Hidden:
		c.State, c.Tone = "hidden", "bad"
	case f.Sight == explain.Masked:
		c.State, c.Tone = "masked", "warn"
	case dependsOnRow:
		c.State, c.Tone = "in some rows", "warn"
	}
	return c
}

func isOfHiddenField(t explain.Table, r explain.Rule) bool {
	return slices.ContainsFunc(t.Fields, func(f explain.Field) bool { return f.Sight == explain.Hidden && strings.HasPrefix(r.Key, f.Name+".") })
}
