package tools

import (
	"cmp"
	"slices"
)

// maxSchemaBytes keeps an input schema under the 5,000 bytes past which Codex strips all its descriptions.
const maxSchemaBytes = 4900

// fitted returns a tool's description and input schema. A schema that is too large gives up what it says of the
// table's fields, which describe_resource says too, so that what it says of the other arguments arrives.
func (d definition) fitted() (description string, schema []byte) {
	input := object("", "", d.input...)
	schema = input.json()
	if len(schema) <= maxSchemaBytes {
		return d.description, schema
	}
	input = input.clone()
	fields := input.fields()
	// The shortest go first: those only name a form, where the longer ones are a person's words.
	slices.SortStableFunc(fields, func(a, b *property) int { return cmp.Compare(len(a.description), len(b.description)) })
	over := len(schema) - maxSchemaBytes
	shed := func(p *property, change func(*property)) {
		if over > 0 {
			before := len(p.json())
			change(p)
			over -= before - len(p.json())
		}
	}
	for _, f := range fields {
		shed(f, func(f *property) { f.description = "" })
	}
	for _, f := range fields {
		shed(f, func(f *property) { f.enum, f.maxLength = nil, 0 })
	}
	for i, p := range input.properties {
		if p.kind == "object" && !p.required { // filters, for which where can stand
			shed(&input.properties[i], func(p *property) { p.properties = nil })
		}
	}
	if over > 0 { // the names alone are too many, so nothing is won
		return d.description, schema
	}
	return sentences(d.description, "describe_resource says more of its fields."), input.json()
}

func (p property) clone() property {
	if p.items != nil {
		items := p.items.clone()
		p.items = &items
	}
	p.properties = slices.Clone(p.properties)
	for i, member := range p.properties {
		p.properties[i] = member.clone()
	}
	return p
}

// fields returns the properties, at any depth, that stand for a table's fields.
func (p *property) fields() (all []*property) {
	if p.isField {
		return []*property{p}
	}
	if p.items != nil {
		all = p.items.fields()
	}
	for i := range p.properties {
		all = append(all, p.properties[i].fields()...)
	}
	return all
}
