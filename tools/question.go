package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// This file holds the arguments that questions share, each as it is defined and as it is read.

var operators = func() []string {
	list := make([]string, len(expr.Ops))
	for i, op := range expr.Ops {
		list[i] = string(op)
	}
	return list
}()

// anyFilters is the filters argument with no list of fields.
func (s *Set) anyFilters() property {
	return s.localized(object("filters", "Fields that must equal these values."))
}

func criteriaProperties(filters property) []property {
	// A property has one type, and some clients send nothing that breaks it.
	condition := func(op property, quoted string) property {
		return object("", "", text("field", "").needed(), op.needed(), text("value", quoted), texts("values", ""))
	}
	return []property{
		filters,
		array("where", "Conditions that must all hold. A field may be a path, relation.field. in, not_in and between take values.", condition(text("op", "").oneOf(operators...), `Always quoted: "10".`)),
		array("any", "Conditions as in where, of which one must hold.", condition(text("op", ""), "")),
	}
}

func (a *arguments) criteria() gateway.Criteria {
	return gateway.Criteria{Filters: a.object("filters"), Where: a.conditions("where"), Any: a.conditions("any")}
}

// objects takes an array of objects, or a single one, and has read take the members of each.
func (a *arguments) objects(name, form string, read func(item *arguments)) {
	raw := a.control(name)
	if raw == nil {
		return
	}
	items, isArray := a.elements(name, raw)
	if !isArray {
		items = []json.RawMessage{raw}
	}
	if len(items) > maxMembers {
		a.faults.Add("%q has %d items, which is far past the limit.", name, len(items))
		return
	}
	for i, raw := range items {
		rest, ok := members(raw)
		if !ok {
			a.faults.Add("%q must be an array of objects such as %s.", name, form)
			return
		}
		if len(rest) == 0 && !isArray {
			return
		}
		item := &arguments{rest: rest}
		read(item)
		_ = item.done() // for its faults
		for _, fault := range item.faults {
			a.faults.Add("In item %d of %s: %s", i+1, name, fault)
		}
	}
}

func (a *arguments) conditions(name string) []gateway.Condition {
	var list []gateway.Condition
	a.objects(name, `{"field": "total", "op": ">", "value": "10"}`, func(item *arguments) {
		c := gateway.Condition{Field: item.required("field")}
		spelled := item.required("op")
		var known bool
		c.Op, known = expr.ParseOp(spelled)
		if !known && spelled != "" {
			item.faults.Add("There is no op %s. Use one of %s.", names.Quote(spelled), strings.Join(operators, " "))
		}
		c.Values = item.operands(c.Op)
		list = append(list, c)
	})
	return list
}

// operands takes what a condition compares with. Models mix up value and values, and fill in the one
// that they do not need.
func (a *arguments) operands(op expr.Op) []json.RawMessage {
	var one json.RawMessage
	if given := a.fields([]string{"value"}); len(given) > 0 && !value.IsAbsent(given[0].Raw) {
		one = given[0].Raw
	}
	var list []json.RawMessage
	if raw := a.control("values"); raw != nil {
		var ok bool
		list, ok = a.elements("values", raw)
		if !ok {
			a.faults.Add(`"values" must be an array.`)
		}
	}
	switch {
	case len(list) > 0 && !isBlank(one):
		a.faults.Add(`Give "value" or "values", not both.`)
	case len(list) > 0 || one == nil:
	case op == expr.IsNull || op == expr.NotNull:
		if !isBlank(one) && value.Literal(one) != "true" {
			list = []json.RawMessage{one}
		}
	case op == expr.In || op == expr.NotIn || op == expr.Between:
		if items, ok := a.elements("value", one); ok {
			return items
		}
		fallthrough
	default:
		list = []json.RawMessage{one}
	}
	return list
}

func (a *arguments) metrics() []gateway.Metric {
	var list []gateway.Metric
	a.objects("metrics", `{"fn": "sum", "field": "total"}`, func(item *arguments) {
		list = append(list, gateway.Metric{Fn: strings.ToLower(item.required("fn")), Field: item.text("field")})
	})
	return list
}

func (s *Set) showProperties() []property {
	return []property{
		s.localized(texts("columns", "The fields or paths to return; all fields by default.")),
		texts("include", "Relations whose rows to nest, from describe_resource."),
		integer("include_limit", fmt.Sprintf("Children for each row: %d by default, at most %d.", gateway.DefaultIncludeLimit, gateway.MaxIncludeLimit)),
	}
}

func (a *arguments) show() gateway.Show {
	return gateway.Show{Columns: a.names("columns"), Include: a.names("include"), IncludeLimit: a.count("include_limit")}
}

var formats = []string{"objects", "table"}

func (s *Set) listingProperties(order string) []property {
	most := s.m.Settings.MaxLimit
	return []property{
		s.localized(text("order", order)),
		s.localized(integer("limit", fmt.Sprintf("%d by default, at most %d.", min(gateway.DefaultLimit, most), most))),
		text("format", "table gives columns once, and rows as arrays.").oneOf(formats...),
	}
}

func (a *arguments) listing() gateway.Listing {
	format := cmp.Or(a.text("format"), formats[0])
	if !slices.Contains(formats, format) {
		a.faults.Add(`"format" must be "objects" or "table".`)
	}
	return gateway.Listing{Order: a.text("order"), Limit: a.count("limit"), Table: format == "table"}
}
