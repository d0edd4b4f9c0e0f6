package install

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlFormat is a TOML file whose servers are the tables under this one.
type tomlFormat string

// A table holds whatever a person's TOML does.
type table = map[string]any

var bom = []byte("\ufeff")

func parseTOML(content []byte) (table, error) {
	if !utf8.Valid(content) {
		return nil, errors.New("it is not UTF-8, which TOML must be")
	}
	doc := table{}
	err := toml.Unmarshal(bytes.TrimPrefix(content, bom), &doc)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := fault.Position()
		return nil, fmt.Errorf("it is not valid TOML at line %d, column %d", line, column) // the library's words may quote a secret
	}
	return doc, err
}

func (f tomlFormat) servers(content []byte) (table, error) {
	doc, err := parseTOML(content)
	if err != nil {
		return nil, err
	}
	servers, ok := doc[string(f)].(table)
	if !ok && doc[string(f)] != nil {
		return nil, fmt.Errorf("%s is not a table", f)
	}
	return servers, nil
}

func (f tomlFormat) names(content []byte) ([]string, error) {
	servers, err := f.servers(content)
	return slices.Sorted(maps.Keys(servers)), err
}

func (tomlFormat) keys(e entry) []key { return e.keys() }

func (f tomlFormat) get(content []byte, name string) (*entry, error) {
	servers, err := f.servers(content)
	if servers[name] == nil {
		return nil, err
	}
	var e entry
	own, isTable := servers[name].(table)
	if text, err := toml.Marshal(own); !isTable || err != nil || toml.Unmarshal(text, &e) != nil {
		return nil, badEntry(string(f), name)
	}
	return &e, nil
}

// set edits lines, and then has the parser confirm that the document gained those keys and nothing else.
func (f tomlFormat) set(content []byte, name string, keys []key) ([]byte, error) {
	want, err := parseTOML(content)
	if err != nil {
		return nil, err
	}
	own := subtable(subtable(want, string(f)), name)
	body, hadBOM := bytes.CutPrefix(content, bom)
	for _, k := range keys {
		pair, err := parseTOML([]byte(k.name + " = " + k.value))
		if err != nil {
			return nil, err
		}
		own[k.name] = pair[k.name]
		body = f.setKey(body, name, k)
	}
	if got, err := parseTOML(body); err != nil || !sameTOML(got, want) {
		return nil, fmt.Errorf("it writes %s in a form that cannot be edited line by line; give each server a [%s.NAME] table", f, f)
	}
	if hadBOM {
		body = slices.Concat(bom, body)
	}
	return body, nil
}

// setKey replaces a key's value, or adds the key to the server's table, or adds that table at the end.
func (f tomlFormat) setKey(body []byte, name string, k key) []byte {
	newline := "\n"
	if bytes.Contains(body, []byte("\r\n")) {
		newline = "\r\n"
	}
	splice := func(from, to int, text string) []byte { return slices.Concat(body[:from], []byte(text), body[to:]) }
	own := []string{string(f), name}
	var current []string
	last := -1 // a place in the last line of the server's table
	var parser unstable.Parser
	for parser.Reset(body); parser.NextExpression(); {
		node := parser.Expression()
		path, end := keyOf(node)
		if node.Kind != unstable.KeyValue {
			current = path
		} else {
			valueStart := len(body) - len(bytes.TrimLeft(body[end:], " \t="))
			end = int(node.Raw.Offset + node.Raw.Length)
			if slices.Equal(slices.Concat(current, path), append(own, k.name)) {
				return splice(valueStart, end, k.value)
			}
		}
		if slices.Equal(current, own) {
			last = end
		}
	}
	line := k.name + " = " + k.value
	if last >= 0 {
		end := len(body)
		if i := bytes.IndexAny(body[last:], "\r\n"); i >= 0 {
			end = last + i
		}
		return splice(end, end, newline+line)
	}
	var gap string
	if len(body) > 0 {
		gap = newline
		if !bytes.HasSuffix(body, []byte("\n")) {
			gap += newline
		}
	}
	return splice(len(body), len(body), gap+"["+string(f)+"."+name+"]"+newline+line+newline)
}

// keyOf returns the parts of a header's or a pair's key, and where that key ends.
func keyOf(node *unstable.Node) (path []string, end int) {
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		path, end = append(path, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
	}
	return path, end
}

func subtable(parent table, name string) table {
	child, ok := parent[name].(table)
	if !ok {
		child = table{}
		parent[name] = child
	}
	return child
}

// sameTOML compares encodings, in which nan equals nan.
func sameTOML(a, b table) bool {
	textA, errA := toml.Marshal(a)
	textB, errB := toml.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}
