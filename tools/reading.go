package tools

import (
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// Rows are not typed in an output schema: a cell may be null, masked, cut or, in SQLite, of any type,
// and a client that validates would throw the whole result away.
var pageRows = property{name: "rows", kind: "array", required: true}

var pageOutput = []property{integer("total", ""), pageRows}

func defineList(s *Set, tool *manifest.Tool) definition {
	e := tool.Entity
	return definition{
		description: describe(tool, "List rows of "+e.Slug, "total counts every match.", s.scopeNote(e), s.maskNote(e, ", so refused in conditions and order")),
		input:       s.listProperties(s.filterProperty(e)),
		output:      pageOutput,
	}
}

func (s *Set) listProperties(filters property) []property {
	return slices.Concat(s.criteriaProperties(filters), s.showProperties(), s.listingProperties(`Such as "a desc, b".`),
		[]property{text("cursor", "The last next_cursor, with the same other arguments."), boolean("total", "false skips the count.")})
}

func decodeList(_ *manifest.Tool, a *arguments) gateway.Request {
	return gateway.Request{Read: gateway.List{
		Criteria: a.criteria(), Show: a.show(), Listing: a.listing(), Cursor: a.text("cursor"), NoTotal: a.scalar("total", value.Boolean) == value.Bool(false),
	}}
}

func defineRead(s *Set, tool *manifest.Tool) definition {
	e := tool.Entity
	return definition{
		description: describe(tool, "Read one row of "+e.Slug+" by its key", "It refuses a key that it cannot find.", s.scopeNote(e), s.maskNote(e, "")),
		input:       slices.Concat(keyProperties(e), s.showProperties(), pieceProperties(e)),
	}
}

var pieceProperty = text("piece", `Reads on in one long text instead: a next_piece, or "FIELD:0".`)

// pieceProperties is empty for a table whose key has the argument's name. The compact surface has no such clash.
func pieceProperties(e *manifest.Entity) []property {
	if slices.Contains(keyNames(e), pieceProperty.name) {
		return nil
	}
	return []property{pieceProperty}
}

func decodeRead(tool *manifest.Tool, a *arguments) gateway.Request {
	return gateway.Request{Read: gateway.Read{Key: a.key(tool.Entity), Show: a.show(), Piece: a.text(pieceProperty.name)}}
}

var summaryOutput = []property{pageRows}

func defineAggregate(s *Set, tool *manifest.Tool) definition {
	e := tool.Entity
	return definition{
		description: describe(tool, "Count, add up or group rows of "+e.Slug, "Sums are exact.", s.scopeNote(e), s.maskNote(e, ", so refused")),
		input:       s.aggregateProperties(s.anyFilters()),
		output:      summaryOutput,
	}
}

func (s *Set) aggregateProperties(filters property) []property {
	return slices.Concat([]property{
		array("metrics", "A count by default. Each gives a column such as sum_FIELD.",
			object("", "", text("fn", "").oneOf(gateway.Functions...).needed(), text("field", ""))),
		texts("group_by", "Fields or paths. A date may end in :day, :month or :year."),
		s.likeWhere("having", "As where, on result columns."),
	}, s.criteriaProperties(filters), s.listingProperties(`By the result's columns, such as "count desc".`))
}

func decodeAggregate(_ *manifest.Tool, a *arguments) gateway.Request {
	return gateway.Request{Read: gateway.Aggregate{
		Metrics: a.metrics(), GroupBy: a.names("group_by"), Having: a.conditions("having"), Criteria: a.criteria(), Listing: a.listing(),
	}}
}

func defineSaved(s *Set, tool *manifest.Tool) definition {
	d := definition{
		description: describe(tool, "Run a saved query on "+tool.Entity.Slug, "Its columns, order and limit are fixed.", s.scopeNote(tool.Entity)),
		output:      []property{integer("total", "").needed(), pageRows},
	}
	for _, param := range tool.Params {
		if !s.session.Sight(param.Field).Visible {
			continue
		}
		p := fieldProperty(param.Field)
		p.required = !param.Optional
		d.input = append(d.input, p)
	}
	return d
}

func decodeSaved(tool *manifest.Tool, a *arguments) gateway.Request {
	var params []gateway.Arg
	for _, param := range tool.Params {
		for _, arg := range a.fields([]string{param.Name}) {
			// "" stands for a param that is left out, unless it could be the value.
			if string(arg.Raw) != `""` || !param.Optional || param.Field.Type.Kind == value.Text && len(param.Field.Enum.Choices) == 0 {
				params = append(params, arg)
			}
		}
	}
	return gateway.Request{Read: gateway.Saved{Params: params}}
}
