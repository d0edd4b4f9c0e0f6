package testrun

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// cargoOutput reads what cargo test prints: stable Rust has no report for programs.
type cargoOutput struct {
	tally   *tally
	output  *headTailBuffer
	failed  []string // the tests of this binary whose output is still to come
	section string   // the test whose output this is
	log     headTailBuffer
}

func newCargoOutput(t *tally, output *headTailBuffer) stream {
	return &cargoOutput{tally: t, output: output}
}

var (
	cargoOutcome = lazy.Regexp(`^test (.+?)(?: - (?:should panic|compile(?: fail)?))? \.\.\. (ok|FAILED|ignored)\b`)
	cargoSection = lazy.Regexp(`^---- (.+) stdout ----$`)
	cargoError   = lazy.Regexp(`^(\S.*?\.rs:\d+):\d+: (error.*)`)
	// rustNoise is the frames of a backtrace, but for their places in the project, and advice about backtraces.
	rustNoise  = lazy.Regexp(`^ {2,3}\d+: (\w+|<.*>)::|^ {2,3}\d+: _*rust_\w+$|^ +at /rustc/|^ +at .*[/\\]\.cargo[/\\]|^stack backtrace:|^note: .*RUST_BACKTRACE`)
	rustThread = lazy.Regexp(`^thread '.*' (\(\d+\) )?panicked`)
)

func (c *cargoOutput) line(raw []byte) {
	_, _ = c.output.Write(raw)
	text := strings.TrimRight(string(raw[:min(len(raw), maxMessage)]), "\r\n")
	if match := cargoSection().FindStringSubmatch(text); match != nil {
		c.endSection()
		c.section, c.log = match[1], headTailBuffer{size: maxMessage}
		return
	}
	switch {
	case text == "failures:":
		c.endSection()
	case c.section != "":
		if !rustNoise().MatchString(text) {
			c.log.add(rustThread().ReplaceAllString(text, "panicked") + "\n")
		}
	case strings.HasPrefix(text, "test result: "):
		c.end()
	default:
		c.outside(text)
	}
}

func (c *cargoOutput) outside(text string) {
	if match := cargoError().FindStringSubmatch(text); match != nil {
		file, line := c.tally.locate(match[1], "")
		c.tally.failOnce(Failure{Name: file, File: file, Line: line, Message: match[2]})
	}
	switch match := cargoOutcome().FindStringSubmatch(text); {
	case match == nil:
	case match[2] == "ok":
		c.tally.passed.Add(1)
	case match[2] == "ignored":
		c.tally.skipped.Add(1)
	case len(c.failed) < maxOpen:
		c.failed = append(c.failed, match[1])
	}
}

func (c *cargoOutput) endSection() {
	if c.section != "" {
		c.failed = slices.DeleteFunc(c.failed, func(name string) bool { return name == c.section })
		c.tally.fail(Failure{Name: c.section, Message: cmp.Or(c.log.String(), noMessage)})
		c.section = ""
	}
}

func (c *cargoOutput) end() {
	c.endSection()
	for _, name := range c.failed {
		c.tally.fail(Failure{Name: name, Message: noMessage})
	}
	c.failed = nil
}
