// Package skills finds a project's SKILL.md files, and holds the built-in skills.
//
// Its exports serve the other packages of this module; applications use package server.
package skills

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/names"
)

// Skill is a guide for an agent.
type Skill struct {
	Name        string // matches [a-z0-9-]+
	Description string
	Text        string // the whole file, with its front matter
	root        string // of the project
	path        string // from the project's root; "" if built in
}

// Set is the skills of one caller: the built-in ones, then the project's.
type Set []Skill

// For returns the skills of a session's caller. It reads the project afresh, so none is stale.
func For(a *app.App, session *gateway.Session) Set {
	if session.Caller().Login == "" {
		return nil
	}
	if a.DenyDev(session) != nil {
		return slices.Clone(builtins())
	}
	return discover(session.Manifest()).skills
}

// Names returns the skills' names.
func (s Set) Names() []string {
	all := make([]string, len(s))
	for i, skill := range s {
		all[i] = skill.Name
	}
	return all
}

// Get returns a skill, or a protocol error that is the same for a missing skill and a withheld one.
func (s Set) Get(name string) (Skill, error) {
	if at := slices.Index(s.Names(), name); at >= 0 {
		return s[at], nil
	}
	return Skill{}, invalidParams("Unknown skill %s.%s Call read_skill with no name to list them.", names.Quote(name), names.Hint(name, s.Names()))
}

func invalidParams(format string, args ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}

//go:embed builtin/*/SKILL.md
var embedded embed.FS

var builtins = sync.OnceValue(func() Set {
	var all Set
	files, _ := fs.Glob(embedded, "builtin/*/SKILL.md") // the pattern is constant
	for _, file := range files {
		text, _ := embedded.ReadFile(file) // it was just listed
		skill, _ := parse(string(text), "")
		all = append(all, skill)
	}
	return all
})
