package testrun

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// job is what a run asks of one suite.
type job struct {
	*suite
	path   string   // from the suite's folder; "." for all of it
	filter string   // as the request has it
	failed []string // the only tests to run; nil for all
}

// listed returns the suite's files under the job's path that pass a test, as arguments.
func (j job) listed(test func(file string) bool) []string {
	var files []string
	for _, file := range j.files {
		if file := from(j.dir, file); within(file, j.path) && test(file) {
			files = append(files, "./"+file)
		}
	}
	return files
}

func (j job) isNarrowed() bool { return j.filter != "" || j.failed != nil }

// plan is what a request comes to.
type plan struct {
	target string // the request's path; "." for everything
	jobs   []job
	policy Policy
	notRun omissions
}

// makePlan chooses the suites for a request. With FailedOnly, last narrows each job to its failures, or refuses it.
func makePlan(config manifest.DevTest, p *project.Project, req Request, last func(job) (job, bool)) (*plan, error) {
	forced, onlyPolicy := runnerNamed(config.Runner), strings.EqualFold(config.Runner, manifest.PolicyRunner)
	if forced == nil && config.Runner != "" && !onlyPolicy {
		return nil, Refusal(fmt.Sprintf("dev.test.runner is %s, which is none of %s.", names.Quote(config.Runner), strings.Join(manifest.TestRunners, ", ")))
	}
	pl := &plan{target: cmp.Or(req.Path, ".")}
	// A file that does not load is a failure's name too.
	file, isFile := fileNamed(p, req.Filter)
	if isFile && within(file, pl.target) && (len(config.Command) == 0 || forced != nil) {
		pl.target, req.Filter = file, ""
	}
	l, err := discover(p, pl.target, config.Exclude, forced)
	if err != nil {
		return nil, err
	}
	if dir := l.goPackageNamed(req.Filter); dir != "" && within(dir, pl.target) {
		pl.target, req.Filter = dir, ""
	}
	if req.Policy != nil {
		pl.policy = req.Policy(pl.target)
		pl.policy.Files = slices.DeleteFunc(pl.policy.Files, func(file string) bool {
			return slices.ContainsFunc(l.excluded, func(excluded string) bool { return within(file, excluded) })
		})
		pl.notRun.add("They test a manifest that this server does not serve.",
			slices.DeleteFunc(pl.under(l.policies), func(file string) bool { return slices.Contains(pl.policy.Files, file) })...)
	}

	configured := config.Runner != "" || len(config.Command) > 0
	switch {
	case slices.Contains(pl.policy.Files, pl.target):
	case onlyPolicy:
		pl.notRun.add(leftOut, dirsOf(l.suites)...)
	case len(config.Command) > 0:
		pl.addCommand(l, forced, config.Command)
	default:
		pl.addSuites(l, forced, req.Coverage || isFile)
	}
	pl.addPolicy(l, configured && !onlyPolicy && !slices.Contains(pl.policy.Files, pl.target), onlyPolicy)
	if !configured {
		pl.notRun.block("Postern has no runner for these tests. Set dev.test.command, or list them in dev.test.exclude.", pl.under(l.orphans)...)
		pl.notRun.block("The search for tests could not read these folders, or met its limit. Give a path, or set dev.test.exclude.", pl.under(l.unread)...)
	} else if forced != nil || onlyPolicy {
		pl.notRun.add(leftOut, pl.under(l.orphans)...)
	}
	pl.notRun.add("Not searched for tests, by dev.test.exclude.", pl.under(l.excluded)...)
	pl.notRun.add("Another checkout, or a submodule. Give it as path.", pl.under(l.others)...)
	if len(pl.jobs) == 0 {
		return nil, Refusal(strings.TrimSpace(fmt.Sprintf("No test runner was found in %s. Set dev.test.runner (%s) or dev.test.command in the manifest. %s",
			names.Quote(l.root.abs(pl.target)), strings.Join(manifest.TestRunners, ", "), pl.notRun)))
	}
	return pl, pl.narrow(req, last)
}

const leftOut = "Left out by dev.test."

func (pl *plan) narrow(req Request, last func(job) (job, bool)) error {
	all := pl.jobs
	pl.jobs = nil
	for _, j := range all {
		j.filter = req.Filter
		wanted := true
		if req.FailedOnly {
			j, wanted = last(j)
		}
		if wanted {
			pl.jobs = append(pl.jobs, j)
		}
	}
	if len(pl.jobs) == 0 {
		return Refusal("No failure is left from this server's earlier runs here. Run the tests without failed_only.")
	}
	return nil
}

