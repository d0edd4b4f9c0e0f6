package scaffold

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
)

// A field's size, its enum and "required" may each be the column's own, or a stricter choice of a person's, and after a
// migration nothing else tells which. So "drafted" holds a checksum of each that was copied from the schema.

// FollowedKeys are the keys of a field that have such checksums.
var FollowedKeys = []string{"type", "enum", "required"}

// Members returns the keys of a field as FieldJSON writes them.
func Members(f *manifest.Field) (members map[string]json.RawMessage) {
	_ = json.Unmarshal([]byte(FieldJSON(f)), &members) // it is an object
	return members
}

// Checksum returns that of one of a field's FollowedKeys, or "" if the key sets no limit.
func Checksum(f *manifest.Field, key string) string {
	text := string(Members(f)[key])
	if text == "" || key == "type" && !strings.Contains(text, "(") {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.ToLower(f.Name) + "\x00" + key + "\x00" + text))
	return hex.EncodeToString(sum[:3])
}

// IsDrafted reports whether a key of an entity's field is still what was copied from the schema.
func IsDrafted(m *manifest.Manifest, e *manifest.Entity, f *manifest.Field, key string) bool {
	return slices.Contains(strings.Fields(m.Drafted[e.Table]), Checksum(f, key))
}

// Checksums returns a table's member of "drafted", for those keys of its fields that keep wants.
func Checksums(fields []*manifest.Field, keep func(f *manifest.Field, key string) bool) string {
	var sums []string
	for _, f := range fields {
		for _, key := range FollowedKeys {
			if sum := Checksum(f, key); sum != "" && keep(f, key) {
				sums = append(sums, sum)
			}
		}
	}
	return strings.Join(sums, " ")
}

// Drafted returns the Checksums of all the table's fields.
func (r *Resource) Drafted() string {
	return Checksums(r.Fields, func(*manifest.Field, string) bool { return true })
}

// draftedJSON returns the whole of "drafted", or "" if it would be empty.
func (d *draft) draftedJSON() string {
	var tables object
	for _, r := range d.resources {
		tables.text(r.Table.Name, r.Drafted())
	}
	if len(tables) == 0 {
		return ""
	}
	return block("{", tables, "}")
}
