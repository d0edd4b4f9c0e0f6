package testrun

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"html"
	"io"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// markup scans XML. encoding/xml holds each text whole, however long, and stops at the control
// characters that runners copy from a test's output.
type markup struct{ *bufio.Reader }

// until returns the clipped text before end, and consumes both.
func (m markup) until(end string) string {
	text := headTailBuffer{size: 4 * maxMessage}
	var last []byte
	for {
		piece, err := m.ReadSlice(end[len(end)-1])
		_, _ = text.Write(piece)
		last = append(last[max(0, len(last)-len(end)):], piece[max(0, len(piece)-len(end)):]...)
		if bytes.HasSuffix(last, []byte(end)) || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimSuffix(text.String(), end)
		}
	}
}

func (m markup) skip(prefix string) bool {
	next, _ := m.Peek(len(prefix))
	if string(next) != prefix {
		return false
	}
	_, _ = m.Discard(len(prefix))
	return true
}

type tag struct {
	name   string // an end tag's starts with "/"; "" at the end of the input
	closed bool   // it ends in "/>"
	attrs  map[string]string
}

// tag reads what follows a "<".
func (m markup) tag() tag {
	t := tag{attrs: map[string]string{}}
	var word []byte
	for {
		c, err := m.ReadByte()
		switch {
		case err != nil:
			return tag{}
		case c == '>':
			t.closed = bytes.HasSuffix(word, []byte("/"))
			t.name = cmp.Or(t.name, strings.TrimSuffix(string(word), "/"), "?")
			return t
		case c == '"' || c == '\'':
			if value := m.until(string(c)); len(t.attrs) < 32 {
				t.attrs[string(word)] = html.UnescapeString(value)
			}
			word = word[:0]
		case c <= ' ' && t.name == "":
			t.name, word = string(word), word[:0]
		case c > ' ' && c != '=' && len(word) < 64:
			word = append(word, c)
		}
	}
}

// next returns the next tag, and adds the text before it to text unless that is nil.
func (m markup) next(text *headTailBuffer) tag {
	for {
		if before := m.until("<"); text != nil {
			text.add(html.UnescapeString(before))
		}
		switch {
		case m.skip("!--"):
			m.until("-->")
		case m.skip("![CDATA["):
			if data := m.until("]]>"); text != nil {
				text.add(data)
			}
		default:
			return m.tag()
		}
	}
}

// readJUnit tallies a JUnit report as far as it goes.
func readJUnit(report io.Reader, t *tally) {
	m := markup{bufio.NewReaderSize(report, maxLine)}
	for start := m.next(nil); start.name != ""; start = m.next(nil) {
		if start.name == "testcase" {
			readCase(m, start, t)
		}
	}
}

var (
	scriptName = lazy.Regexp(`\.[cm]?[jt]sx?$`)
	// pytestBanner heads what a test printed, even if that is nothing.
	pytestBanner = lazy.Regexp(`(?m)^-+ Captured \w+ -+$`)
)

func readCase(m markup, start tag, t *tally) {
	message, printed := headTailBuffer{size: 4 * maxMessage}, headTailBuffer{size: maxMessage / 2}
	failed, skipped := false, false
	for open := !start.closed; open; {
		switch child := m.next(nil); child.name {
		case "":
			if !failed {
				return // cut short, so its outcome is unknown
			}
			open = false
		case "/testcase":
			open = false
		case "skipped":
			skipped = true
		case "failure", "error":
			body := headTailBuffer{size: 4 * maxMessage}
			failed = true
			if !child.closed {
				m.next(&body)
			}
			summary, _, _ := strings.Cut(child.attrs["message"], "\n")
			if !strings.Contains(body.String(), summary) {
				message.add(child.attrs["message"] + "\n")
			}
			message.add(body.String() + "\n")
		case "system-out", "system-err":
			if !child.closed {
				m.next(&printed)
			}
		}
	}
	name, class := start.attrs["name"], start.attrs["classname"]
	file, _, _ := strings.Cut(start.attrs["file"], "::") // Pest adds the test's name
	file = cmp.Or(t.saw(file), t.saw(class))
	if strings.HasSuffix(file, ".py") {
		t.sawModule(class) // which may only inherit its tests
	}
	// A file stands for itself when it does not load, and under Node when none of its tests ran.
	wholeFile := ""
	if scriptName().MatchString(name) {
		wholeFile = t.saw(name)
	} else if class == "" && strings.HasSuffix(file, ".py") {
		wholeFile = file
	}
	switch {
	case skipped && (!failed || class == "test"): // Node's todo tests may fail
		t.skipped.Add(1)
	case failed && wholeFile != "":
		t.failFile(wholeFile, message.String())
	case failed:
		if class != "" && class != "test" && t.saw(class) == "" {
			name = class + "::" + name
		}
		if text := strings.TrimSpace(pytestBanner().ReplaceAllString(printed.String(), "")); text != "" {
			message.add("It printed:\n" + text)
		}
		t.fail(Failure{Name: name, File: fromRoot(file), Line: number(start.attrs["line"]), Message: message.String()})
	case wholeFile == "":
		t.passed.Add(1)
	}
}
