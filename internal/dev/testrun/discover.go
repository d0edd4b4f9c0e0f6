package testrun

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/manifest"
)

// family is the runners that would take the same files. A file belongs to the nearest suite of its family.
type family struct {
	extensions string
	// tests matches "/" and the path of a file that holds tests, and maybe of one that might.
	tests, maybe func() *regexp.Regexp
	// fallback runs the files that no suite takes; if it is "", they cannot be run.
	fallback string
}

var (
	goFiles     = &family{extensions: ".go", tests: lazy.Regexp(`_test\.go$`)}
	phpFiles    = &family{extensions: ".php", tests: lazy.Regexp(`Test\.php$`)}
	pythonFiles = &family{extensions: ".py", tests: lazy.Regexp(`/(test_[^/]*|[^/]*_test)\.py$`), maybe: lazy.Regexp(`/tests?\.py$`), fallback: "pytest"}
	scriptFiles = &family{
		extensions: ".js .mjs .cjs .jsx .ts .mts .cts .tsx", fallback: "node",
		tests: lazy.Regexp(`\.(test|spec)\.\w+$`), maybe: lazy.Regexp(`/(test|__tests__)/|/test(-[^/]*)?\.\w+$|[_-]test\.\w+$`),
	}
	rustFiles     = &family{extensions: ".rs", maybe: lazy.Regexp(``)}
	rspecFiles    = &family{extensions: ".rb", tests: lazy.Regexp(`_spec\.rb$`), fallback: "rspec"}
	minitestFiles = &family{extensions: ".rb", tests: lazy.Regexp(`/test/(.*/)?(test_[^/]*|[^/]*_test)\.rb$`), fallback: "minitest"}
	otherFiles    = &family{
		extensions: ".java .kt .scala .groovy .clj .cs .fs .swift .exs .dart .c .cc .cpp .bats",
		tests:      lazy.Regexp(`/src/test/|[a-z]Tests?\.(cs|fs|swift)$|_test\.\w+$|\.bats$`),
	}
	families = []*family{goFiles, phpFiles, pythonFiles, scriptFiles, rustFiles, rspecFiles, minitestFiles, otherFiles}
)

func (y *family) isSource(file string) bool {
	extension := path.Ext(file)
	return extension != "" && strings.Contains(y.extensions+" ", extension+" ") && !strings.HasSuffix(file, ".d.ts")
}

func (y *family) isTest(file string) bool {
	return y.isSource(file) && y.tests != nil && y.tests().MatchString("/"+file) && !strings.HasPrefix(path.Base(file), "test_helper.")
}

func (y *family) mayBeTest(file string) bool {
	return y.isTest(file) || y.isSource(file) && y.maybe != nil && y.maybe().MatchString("/"+file)
}

// suite is a folder whose tests one runner, or one script, runs.
type suite struct {
	*folder
	runner   *runner
	steps    []step   // the package's test script, or the manifest's command; nil for the runner alone
	declared bool     // by a file of the runner's own, rather than guessed
	files    []string // that may hold its tests, from the project's root
	nested   []string // the folders of the suites of its family that are inside it
}

// key tells a suite from the others, across runs.
func (s *suite) key() string { return s.runner.name + " " + s.dir }

// layout is the tests of a project.
type layout struct {
	root     *folder
	suites   []*suite
	orphans  []string // test files for which there is no runner
	others   []string // worktrees and submodules
	policies []string // policy tests, of whichever manifest is above them
	excluded []string
	unread   []string // folders past the search's limits, or closed to it
}

// The most that one search for tests looks at.
const maxFolders, maxEntries = 50_000, 500_000

type search struct {
	layout
	tree    *project.Tree
	target  string
	exclude []string
	forced  *runner
}

// discover finds every suite. It enters target first, even if that is in a folder that it would pass over.
// forced, unless nil, is the runner of the root.
func discover(p *project.Project, target string, exclude []string, forced *runner) (*layout, error) {
	tree, err := p.TreeOf(maxFolders, maxEntries)
	if err != nil {
		return nil, Refusal(err.Error())
	}
	defer tree.Close()
	s := &search{tree: tree, target: target, exclude: exclude, forced: forced}
	s.root = &folder{project: p, dir: "."}
	s.visit(s.root, map[*family]*suite{}, nil)
	s.prune()
	return &s.layout, nil
}

// foreignFolders hold other people's code, or samples that tests read.
var foreignFolders = []string{"vendor", "testdata", "fixtures", "__fixtures__", "__pycache__", "site-packages", "bower_components"}

