package testrun

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern/postern/internal/dev/process"
)

// ending is how one program ended.
type ending struct {
	command             []string // as a person would type it; nil if nothing ran
	exitCode            int
	output, errorOutput string
	stopped             bool   // by a time-out or a cancellation
	failed              bool   // it reported a failure
	empty               bool   // its exit code says only that it found no test
	unmatched           bool   // it did not run, since the filter can name none of its tests
	problem             string // why it could not run
}

func (s *suite) allSteps() []step {
	if s.steps != nil {
		return s.steps
	}
	return []step{{runner: s.runner, argv: s.runner.program(s.folder)}}
}

// commandLine returns a step's arguments, and those of them that a person would type, unless no test can match.
func commandLine(j job, st step, cover bool, temp string) (argv, typed []string, ok bool) {
	r := st.runner
	var chosen []string
	if r.selects != nil {
		chosen, ok = r.selects(j, r.targets(j, st))
		if !ok {
			return nil, nil, false
		}
	}
	// Vitest refuses a switch that comes twice.
	argv = slices.Concat(st.argv, slices.DeleteFunc(slices.Clone(r.args), func(arg string) bool { return !strings.Contains(arg, "=") && slices.Contains(st.argv, arg) }))
	if cover && r.cover != nil {
		argv = r.cover(j.folder, argv)
	}
	// Before the request's own words are added, which stay as they are.
	return append(fillIn(argv, temp), chosen...), slices.Concat(st.argv, chosen), true
}

func fillIn(words []string, temp string) []string {
	link := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(temp), "/")}
	files := strings.NewReplacer("{report}", filepath.Join(temp, "report"), "{temp}", temp, "{temp-url}", link.String())
	filled := make([]string, len(words))
	for i, word := range words {
		filled[i] = files.Replace(word)
	}
	return filled
}

// runStep runs one program, and adds its tests to t and, unless that is nil, its lines to cover.
func runStep(ctx context.Context, j job, st step, env []string, t *tally, cover *coverage) ending {
	temp, err := newTemp()
	defer os.RemoveAll(temp)
	if err != nil {
		return ending{problem: "The folder for the test report could not be made: " + err.Error() + "."}
	}
	argv, typed, ok := commandLine(j, st, cover != nil, temp)
	if !ok {
		return ending{unmatched: true}
	}
	r := st.runner
	stdout, stderr := &headTailBuffer{size: maxOutput}, &headTailBuffer{size: maxOutput}
	command := process.Command{Argv: argv, Dir: j.abs(""), Env: environment(env, j.folder, st, temp), Stdout: stdout, Stderr: stderr}
	finish := func() {}
	if r.stream != nil {
		reader := r.stream(t, stdout)
		split := &lines{each: reader.line}
		command.Stdout, finish = split, func() {
			split.flush()
			reader.end()
		}
		if r.merged {
			command.Stderr = split
		}
	}
	end := ending{command: typed}
	end.exitCode, err = command.Run(ctx)
	if notStarted, ok := errors.AsType[process.StartError](err); ok {
		return ending{problem: notStarted.Error() + " Install it, or set dev.test.command, or PATH in dev.test.env, in the manifest."}
	}
	finish()
	end.stopped, end.output, end.errorOutput = err != nil, plain(stdout.String()), plain(stderr.String())
	if r.read != nil {
		readReport(filepath.Join(temp, "report"), func(report io.Reader) { r.read(report, t) })
	}
	if cover != nil && r != script {
		cover.read(temp, t)
	}
	end.empty = r.empty != nil && r.empty().MatchString(end.output+"\n"+end.errorOutput)
	return end
}

// readReport gives read the text of a file that a runner wrote, if there is one.
func readReport(path string, read func(io.Reader)) {
	if report, err := os.Open(path); err == nil {
		defer report.Close()
		read(transform.NewReader(report, unicode.BOMOverride(transform.Nop)))
	}
}

// display spells a command for a reader, with a long list of files cut short; nothing runs this text.
func display(dir string, argv []string) string {
	const maxFiles = 3
	var words []string
	if dir != "." {
		words = append(words, "cd", quote(dir), "&&")
	}
	files := 0
	for _, word := range argv {
		if strings.HasPrefix(word, "./") {
			files++
		}
		if files <= maxFiles {
			words = append(words, quote(word))
		}
	}
	if files > maxFiles {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}

func quote(word string) string {
	if word == "" || strings.ContainsAny(word, " \t\n\"'\\$`|&;<>()*?[]{}!#") {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return word
}
