package jsonedit

import (
	"errors"
	"strings"

	"github.com/tailscale/hujson"
)

// Remove takes out the member or the element at path, if there is one. The comments around it stay.
func Remove(content []byte, path []string) ([]byte, error) {
	d, err := parse(content)
	if err != nil {
		return nil, err
	}
	if len(path) == 0 {
		return nil, errors.New("the document itself cannot be removed")
	}
	v, missing, err := d.find(path)
	if err != nil || len(missing) > 0 {
		return content, err
	}
	container, _, _ := d.find(path[:len(path)-1])
	start, previous := startOf(container, v)
	_, last, _ := itemsOf(container)
	commaAfter := func(v *hujson.Value) int { return v.EndOffset + len(v.AfterExtra) }
	switch comma := commaAfter(v); {
	case v == last && v.AfterExtra == nil && previous == nil:
		return d.apply([]splice{d.withSpace(start, v.EndOffset)})
	case v == last && v.AfterExtra == nil: // the comma before it would now trail
		item := d.withSpace(start, v.EndOffset)
		return d.apply([]splice{{commaAfter(previous), commaAfter(previous) + 1, ""}, item})
	case strings.TrimSpace(string(v.AfterExtra)) == "":
		return d.apply([]splice{d.withSpace(start, comma+1)})
	default:
		return d.apply([]splice{{start, v.EndOffset, ""}, {comma, comma + 1, ""}})
	}
}

// startOf returns where the item with a value starts, and the value of the item before it, or nil.
func startOf(container, v *hujson.Value) (start int, previous *hujson.Value) {
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			if &c.Members[i].Value == v {
				return c.Members[i].Name.StartOffset, previous
			}
			previous = &c.Members[i].Value
		}
	case *hujson.Array:
		for i := 0; &c.Elements[i] != v; i++ {
			previous = &c.Elements[i]
		}
	}
	return v.StartOffset, previous
}

// withSpace returns the splice that deletes a span, with its line if nothing else is on that, and else with the spaces
// on one side.
func (d *document) withSpace(from, to int) splice {
	before, after := strings.TrimRight(d.text[:from], " \t"), strings.TrimLeft(d.text[to:], " \t")
	switch {
	case !strings.HasSuffix(before, "\n"):
		if strings.HasSuffix(before, "[") && len(before) == from {
			return splice{from, len(d.text) - len(after), ""}
		}
		return splice{len(before), to, ""}
	case strings.HasPrefix(after, "\n") || strings.HasPrefix(after, "\r\n"):
		return splice{len(before), to + strings.IndexByte(d.text[to:], '\n') + 1, ""}
	}
	return splice{from, len(d.text) - len(after), ""}
}
