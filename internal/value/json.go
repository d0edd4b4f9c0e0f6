package value

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Member is a name of a JSON object, with its value untouched.
type Member struct {
	Name string
	Data json.RawMessage
}

// MembersOf returns an object's members in their order. Any other JSON has none.
func MembersOf(object []byte) (all []Member) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var m Member
		name, _ := decoder.Token()
		m.Name, _ = name.(string)
		if decoder.Decode(&m.Data) != nil {
			break
		}
		all = append(all, m)
	}
	return all
}

// MergePatch applies an RFC 7386 patch to a target, which may be empty. Both are valid JSON. What the patch leaves
// alone keeps its place and its digits.
func MergePatch(target, patch []byte) []byte {
	patch = bytes.TrimSpace(patch)
	if patch[0] != '{' {
		return patch
	}
	members, places := MembersOf(target), map[string]int{}
	for i, m := range members {
		if earlier, repeated := places[m.Name]; repeated { // the last one counts
			members[earlier].Data = nil
		}
		places[m.Name] = i
	}
	for _, change := range MembersOf(patch) {
		at, known := places[change.Name]
		if !known {
			at, members = len(members), append(members, Member{Name: change.Name})
			places[change.Name] = at
		}
		if IsAbsent(change.Data) {
			members[at].Data = nil
		} else {
			members[at].Data = MergePatch(members[at].Data, change.Data)
		}
	}
	var merged Object
	for _, m := range slices.DeleteFunc(members, func(m Member) bool { return m.Data == nil }) {
		merged.Raw(m.Name, m.Data)
	}
	return merged.JSON()
}

// SameJSON reports whether two valid texts are one value, whatever the order of their members and the spelling of
// their strings and numbers.
func SameJSON(a, b []byte) bool {
	a, b = bytes.TrimSpace(a), bytes.TrimSpace(b)
	switch {
	case a[0] == '{' && b[0] == '{':
		var x, y map[string]json.RawMessage
		return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && maps.EqualFunc(x, y, sameRaw)
	case a[0] == '[' && b[0] == '[':
		var x, y []json.RawMessage
		return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && slices.EqualFunc(x, y, sameRaw)
	case a[0] == '"' && b[0] == '"':
		return Literal(a) == Literal(b)
	}
	return bytes.Equal(a, b) || IsNumeral(string(a)) && IsNumeral(string(b)) && SameNumber(string(a), string(b))
}

func sameRaw(a, b json.RawMessage) bool { return SameJSON(a, b) }

// JSONArray returns the array of some items that are JSON already.
func JSONArray(items [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}
