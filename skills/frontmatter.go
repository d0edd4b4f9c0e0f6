package skills

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

var (
	frontMatter = lazy.Regexp(`(?ms)\A\s*---[^\S\n]*\n(.*?)^(?:---|\.\.\.)[^\S\n]*$`)
	// pasted finds where YAML needs plain spaces, and a web page gives no-break ones. Inside a value they
	// stay, or a ":" or "#" beside one would become syntax.
	pasted = lazy.Regexp(`(?m)^(?:\x{a0}|[\w-]+[ \x{a0}]*:|---|\.\.\.)[ \x{a0}]*|[>|"'][ \x{a0}]+$`)
	// pair finds a key of the top level, and its value with the lines that go on from it.
	pair = lazy.Regexp(`(?m)^([\w-]+)[ \t]*:((?:[ \t].*)?(?:\n+[ \t].*)*)$`)
)

// A document is a SKILL.md in its two parts.
type document struct {
	keys     map[string]yaml.Node // nodes leave aliases unexpanded
	body     string
	asIs     bool // any YAML library would read the same keys from the file
	problems []string
}

func split(text string) document {
	spaced := pasted().ReplaceAllStringFunc(text, func(gap string) string { return strings.ReplaceAll(gap, "\u00a0", " ") })
	match := frontMatter().FindStringSubmatch(spaced)
	if match == nil {
		d := document{body: text}
		if strings.HasPrefix(strings.TrimSpace(text), "---") {
			d.problems = []string{"its front matter is ignored: it needs a line of --- before it and after it"}
		}
		return d
	}
	// Both have the same lines, and the body keeps its own spaces.
	lines := strings.Count(match[0], "\n")
	d := document{body: strings.Join(strings.SplitAfter(text, "\n")[lines+1:], "")}
	lead := strings.Repeat("\n", lines-strings.Count(match[1], "\n")) // makes an error's line the file's
	front := match[1]
	err := yaml.Unmarshal([]byte(lead+front), &d.keys)
	if err != nil || d.keys["description"].Kind > 0 && d.keys["description"].Kind != yaml.ScalarNode {
		front, d.keys = pair().ReplaceAllStringFunc(front, quoteProse), nil
		err = yaml.Unmarshal([]byte(lead+front), &d.keys)
	}
	if err != nil {
		d.keys, d.problems = nil, []string{"its front matter is ignored: " + oneLine(err.Error())}
	}
	d.asIs = strings.HasPrefix(text, "---\n"+front+"---\n")
	return d
}

// quoteProse quotes a value that its author meant as a sentence, and in which YAML sees syntax: "Use when: asked".
func quoteProse(written string) string {
	parts := pair().FindStringSubmatch(written)
	key, prose := parts[1], parts[2]
	var alone map[string]yaml.Node
	err := yaml.Unmarshal([]byte(written+"\n"), &alone)
	isProse := err != nil && strings.Contains(prose, ":")
	if strings.EqualFold(key, "description") {
		isProse = err != nil || alone[key].Kind != yaml.ScalarNode
	}
	if !isProse {
		return written
	}
	return key + ": " + string(value.AppendString(nil, strings.Join(strings.Fields(prose), " "))) + strings.Repeat("\n", strings.Count(prose, "\n"))
}

// scalar returns the text under a key, which may also be written Key or KEY.
func (d document) scalar(key string) string {
	for _, spelling := range []string{key, strings.ToUpper(key[:1]) + key[1:], strings.ToUpper(key)} {
		if node := d.keys[spelling]; node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
			return strings.TrimSpace(node.Value)
		}
	}
	return ""
}

// nodeJSON returns a value as JSON, or nil if it uses an alias, or something else that JSON lacks.
func nodeJSON(node *yaml.Node) json.RawMessage {
	var members []json.RawMessage
	for _, member := range node.Content {
		encoded := nodeJSON(member)
		if encoded == nil {
			return nil
		}
		members = append(members, encoded)
	}
	var encoded []byte
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.AliasNode:
	case node.Kind == yaml.SequenceNode:
		encoded, _ = json.Marshal(append([]json.RawMessage{}, members...))
	case node.Kind == yaml.MappingNode:
		object := map[string]json.RawMessage{}
		for i := 0; i < len(members); i += 2 {
			object[node.Content[i].Value] = members[i+1]
		}
		encoded, _ = json.Marshal(object)
	case tag == "!!str" || tag == "!!timestamp":
		encoded = value.AppendString(nil, node.Value)
	default:
		var scalar any // a number, a boolean or null
		if node.Decode(&scalar) == nil {
			encoded, _ = json.Marshal(scalar)
		}
	}
	return encoded
}

// Standard returns the skill's front matter as the Agent Skills format has it, and a SKILL.md that says just that:
// the author's own, unless it lacks a name or a description, goes by another name, or is not strict YAML.
func (s Skill) Standard() (front map[string]json.RawMessage, text string) {
	d := split(s.Text)
	front = map[string]json.RawMessage{}
	for key, node := range d.keys {
		if encoded := nodeJSON(&node); encoded != nil {
			front[key] = encoded
		}
	}
	name, description := d.keys["name"], d.keys["description"]
	if d.asIs && len(front) == len(d.keys) && name.Tag == "!!str" && name.Value == s.Name &&
		description.Tag == "!!str" && strings.TrimSpace(description.Value) != "" && len([]rune(description.Value)) <= maxDescription {
		return front, s.Text
	}
	front["name"], front["description"] = value.AppendString(nil, s.Name), value.AppendString(nil, cmp.Or(s.Description, s.Name))
	var out strings.Builder
	for _, key := range slices.Sorted(maps.Keys(front)) {
		spelled := key
		if !validName().MatchString(key) {
			spelled = asYAML(value.AppendString(nil, key))
		}
		fmt.Fprintf(&out, "%s: %s\n", spelled, asYAML(front[key]))
	}
	return front, "---\n" + out.String() + "---\n" + d.body
}

// asYAML escapes the few characters that JSON may hold as they are, and YAML may not.
func asYAML(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r > 0xFFFF || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// Main returns the SKILL.md of Standard.
func (s Skill) Main() File {
	_, text := s.Standard()
	return File{fileName, []byte(text)}
}
