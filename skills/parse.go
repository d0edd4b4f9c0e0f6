package skills

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
)

const (
	maxName        = 64
	maxDescription = 1024 // characters
)

var (
	validName   = lazy.Regexp(`^[a-z0-9-]{1,64}$`)
	frontMatter = lazy.Regexp(`(?ms)\A\s*---[^\S\n]*\n(.*?)^(?:---|\.\.\.)[^\S\n]*$`)
	// pasted finds where YAML needs plain spaces, and a web page gives no-break ones. Inside a value they
	// stay, or a ":" or "#" beside one would become syntax.
	pasted = lazy.Regexp(`(?m)^(?:\x{a0}|[\w-]+[ \x{a0}]*:|---|\.\.\.)[ \x{a0}]*|[>|"'][ \x{a0}]+$`)
)

// parse reads a skill, whose name is fallback unless its front matter gives one. The name is empty if
// neither is of use. The warnings say what was not taken as written.
func parse(text, fallback string) (skill Skill, warnings []string) {
	var name, description string
	body := pasted().ReplaceAllStringFunc(text, func(gap string) string { return strings.ReplaceAll(gap, "\u00a0", " ") })
	if match := frontMatter().FindStringSubmatch(body); match != nil {
		body = body[len(match[0]):]
		// Nodes leave aliases unexpanded. The extra newlines make an error's line the file's.
		var keys map[string]yaml.Node
		lead := strings.Count(match[0], "\n") - strings.Count(match[1], "\n")
		if err := yaml.Unmarshal([]byte(strings.Repeat("\n", lead)+match[1]), &keys); err != nil {
			warnings = append(warnings, "its front matter is ignored: "+oneLine(err.Error()))
		} else {
			name, description = scalar(keys, "name"), scalar(keys, "description")
		}
	} else if strings.HasPrefix(strings.TrimSpace(text), "---") {
		warnings = append(warnings, "its front matter is ignored: it needs a line of --- before it and after it")
	}
	if strings.ContainsRune(text, utf8.RuneError) {
		warnings = append(warnings, "some characters are lost: save it as UTF-8")
	}
	skill = Skill{Name: cmp.Or(slug(name), slug(fallback)), Description: oneLine(cmp.Or(description, firstLine(body))), Text: text}
	if given := cmp.Or(name, fallback); skill.Name != given && skill.Name != "" {
		warnings = append(warnings, fmt.Sprintf("it goes by %q, since %s is not 1 to %d of a-z, 0-9 and -", skill.Name, names.Quote(given), maxName))
	}
	return skill, warnings
}

// scalar returns the text under a key, which may also be written Key or KEY.
func scalar(keys map[string]yaml.Node, key string) string {
	for _, spelling := range []string{key, strings.ToUpper(key[:1]) + key[1:], strings.ToUpper(key)} {
		if node := keys[spelling]; node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
			return strings.TrimSpace(node.Value)
		}
	}
	return ""
}

func slug(name string) string {
	if validName().MatchString(name) {
		return name
	}
	name = strings.ReplaceAll(names.Snake(name), "_", "-")
	return name[:min(len(name), maxName)]
}

func firstLine(markdown string) string {
	for line := range strings.Lines(markdown) {
		line = strings.TrimSpace(strings.TrimLeft(line, "#- \t"))
		if line != "" {
			return line
		}
	}
	return ""
}

func oneLine(text string) string {
	return fmt.Sprintf("%.*s", maxDescription, strings.Join(strings.Fields(text), " "))
}
