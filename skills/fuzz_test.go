package skills

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// FuzzFrontMatter checks that any file gives a skill that can be listed, and that any text which a YAML
// library writes as a description is read back.
func FuzzFrontMatter(f *testing.F) {
	for _, seed := range []string{
		"", "# Title\n", "---", "---\n---", "a\n---\n...\nb", "Use when: asked # or not", "caf\xe9", "Règle\u00a0:\u00a0voir\u00a0#1",
		"---\nname: billing\ndescription: >\n  How invoices\n  work.\n---\n# Billing\n",
		"\n--- \nName: 'Café Rules'\nDESCRIPTION:\u00a0\"a\\tb\"\ntags: [a, {b: c}]\n...\n",
		"---\nx: &x [*x]\n<<: {name: !!binary /w==}\ndescription: ~\n---\n",
		"---\nname: " + strings.Repeat("Ab", 40) + "\nname: twice\n---\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		skill, warnings := parse(text, "folder")
		words := strings.Join(strings.Fields(skill.Description), " ")
		if !validName().MatchString(skill.Name) || skill.Text != text ||
			words != strings.TrimSuffix(skill.Description, " ") || utf8.RuneCountInString(skill.Description) > maxDescription {
			t.Errorf("got %+v", skill)
		}
		if !utf8.ValidString(text) {
			if len(warnings) == 0 {
				t.Error("lost characters gave no warning")
			}
			return
		}
		if !strings.ContainsAny(text, "\r\x00\ufeff") { // which no text that is read has
			front, standard := skill.Standard()
			skill.Text = standard
			again, same := skill.Standard()
			if same != standard || !reflect.DeepEqual(again["name"], front["name"]) {
				t.Errorf("%q is not in the standard form: it became %q", standard, same)
			}
		}
		text = strings.TrimLeft(text, "\u00a0") // after a key, it is read as the space that was meant
		front, err := yaml.Marshal(map[string]string{"name": "given", "description": text})
		var back map[string]string
		if err != nil || yaml.Unmarshal(front, &back) != nil || back["description"] != text || strings.TrimSpace(text) == "" {
			return
		}
		skill, warnings = parse("---\n"+string(front)+"---\n# Title\n", "folder")
		if skill.Name != "given" || skill.Description != oneLine(text) {
			t.Errorf("%q was read as %q, %q, with the warnings %q", front, skill.Name, skill.Description, warnings)
		}
	})
}
