package scaffold

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

func (r *Resource) chooseFields(context Context) {
	var hidden, binary, masked, stored, untyped, renamed, guessed []string
	seen := map[string]bool{}
	for _, c := range r.Table.Columns {
		if !isSpellable(c.Name) || seen[strings.ToLower(c.Name)] {
			r.note("left out: the column %s, whose name a manifest cannot tell apart", names.Quote(c.Name))
			continue
		}
		seen[strings.ToLower(c.Name)] = true
		f := r.field(c, context)
		switch level := sensitivityOf(r.Table, c); {
		case level == secret:
			hidden = append(hidden, c.Name)
		case looksBinary(c) && f.StoredAs == "":
			f.Declared, binary = "blob", append(binary, c.Name)
		case level == personal:
			f.Expose, f.PII, f.Mask, f.Lookup = true, true, manifest.MaskFull, f.PK
			masked = append(masked, c.Name)
		default:
			f.Expose = true
		}
		if f.Expose && f.Declared != c.Declared && (f.Declared != "text" || f.StoredAs != "") || f.NullAs != nil {
			stored = append(stored, c.Name+" as "+cmp.Or(string(f.StoredAs), f.Declared))
		} else if f.Expose && !c.Known {
			untyped = append(untyped, strings.TrimSuffix(c.Name+" ("+c.Declared+")", " ()"))
		}
		r.Fields = append(r.Fields, f)
		f.Required = f.Expose && r.needsValue(c) && f.NullAs == nil
		if f.Guessed {
			guessed = append(guessed, c.Name+" to "+f.RefTable)
		}
	}
	manifest.WireNames(r.Fields)
	for _, f := range r.Fields {
		if f.Expose && f.Wire != f.Name {
			f.As, renamed = f.Wire, append(renamed, f.Name+" as "+f.Wire)
		}
	}
	r.noteEach("hidden, as likely secrets", hidden)
	r.noteEach("hidden, as binary data", binary)
	r.noteEach("masked, as likely personal", masked)
	r.noteEach("read by how they are stored", stored)
	r.noteEach("read as text, for want of a known type", untyped)
	r.noteEach("renamed for clients", renamed)
	r.noteEach("relations guessed from names", guessed)
	if context.Write {
		r.noteValues()
	}
}

func (r *Resource) noteEach(choice string, columns []string) {
	if len(columns) > 0 {
		r.note("%s: %s", choice, strings.Join(columns, ", "))
	}
}

// field returns a hidden field with the facts of a column.
func (r *Resource) field(c *catalog.Column, context Context) *manifest.Field {
	f := &manifest.Field{
		Name: c.Name, Declared: c.Declared, Type: c.Type, Desc: c.Comment,
		PK: slices.Contains(r.Table.Key, c), ReadOnly: c.Generated,
	}
	for _, choice := range c.Enum {
		f.Enum.Choices = append(f.Enum.Choices, manifest.Scalar(choice))
	}
	context.Application.StorageOf(r.Table, c).apply(f)
	f.As = foreignAlias(c.Name, "field")
	if f.As != "" { // the alias says nothing of what the column means
		f.Desc = strings.TrimSuffix(c.Name+": "+c.Comment, ": ")
	}
	fk := cmp.Or(foreignKeyOf(r.Table, c), context.Application.guess(r.Table, c))
	r.chooseValue(f, c, fk != nil)
	if fk != nil && context.Exposed != nil && context.Exposed(fk.Parent) {
		// A reference is split at its last dot.
		if column := fk.ParentColumns[0].Name; isSpellable(column) && !strings.Contains(column, ".") {
			f.RefTable, f.RefColumn, f.References = fk.Parent.Name, column, fk.Parent.Name+"."+column
			f.Guessed = isGuess(fk)
		}
	}
	return f
}

// exposes reports whether c has a field that callers see.
func (r *Resource) exposes(c *catalog.Column) bool {
	f := r.fieldOf(c)
	return f != nil && f.Expose
}

// fieldOf returns a column's field, or nil.
func (r *Resource) fieldOf(c *catalog.Column) *manifest.Field {
	if at := slices.IndexFunc(r.Fields, func(f *manifest.Field) bool { return f.Name == c.Name }); at >= 0 {
		return r.Fields[at]
	}
	return nil
}
