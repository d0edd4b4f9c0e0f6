package manifest

import (
	"maps"
	"slices"
	"strings"

	"fmt"

	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/lazy"
)

var variable = lazy.Regexp(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

// VariableIn returns the name of the variable that a DSN is, as in ${DATABASE_URL}, or "".
func VariableIn(text string) string {
	if text == "" || variable().FindString(text) != text {
		return ""
	}
	return text[len("${") : len(text)-len("}")]
}

// connections settles the default connection, and resolves every DSN and the state database.
func (l *loader) connections() {
	m := l.m
	declared := slices.Sorted(maps.Keys(m.Connections))
	switch {
	case m.Database != "":
		l.checkConnectionName("database", m.Database)
	case len(declared) == 1:
		m.Database = declared[0]
	default:
		m.Database = "default"
	}
	m.DSNs = map[string]string{}
	if l.opts.DB != "" {
		m.DSNs[m.Database] = l.outsideDSN("--db", l.opts.DB, ".")
	}
	for _, name := range declared {
		if name != m.Database || l.opts.DB == "" {
			m.DSNs[name] = l.fileDSN(JSONPath("connections", name), m.Connections[name])
		}
	}
	if l.override("state") != "" {
		m.Settings.State = l.outsideDSN(variableOf("state"), m.Settings.State, m.Dir)
	} else {
		m.Settings.State = l.fileDSN("settings.state", m.Settings.State)
	}
}

// checkConnectionName refuses a DSN written where a name belongs, since names appear in messages.
func (l *loader) checkConnectionName(path, name string) {
	if dsn.LooksLikeServer(name) {
		l.fail(path, `Expected a connection's name. The DSN belongs in "connections".`)
	}
}

// outsideDSN resolves the value of a flag or a variable, which may name another variable that holds the DSN.
func (l *loader) outsideDSN(name, text, dir string) string {
	address, fault := l.resolveDSN(text, dir, VariableIn(text) != "")
	if fault != "" {
		l.failOutside(name, fault)
	}
	return address
}

func (l *loader) fileDSN(path, text string) string {
	address, fault := l.resolveDSN(text, l.m.Dir, true)
	if fault != "" {
		l.fail(path, "%s", fault)
	}
	return address
}

// resolveDSN returns a DSN in normal form, or a sentence on why it has none.
func (l *loader) resolveDSN(text, dir string, expand bool) (address, fault string) {
	if expand {
		text, fault = l.expand(text)
	}
	if fault != "" {
		return "", fault
	}
	address, err := dsn.Resolve(text, dir)
	if err != nil {
		return "", fmt.Sprintf("Expected a SQLite path, postgres://… or mysql://…, but %v.", err)
	}
	return address, ""
}

// expand fills in a text's variables. fault, unless "", names those that are not set.
func (l *loader) expand(text string) (_, fault string) {
	var unset []string
	text = variable().ReplaceAllStringFunc(text, func(match string) string {
		name := VariableIn(match)
		value, ok := l.opts.Getenv(name)
		if !ok {
			unset = append(unset, name)
		}
		if at, known := slices.BinarySearch(l.m.variables, name); !known {
			l.m.variables = slices.Insert(l.m.variables, at, name)
		}
		return value
	})
	if len(unset) > 0 {
		fault = fmt.Sprintf("Not set in the environment: %s.", strings.Join(unset, ", "))
	}
	return text, fault
}

// fillIn expands the text at a path.
func (l *loader) fillIn(path string, text *string) {
	expanded, fault := l.expand(*text)
	if fault != "" {
		l.fail(path, "%s", fault)
	}
	*text = expanded
}
