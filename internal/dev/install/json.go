package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/jsonedit"
)

// jsonFormat is a JSON file, comments allowed, whose servers are under this top-level key.
type jsonFormat string

func (f jsonFormat) names(content []byte) ([]string, error) {
	raw, err := jsonedit.Get(content, []string{string(f)})
	if err != nil || raw == nil {
		return nil, err
	}
	var servers map[string]json.RawMessage
	if json.Unmarshal(raw, &servers) != nil {
		return nil, fmt.Errorf("%s is not an object", f)
	}
	return slices.Sorted(maps.Keys(servers)), nil
}

// decode returns the server with that name as a T, or nil.
func decode[T any](f jsonFormat, content []byte, name string) (*T, error) {
	raw, err := jsonedit.Get(content, []string{string(f), name})
	if err != nil || raw == nil {
		return nil, err
	}
	var server *T
	if json.Unmarshal(raw, &server) != nil {
		return nil, badEntry(string(f), name)
	}
	return server, nil
}

func (f jsonFormat) get(content []byte, name string) (*entry, error) {
	return decode[entry](f, content, name)
}

func (jsonFormat) keys(e entry) []key { return e.keys() }

func (f jsonFormat) set(content []byte, name string, keys []key) ([]byte, error) {
	old, err := decode[struct{}](f, content, name)
	if err != nil {
		return nil, err
	}
	if old == nil {
		var lines []string
		for _, k := range keys {
			lines = append(lines, "  "+quote(k.name)+": "+k.value)
		}
		return jsonedit.Set(content, []string{string(f), name}, "{\n"+strings.Join(lines, ",\n")+"\n}")
	}
	for _, k := range keys {
		content, err = jsonedit.Set(content, []string{string(f), name, k.name}, k.value)
		if err != nil {
			return nil, err
		}
	}
	return content, nil
}

// opencodeFormat has the program and its arguments in one list, and its own word for env.
type opencodeFormat struct{ jsonFormat }

func (f opencodeFormat) get(content []byte, name string) (*entry, error) {
	server, err := decode[struct {
		Type, URL   string
		Command     []string
		Environment map[string]any
	}](f.jsonFormat, content, name)
	if server == nil {
		return nil, err
	}
	e := &entry{Type: server.Type, URL: server.URL, Env: server.Environment}
	if len(server.Command) > 0 {
		e.Command, e.Args = server.Command[0], server.Command[1:]
	}
	return e, nil
}

func (opencodeFormat) keys(e entry) []key {
	return []key{{"type", quote(e.Type)}, {"command", quoteList(append([]string{e.Command}, e.Args...))}}
}