func (pl *plan) under(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !within(name, pl.target) })
}

func dirsOf(suites []*suite) []string {
	var dirs []string
	for _, s := range suites {
		dirs = append(dirs, s.dir)
	}
	return dirs
}

// addSuites takes the suites with tests under the target. If there are none it takes the nearest one around
// the target, and with widen all of that, since the target is code whose tests are elsewhere.
func (pl *plan) addSuites(l *layout, forced *runner, widen bool) {
	var around, rest []*suite
	for _, s := range l.suites {
		switch {
		case forced != nil && s.runner != forced && pl.target == ".":
			pl.notRun.add(leftOut, s.dir)
		case within(s.dir, pl.target):
			pl.jobs = append(pl.jobs, job{suite: s, path: "."})
		case len(pl.under(s.files)) > 0:
			pl.jobs = append(pl.jobs, job{suite: s, path: from(s.dir, pl.target)})
		case within(pl.target, s.dir):
			around = append(around, s)
		default:
			rest = append(rest, s)
		}
	}
	if len(pl.jobs) == 0 && len(pl.policy.Files) == 0 && len(pl.under(l.orphans)) == 0 && around != nil {
		isFor := func(s *suite) bool { return s.runner.family.isSource(pl.target) }
		likeliest := slices.MaxFunc(around, func(a, b *suite) int {
			return cmp.Or(cmp.Compare(rank(isFor(a)), rank(isFor(b))), cmp.Compare(len(path.Clean("/"+a.dir)), len(path.Clean("/"+b.dir))))
		})
		j := job{suite: likeliest, path: from(likeliest.dir, pl.target)}
		if widen && likeliest.runner.family != goFiles { // whose tests are always beside the code
			j.path = "."
		}
		pl.jobs, around = append(pl.jobs, j), slices.DeleteFunc(around, func(s *suite) bool { return s == likeliest })
	}
	pl.notRun.add("Outside path.", dirsOf(append(around, rest...))...)
}

func rank(preferred bool) int {
	if preferred {
		return 1
	}
	return 0
}

// addCommand gives the whole request to the manifest's command. What one with no runner covers is not known.
func (pl *plan) addCommand(l *layout, r *runner, command []string) {
	s := &suite{folder: l.root, runner: r, declared: true}
	switch {
	case r != nil:
		for _, other := range l.suites {
			if other.runner.family == r.family && (r.namesFiles || other.dir == ".") {
				s.files = append(s.files, other.files...)
			} else if within(other.dir, pl.target) {
				pl.notRun.add(leftOut, other.dir)
			}
		}
	case slices.ContainsFunc(command, func(arg string) bool { return strings.Contains(arg, "{report}") }):
		s.runner = bareJUnit
	default:
		s.runner = bare
	}
	s.steps = []step{{runner: s.runner, argv: command}}
	pl.jobs = append(pl.jobs, job{suite: s, path: pl.target})
}

func (pl *plan) addPolicy(l *layout, excluded, always bool) {
	switch {
	case excluded:
		pl.notRun.add(leftOut, pl.policy.Files...)
	case len(pl.policy.Files) > 0 || always:
		pl.jobs = append(pl.jobs, job{suite: &suite{folder: l.root, runner: policyRunner, files: pl.policy.Files}, path: pl.target})
	case pl.policy.Problem != "":
		pl.notRun.add(pl.policy.Problem, "*.policy.json")
	}
}

// fileNamed returns the file of code or of policy tests that a filter spells out.
func fileNamed(p *project.Project, filter string) (string, bool) {
	if !isPolicyFile(filter) && !slices.ContainsFunc(families, func(y *family) bool { return y.isSource(filter) }) {
		return "", false
	}
	file, err := p.Check(filter)
	return file, err == nil && (&folder{project: p}).isFile(file)
}

// goPackageNamed returns the folder of the package that a filter spells out, or "".
func (l *layout) goPackageNamed(filter string) string {
	if !strings.ContainsAny(filter, "./") {
		return ""
	}
	for _, s := range slices.Backward(l.suites) {
		if module := goModule(s.folder); module != "" && within(filter, module) {
			dir, err := s.project.Check(path.Join(s.dir, from(module, filter)))
			if _, missing := os.Stat(l.root.abs(dir)); err == nil && missing == nil {
				return dir
			}
		}
	}
	return ""
}
