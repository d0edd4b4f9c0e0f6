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
	pl, err := makePlan(m.Dev.Test, p, Request{}, nil)
	if err != nil {
		return nil, err
	}
	var all []Found
	inherited := process.Environment(m.Variables(), m.Dev.Test.Env)
	for _, j := range pl.jobs {
		if j.runner == policyRunner {
			continue
		}
		found := Found{Dir: j.dir, Runner: j.runner.name}
		for _, st := range j.allSteps() {
			command := process.Command{Argv: st.argv, Dir: j.abs(""), Env: environment(inherited, j.folder, st, "")}
			if _, err := command.Find(); err != nil {
				found.Problem = err.Error()
			}
		}
		all = append(all, found)
	}
	for _, omitted := range pl.notRun {
		if omitted.blocks {
			all = append(all, Found{Dir: omitted.Paths[0], Runner: "an unknown runner", Problem: omitted.Reason})
		}
	}
	return all, nil
}
