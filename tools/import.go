package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
)

const importRefuses = "All rows or none: it refuses if any is invalid, naming each by its number from 1. Dry-run it first."

var (
	allowDuplicatesProperty = boolean("allow_duplicates", "Only once the user has seen the duplicates.")
	importOutput            = []property{text("import_id", ""), integer("imported", "").needed(), array("totals", "", object("", ""))}
)

func defineImport(s *Set, tool *manifest.Tool) definition {
	e := tool.Entity
	d := definition{
		input:  []property{array("rows", fmt.Sprintf("At most %d.", tool.MaxRows), object("", "", s.valueProperties(e, true)...)).needed()},
		output: importOutput,
		effect: adds,
	}
	duplicates := ""
	if len(tool.DuplicateKey) > 0 {
		duplicates = "It also refuses likely duplicates, by " + strings.Join(wireNames(e, tool.DuplicateKey), ", ") + "."
	}
	d.input = append(d.input, allowDuplicatesProperty)
	d.description = describe(tool, "Import rows of "+e.Slug, importRefuses, duplicates, s.ruleNote(tool))
	return d
}

func decodeImport(tool *manifest.Tool, a *arguments) gateway.Request {
	return gateway.Request{Write: gateway.Import{Control: a.controls(), AllowDuplicates: a.flag("allow_duplicates"), Rows: a.rows(tool)}}
}

// rows takes those of an import or an upsert. One that is no object is nil.
func (a *arguments) rows(tool *manifest.Tool) (rows [][]gateway.Arg) {
	raw := a.control("rows")
	if raw == nil {
		return nil
	}
	items, ok := a.elements("rows", raw)
	if !ok {
		a.faults.Add(`"rows" must be an array of objects.`)
	} else if len(items) > tool.MaxRows {
		a.faults.Add("There are %d rows, and this tool takes at most %d. Nothing was written; split them into several %ss.", len(items), tool.MaxRows, tool.Verb)
		return nil
	}
	for _, item := range items {
		row, _ := members(item)
		rows = append(rows, row)
	}
	return rows
}

const upsertRefuses = "All rows or none: it refuses if any is invalid."

func defineUpsert(s *Set, tool *manifest.Tool) definition {
	e, match := tool.Entity, wireNames(tool.Entity, tool.Match)
	fields := s.valueProperties(e, true)
	for i, p := range fields {
		fields[i].required = slices.Contains(match, p.name)
	}
	return definition{
		description: describe(tool, "Create or update rows of "+e.Slug,
			"A row with the "+strings.Join(match, ", ")+" of an existing one changes the fields that it gives; any other is created.", upsertRefuses, s.ruleNote(tool)),
		input:  []property{array("rows", fmt.Sprintf("At most %d.", tool.MaxRows), object("", "", fields...)).needed()},
		output: []property{integer("created", "").needed(), integer("updated", ""), integer("unchanged", ""), text("change_id", "")},
		effect: alters,
	}
}

func decodeUpsert(tool *manifest.Tool, a *arguments) gateway.Request {
	return gateway.Request{Write: gateway.Upsert{Control: a.controls(), Rows: a.rows(tool)}}
}

func wireNames(e *manifest.Entity, fields manifest.Names) (list []string) {
	for _, name := range fields {
		list = append(list, e.Field(name).Wire)
	}
	return list
}
