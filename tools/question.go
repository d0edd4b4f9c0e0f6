package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// This file holds the arguments that questions share, each as it is defined and as it is read.

var operators = func() []string {
	list := make([]string, len(expr.ConditionOps))
	for i, op := range expr.ConditionOps {
		list[i] = string(op)
	}
	return list
}()

// anyFilters is the filters argument with no list of fields.
func (s *Set) anyFilters() property {
	return s.localized(object("filters", "Fields that must equal these values."))
}

// likeWhere is a list of conditions that leans on where for their description, and on the compact surface for
// their members too.
func (s *Set) likeWhere(name, description string, more ...property) property {
	if s.m.Settings.Surface == manifest.SurfaceCompact {
		return array(name, description, object("", ""))
	}
	members := []property{text("field", "").needed(), text("op", "").needed(), text("value", ""), texts("values", "")}
	return array(name, description, object("", "", append(members, more...)...))
}

func (s *Set) criteriaProperties(filters property) []property {
	nested := s.likeWhere("where", "")
	return []property{
		filters,
		array("where", "All must hold. field may be relation.field. in, not_in, between take values. exists, not_exists take a relation and its own where.",
			// A property has one type, and some clients send nothing that breaks it.
			object("", "", text("field", "").needed(), text("op", "").oneOf(operators...).needed(), text("value", `Always quoted: "10".`), texts("values", ""), nested)),
		s.likeWhere("any", "As where; one must hold.", nested),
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
		item := &arguments{rest: rest, depth: a.depth + 1}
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
		c.Op, known = expr.ParseOp(spelled, expr.ConditionOps)
		if !known && spelled != "" {
			item.faults.Add("There is no op %s. Use one of %s.", names.Quote(spelled), strings.Join(operators, " "))
		}
		c.Values = item.operands(c.Op)
		if c.Op.IsRelational() && item.depth > gateway.MaxRelationDepth { // strings of JSON could nest without end
			item.faults.Add("Conditions may nest through at most %d relations.", gateway.MaxRelationDepth)
			item.rest = nil
			return
		}
		if c.Op.IsRelational() {
			c.Where, c.Any = item.conditions("where"), item.conditions("any")
		} else if item.hasItems("where") || item.hasItems("any") {
			item.faults.Add("Only exists and not_exists take conditions of their own.")
			item.rest = nil
		}
		list = append(list, c)
	})
	return list
}

// hasItems takes a list that does not belong, and reports whether it is more than the blank that models fill in.
func (a *arguments) hasItems(name string) bool {
	raw := a.remove(name)
	if isBlank(raw) {
		return false
	}
	inside, ok := members(raw)
	return !ok || len(inside) > 0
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
	case op.Check(0) == nil:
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
