package testrun

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is a line of a .gitignore, as a glob from the project's root.
type ignoreRule struct {
	glob    string
	negated bool
}

// withIgnores adds the rules of a folder's .gitignore to those from above.
func withIgnores(rules []ignoreRule, f *folder) []ignoreRule {
	rules = slices.Clip(rules)
	for line := range strings.Lines(f.text(".gitignore")) {
		glob, negated := strings.CutPrefix(strings.TrimSpace(line), "!")
		glob = strings.TrimSuffix(glob, "/")
		if glob == "" || glob[0] == '#' {
			continue
		}
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		rules = append(rules, ignoreRule{path.Join(f.dir, glob), negated})
	}
	return rules
}

// isIgnored reports whether git ignores a folder.
func isIgnored(rules []ignoreRule, dir string) bool {
	for _, rule := range slices.Backward(rules) {
		if matched, _ := doublestar.Match(rule.glob, dir); matched {
			return !rule.negated
		}
	}
	return false
}
