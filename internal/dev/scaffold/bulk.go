package scaffold

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// nameBulkTools gives each bulk tool an id that is free and short enough.
func (r *Resource) nameBulkTools(taken func(id string) bool) {
	for _, t := range r.Tools {
		if t.Verb.IsBulk() {
			t.ID = names.Unique(templates[t.Verb].prefix+r.Stem, MaxToolName, func(id string) bool { return isTaken(id, taken) })
		}
	}
}

// chooseMatch returns the fields by which an upsert would find a row, or nil.
func (r *Resource) chooseMatch() manifest.Names {
	t := r.Table
	keys := slices.Clone(t.UniqueKeys)
	slices.SortFunc(keys, func(a, b []*catalog.Column) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), slices.CompareFunc(a, b, func(x, y *catalog.Column) int { return cmp.Compare(x.Index, y.Index) }))
	})
	// The primary key is the best if each new row must bring it anyway, and else the worst.
	keys = slices.DeleteFunc(keys, func(key []*catalog.Column) bool { return slices.Equal(key, t.Key) })
	if slices.ContainsFunc(t.Key, r.needsValue) {
		keys = slices.Insert(keys, 0, t.Key)
	} else {
		keys = append(keys, t.Key)
	}
	for _, key := range keys {
		if match := r.matchOn(key); match != nil {
			return match
		}
	}
	return nil
}

// matchOn returns the fields of a unique key that scope does not fill in, or nil if a caller could not give them all.
func (r *Resource) matchOn(key []*catalog.Column) (match manifest.Names) {
	for _, c := range key {
		if r.isScopeColumn(c.Name) {
			continue
		}
		at := slices.IndexFunc(r.Fields, func(f *manifest.Field) bool {
			return f.Name == c.Name && f.Expose && !f.IsServerSet() && (f.Mask == manifest.MaskNone || f.Lookup) && f.Type.Kind.IsOrdered()
		})
		if at < 0 || c.Auto || c.Generated || c.Name == r.Scope.SoftDelete.Column {
			return nil
		}
		match = append(match, r.Fields[at].Wire)
	}
	return match
}

// Batch is a batch tool, with a namespace and a program of its own.
type Batch struct {
	Tool *manifest.Tool
	ns   string
}

// NewBatch takes the first id that isTool leaves free, and the first name that isNamespace does.
func NewBatch(isTool, isNamespace func(string) bool) *Batch {
	// No table's program ends in .run.
	tool := &manifest.Tool{ID: names.Unique("batch", MaxToolName, isTool), Kind: manifest.KindBatch, Program: "batch.run"}
	return &Batch{tool, names.Unique("batch", MaxToolName, isNamespace)}
}

// NamespaceJSON returns the tool's element of "namespaces".
func (b *Batch) NamespaceJSON() string { return namespaceJSON(b.ns, "Batch", b.Tool) }

// Note says what the tool is for.
func (b *Batch) Note() string {
	return b.Tool.ID + " makes several of its caller's writes as one change. Its program is " + b.Tool.Program + "."
}
