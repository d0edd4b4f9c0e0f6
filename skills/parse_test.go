package skills

import (
	"encoding/json"
	"testing"
)

func TestDescriptionsAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]string{
		"Use when: asked":                     "Use when: asked",
		"Triggers:":                           "Triggers:",
		"See https://example.com/a":           "See https://example.com/a",
		"Use when: a,\n  or when: b":          "Use when: a, or when: b",
		"\n  Use when: asked":                 "Use when: asked",
		`"Void" means: kept, at C:\old`:       `"Void" means: kept, at C:\old`,
		"[beta] Rules: all":                   "[beta] Rules: all",
		"`make`: how to build":                "`make`: how to build",
		`"Use when: \"asked\""`:               `Use when: "asked"`,
		">\n  Use when: asked\n  or told":     "Use when: asked or told",
		"Plain.\nargument-hint: file: a path": "Plain.",
	} {
		skill, warnings := parse("---\ndescription: "+written+"\nname: given\nmetadata:\n  a: b\n---\nBody", "folder")
		front, _ := skill.Standard()
		if skill.Description != want || skill.Name != "given" || warnings != nil || string(front["metadata"]) != `{"a":"b"}` {
			t.Errorf("%q: got %q, %q, %s, with the warnings %q", written, skill.Name, skill.Description, front["metadata"], warnings)
		}
	}
}

func TestStandardForm(t *testing.T) {
	for _, c := range []struct{ text, front, rewritten string }{
		{
			"---\nname: a # mine\ndescription: B.\nat: 2026-01-02\nm: {n: 1, on: true, l: [], z: ~}\n---\nBody",
			`{"at":"2026-01-02","description":"B.","m":{"l":[],"n":1,"on":true,"z":null},"name":"a"}`, "",
		},
		{"# Title\n", `{"description":"Title","name":"a"}`, "---\ndescription: \"Title\"\nname: \"a\"\n---\n# Title\n"},
		{"---\nname: A\ndescription: x: y\n---\nBody", `{"description":"x: y","name":"a"}`, "---\ndescription: \"x: y\"\nname: \"a\"\n---\nBody"},
		{"---\nname: a\ndescription: B\nx: &x [*x]\n---\n", `{"description":"B","name":"a"}`, "---\ndescription: \"B\"\nname: \"a\"\n---\n"},
	} {
		skill, _ := parse(c.text, "a")
		front, text := skill.Standard()
		encoded, _ := json.Marshal(front)
		if c.rewritten == "" {
			c.rewritten = c.text
		}
		if string(encoded) != c.front || text != c.rewritten {
			t.Errorf("%q: got %s and %q", c.text, encoded, text)
		}
	}
}
