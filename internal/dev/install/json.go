package install

import (
	"encoding/json"
	"strings"

	"github.com/postern/postern/internal/jsonedit"
)

// jsonFormat is a JSON file, comments allowed, whose servers are under this top-level key.
type jsonFormat string

func (f jsonFormat) get(content []byte, name string) (*entry, error) {
	raw, err := jsonedit.Get(content, []string{string(f), name})
	if err != nil || raw == nil {
		return nil, err
	}
	var e *entry
	if json.Unmarshal(raw, &e) != nil {
		return nil, badEntry(string(f), name)
	}
	return e, nil
}

func (f jsonFormat) set(content []byte, name string, keys []key) ([]byte, error) {
	old, err := f.get(content, name)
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
