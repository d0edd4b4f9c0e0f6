package testrun

import (
	"bytes"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

const (
	maxMessage = 4 << 10
	maxName    = 1000 // the longest filter
	maxSummary = 600
	maxLine    = 64 << 10
	maxOutput  = 64 << 10
	noMessage  = "The test failed without a message."
	gap        = "\n[…]\n"
)

// headTailBuffer keeps the start and the end of what is written to it, size bytes in all.
type headTailBuffer struct {
	size       int
	head, tail []byte
	cut        bool
}

func (c *headTailBuffer) Write(p []byte) (int, error) {
	half := c.size / 2
	n := min(len(p), half-len(c.head))
	c.head = append(c.head, p[:n]...)
	rest := p[n:]
	c.cut = c.cut || len(c.tail)+len(rest) > half
	c.tail = append(c.tail, rest[max(0, len(rest)-half):]...)
	if len(c.tail) > c.size {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-half:]...)
	}
	return len(p), nil
}

func (c *headTailBuffer) add(text string) { _, _ = c.Write([]byte(text)) }

func (c *headTailBuffer) String() string {
	if !c.cut {
		return string(c.head) + string(c.tail)
	}
	return string(c.head) + gap + string(c.tail[len(c.tail)-c.size/2:])
}

// shorten drops the middle of a text that is over size bytes.
func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	half := (size - len(gap)) / 2
	if half <= 0 {
		return ""
	}
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

var colour = lazy.Regexp(`\x1b\[[0-9;?]*[A-Za-z]`)

// plain returns text without colours or carriage returns, as valid UTF-8.
func plain(text string) string {
	return strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(colour().ReplaceAllString(text, ""), "\r\n", "\n"), "\uFFFD"))
}

// lines hands on each line with its newline, and a long one in pieces of maxLine.
type lines struct {
	each    func([]byte)
	pending []byte
}

func (l *lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		piece := rest[:min(len(rest), maxLine-len(l.pending))]
		end := bytes.IndexByte(piece, '\n')
		if end >= 0 {
			piece = piece[:end+1]
		}
		l.pending, rest = append(l.pending, piece...), rest[len(piece):]
		if end >= 0 || len(l.pending) == maxLine {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lines) flush() {
	if len(l.pending) > 0 {
		l.each(l.pending)
		l.pending = l.pending[:0]
	}
}
