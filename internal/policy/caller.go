// Package policy decides who may use which tool, on which rows, seeing which values.
// It does no I/O: every answer follows from a manifest and a caller.
package policy

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
)

// Everything is the program that stands for all programs.
const Everything = "*"

// Caller is the user on whose behalf an agent acts. The zero Caller is nobody.
type Caller struct {
	Login    string
	ID       string // "" if the user has none
	Groups   []string
	Programs []string
	Units    []string
	Teams    []Team
	// Attributes are by their names in lower case. One that is NULL is absent.
	Attributes map[string]string
	// Local marks whoever launched a manifest that declares no users.
	Local bool
	// ReadOnly is set if they came with a credential that may write nothing.
	ReadOnly bool
}

// Local returns the caller of a manifest that declares no users.
func Local(m *manifest.Manifest) *Caller {
	roles := map[string]string{}
	for slug := range m.Teams {
		roles[slug] = ""
	}
	return &Caller{Login: "local", Programs: []string{Everything}, Teams: staticTeams(m, roles), Local: true}
}

// Static returns the caller that the manifest's users block declares under login, or nobody.
func Static(m *manifest.Manifest, login string) *Caller {
	user, ok := m.Users[login]
	if !ok {
		return &Caller{}
	}
	c := &Caller{Login: login, ID: string(user.ID), Teams: staticTeams(m, user.Teams)}
	for _, group := range user.Groups {
		c.Groups = append(c.Groups, string(group))
		c.Programs = append(c.Programs, m.Groups[string(group)].Programs...)
	}
	for _, unit := range user.Units {
		c.Units = append(c.Units, string(unit))
	}
	for name, v := range user.Attributes {
		c.SetAttribute(name, string(v))
	}
	return c
}

// SetAttribute gives the caller a value for caller.NAME.
func (c *Caller) SetAttribute(name, text string) {
	if c.Attributes == nil {
		c.Attributes = map[string]string{}
	}
	c.Attributes[strings.ToLower(name)] = text
}

// Holds reports whether the caller has a program. Nobody holds the empty one.
func (c *Caller) Holds(program string) bool {
	return program != "" && (slices.Contains(c.Programs, program) || slices.Contains(c.Programs, Everything))
}

// IsAdmin reports whether the caller holds the admin program.
func (c *Caller) IsAdmin(m *manifest.Manifest) bool { return c.Holds(m.Settings.AdminProgram) }
