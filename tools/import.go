package tools

import (
	"fmt"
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
		var fields []string
		for _, name := range tool.DuplicateKey {
			fields = append(fields, e.Field(name).Wire)
		}
		duplicates = "It also refuses likely duplicates, by " + strings.Join(fields, ", ") + "."
	}
	d.input = append(d.input, allowDuplicatesProperty)
	d.description = describe(tool, "Import rows of "+e.Slug, importRefuses, duplicates, s.ruleNote(tool))
	return d
}

func decodeImport(tool *manifest.Tool, a *arguments) gateway.Request {
	in := gateway.Import{Control: a.controls(), AllowDuplicates: a.flag("allow_duplicates")}
	if raw := a.control("rows"); raw != nil {
		items, ok := a.elements("rows", raw)
		if !ok {
			a.faults.Add(`"rows" must be an array of objects.`)
		} else if len(items) > tool.MaxRows {
			a.faults.Add("There are %d rows, and this tool takes at most %d. Nothing was written; split them into several imports.", len(items), tool.MaxRows)
			items = nil
		}
		for _, item := range items {
			row, _ := members(item)
			in.Rows = append(in.Rows, row)
		}
	}
	return gateway.Request{Write: in}
}
