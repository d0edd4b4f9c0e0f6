package tools

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
)

var sqlOutput = []property{
	texts("columns", "").needed(), pageRows, boolean("truncated", ""), text("note", ""),
}

// SQLTools returns the caller's tools of the kind sql.
func (s *Set) SQLTools() []*manifest.Tool {
	return s.session.Permitted(slices.DeleteFunc(slices.Clone(s.m.Tools), func(t *manifest.Tool) bool { return t.Kind != manifest.KindSQL }))
}

func defineSQL(s *Set, tool *manifest.Tool) definition {
	most := s.m.Settings.MaxLimit
	d := definition{
		description: describe(tool, "Answer a question with SQL",
			"One SELECT, in PostgreSQL's syntax whatever the database. Call "+s.schemaTool()+" first.",
			"Tables hold only this user's rows. A masked field can only be an output column.",
			fmt.Sprintf("It returns up to %d rows.", most)),
		input: []property{
			text("sql", "").needed(),
			texts("params", "The values of $1, $2…"),
			s.localized(integer("limit", fmt.Sprintf("At most %d.", most))),
		},
		output: sqlOutput,
	}
	if s.m.Settings.Surface == manifest.SurfaceCompact {
		return d.tersely()
	}
	return d
}

func decodeSQL(_ *manifest.Tool, a *arguments) gateway.Request {
	return gateway.Request{SQL: &gateway.SQL{Text: a.required("sql"), Params: a.params(), Limit: a.count("limit")}}
}

// params takes the values of a statement's placeholders, as they are.
func (a *arguments) params() []json.RawMessage {
	raw := a.control("params")
	if raw == nil {
		return nil
	}
	values, isArray := a.elements("params", raw)
	if !isArray || len(values) > maxMembers {
		a.faults.Add(`"params" must be an array of at most %d values, the first of which is $1.`, maxMembers)
		return nil
	}
	return values
}
