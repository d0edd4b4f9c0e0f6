package testrun

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

var (
	goConstraint = lazy.Regexp(`(?m)\A(?:[ \t]*//.*\n|\s*\n|/\*(?s:.*?)\*/)*?//go:build (.*)`)
	// goOwnTag is one that go sets by itself, or one that is wanted absent.
	goOwnTag = lazy.Regexp(`^(!.*|go1\.\d+|goexperiment\..*|unix|cgo|gc|gccgo|ignore|aix|android|darwin|dragonfly|\w+bsd|illumos|ios|js|linux|plan9|solaris|` +
		`wasip1|windows|zos|386|amd64(\..*)?|arm(64)?|loong64|mips\w*|ppc64(le)?|riscv64|s390x|wasm)$`)
)

// goTagged returns the test files that go test passes over without a word, since they need a build tag such as
// integration. settings are the command and the environment, in which the project may set tags.
func goTagged(j job, under string, settings []string) []string {
	if slices.ContainsFunc(settings, func(setting string) bool { return strings.Contains(setting, "-tags") }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j.files), func(file string) bool {
		if !within(file, under) {
			return true
		}
		text, _ := j.project.ReadText(file, 1<<20)
		match := goConstraint().FindStringSubmatch(text)
		return match == nil || !slices.ContainsFunc(strings.FieldsFunc(match[1], func(c rune) bool { return strings.ContainsRune(" \t()&|", c) }),
			func(tag string) bool { return !goOwnTag().MatchString(tag) })
	})
}
