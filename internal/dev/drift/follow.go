package drift

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// follow brings a field up to its column.
func (p *tablePlan) follow(f, draft *manifest.Field, column *catalog.Column) {
	p.followType(f, draft, column)
	p.followEnum(f, draft, column)
	if p.isDrafted(f, "required") && (column.IsSupplied() || !column.NotNull && !f.PK) {
		p.set(f, "required", "")
		p.changed("%s is no longer required.", names.Quote(f.Name))
	}
	p.followReference(f, draft, column)
}

func (p *tablePlan) isDrafted(f *manifest.Field, key string) bool {
	return scaffold.IsDrafted(p.job.Manifest, p.entity, f, key)
}

// copyKey gives a field what the draft has under a key, and reports whether that is news.
func (p *tablePlan) copyKey(f, draft *manifest.Field, key string) bool {
	want := string(scaffold.Members(draft)[key])
	if string(scaffold.Members(f)[key]) == want {
		return false
	}
	p.set(f, key, want)
	return true
}

// followType keeps a type that still fits, but for a size that was only ever the column's.
func (p *tablePlan) followType(f, draft *manifest.Field, column *catalog.Column) {
	fits := p.job.Fits(f, column, p.job.Manifest.DSNs[p.entity.Connection])
	switch hasForm := f.StoredAs != "" || f.NullAs != nil || isLabeled(f); {
	case fits && (hasForm || f.Type.Kind != column.Type.Kind || draft.Type.Kind != column.Type.Kind || !p.isDrafted(f, "type")):
	case !fits && (hasForm || f.Timezone != ""):
		p.leave("%s is now %s, which does not fit how its field says that it is stored. Give it a type.", names.Quote(f.Name), column.Declared)
	case p.copyKey(f, draft, "type"):
		p.copyKey(f, draft, "stored_as")
		p.copyKey(f, draft, "null_as")
		p.changed("%s is now %s, and was %s.", names.Quote(f.Name), draft.Declared, cmp.Or(f.Declared, "untyped"))
	}
}

// followEnum takes from a person's list only the values that the column no longer has. With no list, a field takes
// the column's own.
func (p *tablePlan) followEnum(f, draft *manifest.Field, column *catalog.Column) {
	listed := f.Enum.Texts()
	lost := slices.DeleteFunc(slices.Clone(listed), func(choice string) bool { return slices.Contains(column.Enum, choice) })
	unlisted := slices.DeleteFunc(slices.Clone(column.Enum), func(choice string) bool { return slices.Contains(listed, choice) })
	switch {
	case len(listed) == 0 || isLabeled(f):
	case p.isDrafted(f, "enum"):
		if p.copyKey(f, draft, "enum") {
			p.changed("%s now takes %s.", names.Quote(f.Name), cmp.Or(names.QuoteAll(column.Enum), "any value"))
		}
	case len(column.Enum) == 0:
	case len(lost) == len(listed):
		p.leave("%s has none of the values in its enum any more. It takes %s.", names.Quote(f.Name), names.QuoteAll(column.Enum))
	case len(lost) > 0:
		p.copyKey(f, withoutChoices(f, lost), "enum")
		p.changed("%s no longer takes %s.", names.Quote(f.Name), names.QuoteAll(lost))
	case len(unlisted) > 0:
		p.note("the enum of %s is kept, though its column also takes %s.", names.Quote(f.Name), names.QuoteAll(unlisted))
	}
}

// isEnforced reports whether a drafted reference is a foreign key of the database's own.
func (p *tablePlan) isEnforced(draft *manifest.Field) bool {
	return draft.References != "" && !draft.Guessed
}

// followReference leaves alone the key that "via" goes through, since it decides whose the rows are.
func (p *tablePlan) followReference(f, draft *manifest.Field, column *catalog.Column) {
	parent := p.db.Catalog.Table(f.RefTable)
	switch dangles := f.References != "" && (parent == nil || parent.Column(f.RefColumn) == nil); {
	case column == p.table.ViaColumn:
		if dangles {
			p.leave("its via, %s, refers to %s, which is gone.", names.Quote(f.Name), names.Quote(f.References))
		}
	case p.isEnforced(draft) && (dangles || f.References == "" || f.Guessed):
		p.copyKey(f, draft, "references")
		p.copyKey(f, draft, "guessed")
		p.changed("%s refers to %s, by a foreign key.", names.Quote(f.Name), names.Quote(draft.References))
	case dangles: // it may have been renamed, and only the manifest holds writes to that parent's scope
		p.leave(`%s refers to %s, which is gone. Correct its "references", or remove that.`, names.Quote(f.Name), names.Quote(f.References))
	}
}

// followKey moves "pk" to the table's key, and reports whether it has.
func (p *tablePlan) followKey() bool {
	t, e := p.table, p.entity
	key := t.Table.Key
	var marked []*catalog.Column
	for _, f := range e.Key {
		marked = append(marked, t.Column(f.Name))
	}
	isSame := len(marked) == len(key) && !slices.ContainsFunc(key, func(c *catalog.Column) bool { return !slices.Contains(marked, c) })
	if len(key) == 0 || isSame || t.KeyIsIndex && len(marked) > 0 && !slices.Contains(marked, nil) {
		return false
	}
	var list []string
	isReady := !slices.ContainsFunc(e.Tools, func(tool *manifest.Tool) bool { return tool.Closed != "" })
	for _, c := range key {
		f := e.Column(c.Name)
		list = append(list, c.Name)
		isReady = isReady && f != nil && f.Expose && (f.Mask == manifest.MaskNone || f.Lookup) && f.ReadIf == nil && f.OnUpdate == nil
	}
	if !isReady {
		if len(marked) > 0 {
			p.leave(`its key is now %s. Decide whether callers may see that, and move "pk": true there.`, names.QuoteAll(list))
		}
		return false
	}
	for _, f := range e.Fields {
		switch isKey := slices.Contains(key, t.Column(f.Name)); {
		case isKey && !f.PK:
			p.set(f, "pk", "true")
		case !isKey && f.PK:
			p.set(f, "pk", "")
		}
	}
	p.changed("its key is now %s.", names.QuoteAll(list))
	return true
}

// isLabeled reports whether a field's enum is an object of labels and stored values.
func isLabeled(f *manifest.Field) bool { return f.Enum.Stored != nil }

func withoutChoices(f *manifest.Field, lost []string) *manifest.Field {
	fewer := *f
	fewer.Enum.Choices = slices.DeleteFunc(slices.Clone(f.Enum.Choices), func(choice manifest.Scalar) bool { return slices.Contains(lost, string(choice)) })
	return &fewer
}
