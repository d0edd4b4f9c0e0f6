package testrun

import (
	"errors"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

var (
	delimited = lazy.Regexp(`^/.*/[a-zA-Z]*$`)
	// go test reads each level of a pattern alone, and none can start with a repetition.
	repeatedSlash = lazy.Regexp(`/[*+?]`)
)

// pattern returns a regular expression for the job's tests, or "" for all. A filter is read both as an
// expression and as a failure's name, which literal spells as an expression.
func (j job) pattern(literal func(name string) string) string {
	var choices []string
	names := j.failed
	if j.filter != "" {
		if isExpression(j.filter) {
			choices = append(choices, j.filter)
		}
		if (regexp.QuoteMeta(j.filter) != j.filter || strings.Contains(j.filter, " > ")) && !delimited().MatchString(j.filter) || choices == nil {
			names = []string{j.filter}
		}
	}
	for _, name := range names {
		choices = append(choices, literal(name))
	}
	return strings.Join(choices, "|")
}

// isExpression allows what only other languages have, such as a look-ahead.
func isExpression(filter string) bool {
	_, err := syntax.Parse(filter, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return strings.HasPrefix(fault.Expr, "(?") && fault.Code != syntax.ErrMissingParen || fault.Code == syntax.ErrInvalidEscape && !strings.HasPrefix(filter, "Test")
	}
	return !strings.HasPrefix(filter, "Test") || !repeatedSlash().MatchString(filter)
}

func byPattern(flag string, literal func(string) string) func(job, []string) ([]string, bool) {
	return func(j job, targets []string) ([]string, bool) {
		if pattern := j.pattern(literal); pattern != "" {
			return append([]string{flag + pattern}, targets...), true
		}
		return targets, true
	}
}

func wholeName(name string) string { return "^" + regexp.QuoteMeta(name) + "$" }

func goName(name string) string { return strings.ReplaceAll(wholeName(name), "/", "$/^") }

// vitestName allows for both ways in which Vitest has joined a suite's name to a test's.
func vitestName(name string) string {
	return "^ ?" + strings.ReplaceAll(regexp.QuoteMeta(name), " > ", " (?:> )?") + "$"
}

// nodeName also matches the test that a subtest is in, which must run to make it.
func nodeName(name string) string {
	parts := strings.Split(regexp.QuoteMeta(name), " > ")
	return "^" + strings.Join(parts, "(?: > ") + strings.Repeat(")?", len(parts)-1) + "$"
}

// rspecName also matches the examples with no description in a group of that name.
func rspecName(name string) string { return "^" + regexp.QuoteMeta(name) + " ?$" }

func minitestSelects(j job, targets []string) ([]string, bool) {
	pattern := j.pattern(wholeName)
	if pattern == "" {
		return targets, true
	}
	if !delimited().MatchString(pattern) {
		pattern = "/" + pattern + "/"
	}
	return append([]string{"--name=" + pattern}, targets...), true
}

// phpSelects leaves alone a filter that is no failure's name: PHPUnit has short forms of its own.
func phpSelects(j job, targets []string) ([]string, bool) {
	if j.failed == nil && (!strings.Contains(j.filter, "::") || delimited().MatchString(j.filter)) && isExpression(j.filter) {
		return bareSelects(j, targets)
	}
	pattern := j.pattern(func(name string) string {
		return strings.ReplaceAll(regexp.QuoteMeta(name), `\.`, ".") + "$" // the report has dots for a namespace's backslashes
	})
	if !strings.Contains(j.filter, " with data set ") && j.failed == nil && strings.ContainsAny(j.filter, "#@") {
		return bareSelects(j, targets)
	}
	return append([]string{"--filter=/" + strings.ReplaceAll(pattern, "/", `\/`) + "/i"}, targets...), true
}

func bareSelects(j job, targets []string) ([]string, bool) {
	if j.filter == "" {
		return targets, true
	}
	return append([]string{"--filter=" + j.filter}, targets...), true
}

// choices returns the failures' names, or the sides of a filter's "|", for a runner that takes no expression.
func (j job) choices() []string {
	if j.filter == "" {
		return slices.Clone(j.failed)
	}
	return slices.DeleteFunc(strings.Split(j.filter, "|"), func(choice string) bool { return choice == "" })
}

var keywordExpression = lazy.Regexp(`^[( ]*(not[( ]+)*[\w:+.\[\]\\/-]+([) ]+(and|or)[( ]+(not[( ]+)*[\w:+.\[\]\\/-]+)*[) ]*$`)

// pytestSelects turns a failure's name into a node id, which unlike -k can hold any character.
func pytestSelects(j job, targets []string) ([]string, bool) {
	names := j.failed
	if strings.Contains(j.filter, "::") {
		names = []string{j.filter}
	}
	if names == nil && j.filter == "" {
		return targets, true
	}
	if names == nil {
		expression := strings.Join(j.choices(), " or ")
		return append([]string{"-k=" + expression}, targets...), keywordExpression().MatchString(expression)
	}
	var ids []string
	for _, name := range names {
		class, test, _ := strings.Cut(name, "::")
		if file, rest := j.pythonFile(class); file != "" && within(file, j.path) {
			ids = append(ids, strings.Join(slices.Concat([]string{"./" + file}, rest, []string{test}), "::"))
		} else if j.filter == "" {
			return targets, true // all of them, rather than lose one
		}
	}
	return ids, ids != nil
}

// pythonFile finds the file that a path or a dotted name starts with, and returns the rest of the name.
func (f *folder) pythonFile(name string) (file string, rest []string) {
	isOwn := func(file string) bool {
		_, err := f.project.Check(f.dir + "/" + file)
		return err == nil && !path.IsAbs(file) && f.isFile(file)
	}
	if strings.HasSuffix(name, ".py") && isOwn(name) {
		return path.Clean(name), nil
	}
	parts := strings.Split(name, ".")
	// pytest's own root may be above the folder, and then the name starts higher up.
	for start := range min(len(parts), strings.Count(f.dir, "/")+2) {
		for end := len(parts); end > start; end-- {
			if file := strings.Join(parts[start:end], "/") + ".py"; isOwn(file) {
				return file, parts[end:]
			}
		}
	}
	return "", nil
}

func djangoSelects(j job, targets []string) ([]string, bool) {
	var args []string
	for _, choice := range j.choices() {
		args = append(args, "-k="+choice)
	}
	return append(args, targets...), true
}

var (
	rustPath = lazy.Regexp(`^[\pL\pN_:#]+$`)
	docTest  = lazy.Regexp(`^(\w\S*\.\w+) - .*\(line \d+\)$`)
)

// cargoSelects takes a doc test by its file, since rustdoc splits a filter at its spaces.
func cargoSelects(j job, targets []string) ([]string, bool) {
	if j.filter == "" && j.failed == nil {
		return targets, true
	}
	var words []string
	exact := j.filter == ""
	for _, choice := range j.choices() {
		if match := docTest().FindStringSubmatch(choice); match != nil {
			words, exact = append(words, match[1]), false
		} else if rustPath().MatchString(choice) {
			words = append(words, choice)
		}
	}
	if exact {
		return slices.Concat(targets, []string{"--", "--exact"}, words), words != nil
	}
	return slices.Concat(targets, []string{"--"}, words), words != nil
}
