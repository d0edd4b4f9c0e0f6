package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

const (
	fileName = "SKILL.md"
	maxFiles = 200
	maxBytes = 256 << 10
)

var defaultGlobs = []string{"packages/*/SKILL.md", "skills/*/SKILL.md", ".claude/skills/*/SKILL.md", ".agents/skills/*/SKILL.md"}

// discovery is one look at a project.
type discovery struct {
	skills   Set
	warnings []string
	root     string
	files    []string // in the order of the globs, and by name within each
	asked    []string // every path at which a change could alter the outcome
}

func (d *discovery) warn(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

func discover(m *manifest.Manifest) *discovery {
	d := &discovery{skills: slices.Clone(builtins())}
	p, err := project.Of(m)
	var tree *project.Tree
	if err == nil {
		tree, err = p.Tree()
	}
	if err != nil {
		if m.Dev.Root != "" || len(m.Skills.Paths) > 0 {
			d.warn("only the built-in skills are served. %v", err)
		}
		return d
	}
	defer tree.Close()
	globs := m.Skills.Paths
	if globs == nil {
		globs = defaultGlobs
	}
	for _, glob := range globs {
		d.search(tree, glob)
	}
	if tree.Exhausted() {
		d.warn("the search for skills stopped at its limit of %d paths or %d folder entries: narrow skills.paths", project.MaxLookups, project.MaxEntries)
	}
	if len(d.files) > maxFiles {
		d.warn("only the first %d of %d skills are served: narrow skills.paths", maxFiles, len(d.files))
		d.files = d.files[:maxFiles]
	}
	d.root, d.asked = p.Root, append(tree.Asked(), d.files...)
	for _, file := range d.files {
		d.read(p, file)
	}
	d.resolveNameClashes()
	return d
}

// search notes the files that a glob names: Markdown files, or the SKILL.md of folders.
func (d *discovery) search(tree *project.Tree, glob string) {
	pattern := path.Clean(strings.ReplaceAll(glob, `\`, "/"))
	if !project.Searchable(pattern) || strings.Contains(pattern, ":") || !doublestar.ValidatePattern(pattern) {
		d.warn("skills.paths: %s is ignored: it must be a glob inside the project, from its root, and outside node_modules and .git", names.Quote(glob))
		return
	}
	if isSkillFile(pattern) {
		pattern = path.Dir(pattern) // the folder is listed, so that any letter case is found on any system
	}
	var found []string
	// With a valid pattern, and a function that returns nil, the walk cannot fail.
	_ = doublestar.GlobWalk(tree, pattern, func(match string, entry fs.DirEntry) error {
		switch {
		case isMarkdown(pattern):
			found = append(found, match)
		case entry.IsDir() || entry.Type()&fs.ModeSymlink != 0:
			entries, err := tree.ReadDir(match)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				d.warn("%s is not searched for a skill: it is a link out of the project, or cannot be read", names.Quote(match))
			}
			if at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return isSkillFile(e.Name()) }); at >= 0 {
				found = append(found, path.Join(match, entries[at].Name()))
			}
		}
		return nil
	}, doublestar.WithNoFollow())
	slices.Sort(found)
	d.files = append(d.files, slices.DeleteFunc(slices.Compact(found), func(file string) bool { return slices.Contains(d.files, file) })...)
}

func isSkillFile(name string) bool { return strings.EqualFold(path.Base(name), fileName) }
func isMarkdown(name string) bool  { return strings.EqualFold(path.Ext(name), ".md") }

func (d *discovery) read(p *project.Project, file string) {
	text, err := p.ReadText(file, maxBytes)
	if err != nil {
		d.warn("a skill is left out. %v", err)
		return
	}
	fallback := strings.TrimSuffix(path.Base(file), path.Ext(file))
	if isSkillFile(file) {
		fallback = filepath.Base(filepath.Join(p.Root, path.Dir(file)))
	}
	skill, warnings := parse(text, fallback)
	skill.root, skill.path = p.Root, file
	switch {
	case strings.TrimSpace(text) == "":
		warnings = []string{"it is left out, since it is empty"}
	case skill.Name == "":
		warnings = append(warnings, "it is left out: give it a name of a-z, 0-9 and - in its front matter")
	case slices.ContainsFunc(d.skills, func(s Skill) bool { return s.Name == skill.Name && s.Text == text }):
		return // a copy, or the same file through a link
	default:
		d.skills = append(d.skills, skill)
	}
	for _, warning := range warnings {
		d.warn("the skill %q: %s", file, warning)
	}
}

// resolveNameClashes leaves a name with the first skill that has it. A later one gets a number that no
// skill asked for.
func (d *discovery) resolveNameClashes() {
	taken := d.skills.Names()
	for i, skill := range d.skills {
		first := slices.Index(taken, skill.Name)
		if first == i {
			continue
		}
		name := skill.Name
		for n := 2; slices.Contains(taken, name); n++ {
			name = fmt.Sprintf("%.*s-%d", maxName-len("-999"), skill.Name, n)
		}
		taken[i], d.skills[i].Name = name, name
		owner := "a built-in skill"
		if file := d.skills[first].path; file != "" {
			owner = fmt.Sprintf("%q", file)
		}
		d.warn("the skill %q: it goes by %q, since %s has the name %q", skill.path, name, owner, skill.Name)
	}
}
