package tools

import (
	"fmt"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
)

const manyRefuses = "One change, all or none. It refuses a call with no condition. Dry-run it first."

// manyProperties returns the arguments that pick the rows, around some others. They lean on the list tool, which the
// caller has too, for the fields and the operators.
func (s *Set) manyProperties(others ...property) []property {
	picks := []property{s.anyFilters(), s.likeWhere("where", "As in a list.", s.likeWhere("where", "")), s.likeWhere("any", "", s.likeWhere("where", ""))}
	return append(append(picks, others...), integer("expect_count", "It refuses any other number of rows."))
}

func (a *arguments) many() gateway.Many {
	return gateway.Many{Control: a.controls(), Criteria: a.criteria(), ExpectCount: a.exactCount("expect_count")}
}

func manyDefinition(s *Set, tool *manifest.Tool, verb, counted, more string, input ...property) definition {
	e := tool.Entity
	return definition{
		description: describe(tool, verb+" every row of "+e.Slug+" that matches", manyRefuses, fmt.Sprintf("At most %d rows.", tool.MaxRows), more, s.scopeNote(e), s.ruleNote(tool)),
		input:       s.manyProperties(input...),
		output:      []property{integer(counted, "").needed(), array("sample", "", object("", "")), text("change_id", "")},
		effect:      alters,
	}
}

func defineUpdateMany(s *Set, tool *manifest.Tool) definition {
	input := []property{object("set", "Fields and their new values.", s.valueProperties(tool.Entity, false)...), clearProperty}
	return manyDefinition(s, tool, "Update", "updated", "", append(input, s.derivingProperties(tool.Entity, incrementProperty)...)...)
}

func decodeUpdateMany(_ *manifest.Tool, a *arguments) gateway.Request {
	edits := gateway.Edits{Values: a.object("set"), Increment: a.object("increment"), Clear: a.names("clear")}
	return gateway.Request{Write: gateway.UpdateMany{Many: a.many(), Edits: edits}}
}

func defineDeleteMany(s *Set, tool *manifest.Tool) definition {
	return manyDefinition(s, tool, "Delete", "deleted", dependentsNote(tool))
}

func decodeDeleteMany(_ *manifest.Tool, a *arguments) gateway.Request {
	return gateway.Request{Write: gateway.DeleteMany{Many: a.many()}}
}
