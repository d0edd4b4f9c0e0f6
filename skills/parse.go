package skills

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
)

const (
	maxName        = 64
	maxDescription = 1024 // characters
)

var validName = lazy.Regexp(`^[a-z0-9-]{1,64}$`)

// parse reads a skill, whose name is fallback unless its front matter gives one. The name is empty if
// neither is of use. The warnings say what was not taken as written.
func parse(text, fallback string) (skill Skill, warnings []string) {
	d := split(text)
	name, description, warnings := d.scalar("name"), d.scalar("description"), d.problems
	if strings.ContainsRune(text, utf8.RuneError) {
		warnings = append(warnings, "some characters are lost: save it as UTF-8")
	}
	skill = Skill{Name: cmp.Or(slug(name), slug(fallback)), Description: oneLine(cmp.Or(description, firstLine(d.body))), Text: text}
	if given := cmp.Or(name, fallback); skill.Name != given && skill.Name != "" {
		warnings = append(warnings, fmt.Sprintf("it goes by %q, since %s is not 1 to %d of a-z, 0-9 and -", skill.Name, names.Quote(given), maxName))
	}
	return skill, warnings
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
		line = strings.TrimSpace(strings.TrimLeft(line, "#- \t\u00a0"))
		if line != "" {
			return line
		}
	}
	return ""
}

func oneLine(text string) string {
	return fmt.Sprintf("%.*s", maxDescription, strings.Join(strings.Fields(text), " "))
}
