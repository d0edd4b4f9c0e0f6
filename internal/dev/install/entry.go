package install

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// An entry is what install reads of one server in a configuration. It sets only the first three.
type entry struct {
	Type    string   `json:"type"    toml:"type"`
	Command string   `json:"command" toml:"command"`
	Args    []string `json:"args"    toml:"args"`

	Env       map[string]any `json:"env"       toml:"env"` // some clients take numbers and null too
	URL       string         `json:"url"       toml:"url"`
	HTTPURL   string         `json:"httpUrl"   toml:"-"`
	ServerURL string         `json:"serverUrl" toml:"-"`
}

// A format reads and edits one kind of configuration file. Its errors never quote a value.
type format interface {
	// names returns the name of every server, sorted.
	names(content []byte) ([]string, error)
	// get returns the server with that name, or nil.
	get(content []byte, name string) (*entry, error)
	// keys returns what an entry is written as.
	keys(e entry) []key
	// set sets keys of that server, which it adds if need be, and keeps every other byte.
	set(content []byte, name string, keys []key) ([]byte, error)
}

// A key is one key of an entry, with its value as text that is both JSON and TOML.
type key struct{ name, value string }

// keys returns the keys that most clients take.
func (e entry) keys() []key {
	var keys []key
	if e.Type != "" {
		keys = append(keys, key{"type", quote(e.Type)})
	}
	return append(keys, key{"command", quote(e.Command)}, key{"args", quoteList(e.Args)})
}

// changes returns the keys in which old, which may be nil, differs from e.
func changes(f format, e entry, old *entry) []key {
	if old == nil {
		return f.keys(e)
	}
	return slices.DeleteFunc(f.keys(e), func(k key) bool { return slices.Contains(f.keys(*old), k) })
}

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// isForeign reports whether e is a remote server, or starts something other than Postern.
func (e *entry) isForeign() bool {
	if e.URL+e.HTTPURL+e.ServerURL != "" {
		return true
	}
	return e.Command != "" && !slices.Contains(e.Args, "serve") && !strings.Contains(filepath.Base(e.Command), "postern")
}

// variable returns a value that e's env spells out, rather than leaves to the client to expand.
func (e *entry) variable(name string) (string, bool) {
	if e == nil {
		return "", false
	}
	value, ok := e.Env[name].(string)
	return value, ok && !strings.HasPrefix(value, "$") && !braced().MatchString(value) && !tagged().MatchString(value)
}

// user returns the login after --user, or "".
func (e *entry) user() string { return e.after("--user") }

// after returns the value of a flag, or "".
func (e *entry) after(flag string) string {
	if e != nil {
		if i := slices.Index(e.Args, flag); i >= 0 && i+1 < len(e.Args) {
			return e.Args[i+1]
		}
	}
	return ""
}

func quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

func badEntry(table, name string) error {
	return fmt.Errorf("%s.%s is not a server whose command and arguments are texts, in the form that this client takes", table, name)
}

// sets reports whether e, which may be nil, has that variable in its env.
func (e *entry) sets(name string) bool { return e != nil && e.Env[name] != nil }
