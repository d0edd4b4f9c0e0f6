package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"weak"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a manifest file.
const (
	maxBytes = 16 << 20
	maxDepth = 64
)

// source is a manifest's text, kept to find lines in. Its syntax tree is many times larger, so that
// is held only weakly: a run of look-ups shares one, and a server keeps none.
type source struct {
	text []byte

	mu   sync.Mutex
	tree weak.Pointer[tree]
}

// tree is a parsed source, with indexes that are filled as look-ups need them.
type tree struct {
	root     hujson.Value
	newlines []int
	members  map[*hujson.Object]map[string]*hujson.ObjectMember
}

// parseSource returns the source and its tree, or else a fault that has only a line and a message.
func parseSource(data []byte) (*source, *tree, *Finding) {
	if len(data) > maxBytes {
		return nil, nil, &Finding{Message: "The manifest is larger than 16 MiB."}
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, nil, &Finding{Line: 1 + bytes.Count(text, []byte("\n")), Message: "The manifest is not UTF-8. Save it as UTF-8."}
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil, &Finding{Line: 1, Message: "The manifest is empty."}
	}
	for i, c := range text {
		if c == '\r' && !bytes.HasPrefix(text[i:], []byte("\r\n")) {
			text[i] = '\n' // an editor ends a comment here, and hujson would not
		}
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n') // hujson wants a last line comment ended
	}
	if at := tooDeep(text); at >= 0 {
		line := 1 + bytes.Count(text[:at], []byte("\n"))
		return nil, nil, &Finding{Line: line, Message: fmt.Sprintf("The manifest nests deeper than %d levels.", maxDepth)}
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, nil, syntaxFault(err, bytes.Count(text, []byte("\n")))
	}
	t := &tree{root: root}
	return &source{text: text, tree: weak.Make(t)}, t, nil
}

// syntaxFault rewords hujson's error, which quotes a bad literal whole, password and all.
func syntaxFault(err error, lines int) *Finding {
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column) // both stay 0 if it names none
	_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
	switch {
	case strings.HasPrefix(cause, `invalid literal: "`):
		cause = `a string is not closed on its line, or has a control character or a bad escape (write \ as \\)`
	case strings.HasPrefix(cause, "invalid literal"):
		cause = "expected a string in double quotes, a number, true, false or null"
	case strings.HasSuffix(cause, "unexpected EOF"):
		return &Finding{Line: lines, Message: "Invalid JSON: the file ends before a bracket, string or comment is closed."}
	}
	return &Finding{Line: line, Message: fmt.Sprintf("Invalid JSON at column %d: %s.", column, cause)}
}

// tooDeep returns the offset of the first bracket past maxDepth, or -1. hujson recurses without a limit.
func tooDeep(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
			if depth > maxDepth {
				return i
			}
		case '}', ']':
			depth--
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '/':
			end := "\n"
			if bytes.HasPrefix(text[i:], []byte("/*")) {
				end = "*/"
			}
			n := bytes.Index(text[min(i+2, len(text)):], []byte(end))
			if n < 0 {
				return -1
			}
			i += 1 + n + len(end)
		}
	}
	return -1
}

// line returns the line of path or of its nearest ancestor, and 0 where there is no source.
func (s *source) line(path string) int {
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tree.Value()
	if t == nil {
		root, _ := hujson.Parse(s.text) // it parsed at load
		t = &tree{root: root}
		s.tree = weak.Make(t)
	}
	if t.members == nil {
		t.members = map[*hujson.Object]map[string]*hujson.ObjectMember{}
		for i, c := range s.text {
			if c == '\n' {
				t.newlines = append(t.newlines, i)
			}
		}
	}
	before, _ := slices.BinarySearch(t.newlines, t.offset(path))
	return before + 1
}

func (t *tree) offset(path string) int {
	node, offset := &t.root, t.root.StartOffset
	for path != "" {
		var step string
		step, path = cutStep(path)
		switch v := node.Value.(type) {
		case *hujson.Object:
			member := t.member(v, step)
			if member == nil {
				return offset
			}
			node, offset = &member.Value, member.Name.StartOffset
		case *hujson.Array:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(v.Elements) {
				return offset
			}
			node, offset = &v.Elements[i], v.Elements[i].StartOffset
		default:
			return offset
		}
	}
	return offset
}

// member returns the last member of that name, or nil.
func (t *tree) member(object *hujson.Object, name string) *hujson.ObjectMember {
	if t.members[object] == nil {
		index := make(map[string]*hujson.ObjectMember, len(object.Members))
		for i := range object.Members {
			index[keyOf(&object.Members[i])] = &object.Members[i]
		}
		t.members[object] = index
	}
	return t.members[object][name]
}

// cutStep splits the first key or index from a JSON path.
func cutStep(path string) (step, rest string) {
	if inner, ok := strings.CutPrefix(path, "["); ok {
		if quoted, err := strconv.QuotedPrefix(inner); err == nil {
			step, _ = strconv.Unquote(quoted)
			return step, strings.TrimPrefix(inner[len(quoted):], "]")
		}
		step, rest, _ = strings.Cut(inner, "]")
		return step, rest
	}
	path = strings.TrimPrefix(path, ".")
	if i := strings.IndexAny(path, ".["); i >= 0 {
		return path[:i], path[i:]
	}
	return path, ""
}

func keyOf(member *hujson.ObjectMember) string { return textOf(member.Name.Value) }

// textOf returns a string's content, another literal as written, and "" for an object or a list.
func textOf(v hujson.ValueTrimmed) string {
	literal, _ := v.(hujson.Literal)
	if literal.Kind() == '"' && bytes.IndexByte(literal, '\\') < 0 {
		return string(literal[1 : len(literal)-1])
	}
	return literal.String()
}

// membersOf returns an object's members, and none for any other value.
func membersOf(v hujson.ValueTrimmed) []hujson.ObjectMember {
	if object, ok := v.(*hujson.Object); ok {
		return object.Members
	}
	return nil
}
