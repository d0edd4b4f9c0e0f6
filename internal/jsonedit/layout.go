package jsonedit

import (
	"strings"

	"github.com/tailscale/hujson"
)

// add puts an item, which is a member or an element, at the end of an object or array.
func (d *document) add(container *hujson.Value, item string) []splice {
	first, last, tail := itemsOf(container)
	end := container.EndOffset - 1
	// The item follows any comments, which stay beside what they describe.
	at := end - len(tail) + len(strings.TrimRight(string(tail), " \t\r\n"))
	closing := d.text[at:end]
	if lineEnd := strings.IndexAny(closing, "\r\n"); lineEnd > 0 {
		at += lineEnd
	}
	outer := d.indentAt(container.StartOffset)
	indent := outer + d.unit()
	if first != nil && strings.Contains(string(first.BeforeExtra), "\n") {
		indent = d.indentAt(first.StartOffset)
	}
	var splices []splice
	comma := ""
	switch {
	case last == nil:
	case last.AfterExtra != nil: // there is a trailing comma
		comma = ","
	default:
		splices = append(splices, splice{last.EndOffset, last.EndOffset, ","})
	}
	onOwnLine := d.eol + indent + d.fit(item, indent) + comma
	switch {
	case strings.Contains(closing, "\n"):
		return append(splices, splice{at, at, onOwnLine})
	case last == nil:
		return append(splices, splice{at, end, onOwnLine + d.eol + outer})
	case strings.Contains(string(first.BeforeExtra), "\n"):
		return append(splices, splice{at, at, onOwnLine})
	}
	return append(splices, splice{at, at, " " + d.fit(item, outer) + comma})
}

// itemsOf returns the first and last values inside a container, and what stands before its closing bracket.
func itemsOf(container *hujson.Value) (first, last *hujson.Value, tail hujson.Extra) {
	switch c := container.Value.(type) {
	case *hujson.Object:
		tail = c.AfterExtra
		if len(c.Members) > 0 {
			first, last = &c.Members[0].Name, &c.Members[len(c.Members)-1].Value
		}
	case *hujson.Array:
		tail = c.AfterExtra
		if len(c.Elements) > 0 {
			first, last = &c.Elements[0], &c.Elements[len(c.Elements)-1]
		}
	}
	return first, last, tail
}

// indentAt returns the indentation of the line that holds an offset.
func (d *document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// unit returns one level of the document's indentation.
func (d *document) unit() string {
	if first, _, _ := itemsOf(&d.root); first != nil {
		if unit := strings.TrimPrefix(d.indentAt(first.StartOffset), d.indentAt(d.root.StartOffset)); unit != "" {
			return unit
		}
	}
	return "  "
}

// fit lays out a value that starts on a line with the given indentation.
func (d *document) fit(value, indent string) string {
	lines := strings.Split(strings.TrimSpace(value), "\n")
	for i := 1; i < len(lines); i++ {
		text := strings.TrimLeft(lines[i], " ")
		lines[i] = indent + strings.Repeat(d.unit(), (len(lines[i])-len(text))/2) + text
	}
	return strings.Join(lines, d.eol)
}
