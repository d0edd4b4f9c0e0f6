package manifest

import (
	"reflect"
	"slices"
	"sync"
)

// shape is the keys of one of the manifest's struct types.
type shape struct {
	keys  []string       // in the struct's order
	index map[string]int // key to field number
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := &shape{index: map[string]int{}}
	for i := range t.NumField() {
		if key := t.Field(i).Tag.Get("json"); key != "" && key != "-" {
			s.keys = append(s.keys, key)
			s.index[key] = i
		}
	}
	shapes.Store(t, s)
	return s
}

// lenient holds the types in which an unknown key is only a warning, each with the keys that guard
// something: a key that looks like one of those is an error all the same.
var lenient = map[reflect.Type][]string{
	reflect.TypeFor[Manifest](): {"format", "users", "groups", "permissions", "teams", "plans", "scope", "identity", "settings", "dev"},
	reflect.TypeFor[Dev]():      {"enabled", "root"},

	reflect.TypeFor[System]():    nil,
	reflect.TypeFor[Auth]():      nil,
	reflect.TypeFor[Namespace](): nil,
	reflect.TypeFor[DevTest]():   nil,
	reflect.TypeFor[Skills]():    nil,
	reflect.TypeFor[Term]():      nil,
	reflect.TypeFor[Example]():   nil,
}

// mayIgnore reports whether an unknown key in a t, spelled most like nearest, is safe to skip.
func mayIgnore(t reflect.Type, nearest string) bool {
	guards, ok := lenient[t]
	return ok && !slices.Contains(guards, nearest)
}

// choices holds the values of each enumerated type.
var choices = map[reflect.Type][]string{
	reflect.TypeFor[Kind]():     spell(KindCRUD, KindQuery, KindCustom, KindSQL, KindBatch),
	reflect.TypeFor[Verb]():     spell(VerbList, VerbRead, VerbAggregate, VerbCreate, VerbUpdate, VerbDelete, verbDeleteAlias, VerbImport, VerbUpdateMany, VerbDeleteMany, VerbUpsert),
	reflect.TypeFor[Mask]():     spell(MaskPII, MaskFull, MaskLast4),
	reflect.TypeFor[StoredAs](): formNames(),
	reflect.TypeFor[Decision](): spell(Allow, Deny),
	reflect.TypeFor[Approval](): spell(ApprovalConfirm, ApprovalHuman),
	reflect.TypeFor[Audit]():    spell(AuditStrict, AuditBestEffort),
	reflect.TypeFor[Surface]():  spell(SurfaceTyped, SurfaceCompact),

	reflect.TypeFor[IntrospectionStyle](): spell(StyleRFC7662, StyleTokenInfo),
	reflect.TypeFor[ToolApproval]():       spell(ApprovalHuman),
}

const verbDeleteAlias Verb = "delete"

func spell[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
