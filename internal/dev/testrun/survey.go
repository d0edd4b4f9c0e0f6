package testrun

import (
	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
)

// Found is a folder of tests and its runner.
type Found struct {
	Dir     string // from the project's root, which is "."
	Runner  string // "" for a command that Postern runs as written
	Problem string // why the tests cannot start, as a sentence; "" if they can
}

// Survey returns what a run with no path would cover, policy tests aside. It starts no program.
// An error is a Refusal, which says what to do.
func Survey(m *manifest.Manifest, p *project.Project) ([]Found, error) {
	r, err := choose(folder{p}, m.Dev.Test)
	if err != nil {
		return nil, err
	}
	found := Found{Dir: ".", Runner: r.name}
	command := process.Command{Argv: r.program(folder{p}), Dir: p.Root, Env: process.Environment(m.Variables(), m.Dev.Test.Env)}
	if _, err := command.Find(); err != nil {
		found.Problem = err.Error()
	}
	return []Found{found}, nil
}