func (s *search) visit(f *folder, owners map[*family]*suite, ignores []ignoreRule) {
	entries, err := s.tree.ReadDir(f.dir)
	if err != nil || s.tree.Exhausted() {
		s.unread = append(s.unread, f.dir)
		return
	}
	for _, entry := range entries {
		f.names = append(f.names, entry.Name())
	}
	if !within(s.target, f.dir) {
		if f.has("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta") {
			return
		}
		if f.isFile(".git") {
			s.others = append(s.others, f.dir)
			return
		}
	}
	owners, ignores = maps.Clone(owners), withIgnores(ignores, f)
	for _, y := range families {
		if found := s.suiteAt(f, y, owners[y]); found != nil {
			owners[y], s.suites = found, append(s.suites, found)
		}
	}
	var folders []string
	for _, entry := range entries {
		name := path.Join(f.dir, entry.Name())
		switch {
		case entry.IsDir() && within(s.target, name):
			folders = slices.Insert(folders, 0, name)
		case entry.Name()[0] == '.':
		case name != s.target && slices.ContainsFunc(s.exclude, func(glob string) bool { return doublestar.MatchUnvalidated(path.Clean(glob), name) }):
			s.excluded = append(s.excluded, name)
		case isPolicyFile(name) && f.nearest(has(manifest.FileName)) != nil:
			s.policies = append(s.policies, name)
		case !entry.IsDir():
			s.assign(f, name, entry, owners)
		case !slices.Contains(foreignFolders, entry.Name()) && !isIgnored(ignores, name):
			folders = append(folders, name)
		}
	}
	for _, dir := range folders {
		s.visit(&folder{project: f.project, dir: dir, parent: f}, owners, ignores)
	}
}

// suiteAt returns the suite of a family that starts in a folder, or nil. A mere hint takes nothing from a
// declared suite above it.
func (s *search) suiteAt(f *folder, y *family, above *suite) *suite {
	if f.parent == nil && s.forced != nil && s.forced.family == y {
		return &suite{folder: f, runner: s.forced, declared: true}
	}
	if y == scriptFiles {
		if steps := testScript(f); steps != nil {
			return &suite{folder: f, runner: runnerOf(steps), steps: steps, declared: true}
		}
	}
	for _, r := range runners {
		if r.family == y && r.declared != nil && r.declared(f) {
			return &suite{folder: f, runner: r, declared: true}
		}
	}
	for _, r := range runners {
		if r.family == y && r.hinted != nil && (above == nil || !above.declared) && r.hinted(f) {
			return &suite{folder: f, runner: r}
		}
	}
	return nil
}

func (s *search) assign(f *folder, file string, entry fs.DirEntry, owners map[*family]*suite) {
	for _, y := range families {
		owner := owners[y]
		switch {
		case !y.mayBeTest(file) || !entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink:
			continue
		case owner != nil:
		case !y.isTest(file) && (y != scriptFiles || f.dir != "test"):
			continue
		case y.fallback == "":
			s.orphans = append(s.orphans, file)
			continue
		default:
			owner = s.adopt(f, runnerNamed(y.fallback))
		}
		owner.files = append(owner.files, file)
	}
}

// adopt returns the suite for a test file in f that nothing claims: the folder that holds its folder of
// tests, or else its own, and above any Python package.
func (s *search) adopt(f *folder, r *runner) *suite {
	home := f
	for above := f; above.parent != nil; above = above.parent {
		if slices.Contains([]string{"test", "tests", "spec", "__tests__"}, path.Base(above.dir)) || above.has("__init__.py") {
			home = above.parent
		}
	}
	at := slices.IndexFunc(s.suites, func(other *suite) bool { return other.runner == r && other.folder == home })
	if at >= 0 {
		return s.suites[at]
	}
	s.suites = append(s.suites, &suite{folder: home, runner: r})
	return s.suites[len(s.suites)-1]
}

// prune drops the suites with no test file, such as a workspace's root. One that is declared and has no
// suite inside stays, as does a guess that is all there is: its tests may have unusual names.
func (s *search) prune() {
	all := s.suites
	anyFiles := slices.ContainsFunc(all, func(one *suite) bool { return len(one.files) > 0 })
	s.suites = nil
	for _, one := range all {
		for _, other := range all {
			if other.folder != one.folder && other.runner.family == one.runner.family && within(other.dir, one.dir) && (other.declared || len(other.files) > 0) {
				one.nested = append(one.nested, other.dir)
			}
		}
		guessed := !anyFiles && one.runner.name != one.runner.family.fallback
		if len(one.files) > 0 || one.nested == nil && (one.declared || guessed) {
			s.suites = append(s.suites, one)
		}
	}
	slices.SortStableFunc(s.suites, func(a, b *suite) int { return cmp.Compare(a.dir, b.dir) })
}
