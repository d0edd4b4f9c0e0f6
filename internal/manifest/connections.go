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
	slices.Sort(m.variables)
	m.variables = slices.Compact(m.variables)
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
	var unset []string
	if expand {
		text = variable().ReplaceAllStringFunc(text, func(match string) string {
			name := VariableIn(match)
			value, ok := l.opts.Getenv(name)
			if !ok {
				unset = append(unset, name)
			}
			l.m.variables = append(l.m.variables, name)
			return value
		})
	}
	if len(unset) > 0 {
		return "", fmt.Sprintf("Not set in the environment: %s.", strings.Join(unset, ", "))
	}
	address, err := dsn.Resolve(text, dir)
	if err != nil {
		return "", fmt.Sprintf("Expected a SQLite path, postgres://… or mysql://…, but %v.", err)
	}
	return address, ""
}
