package testrun

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"github.com/postern/postern/internal/lazy"
)

// onePath starts a path with "./", so that no runner takes it for a subcommand or an @file of options.
// With no path, the tests are those that the test script names.
func onePath(j job, st step) []string {
	if j.path == "." {
		return st.targets
	}
	return []string{"./" + j.path}
}

// skipping is onePath for a runner that would also take the tests of the suites inside its own.
func skipping(flag, suffix string) func(job, step) []string {
	return func(j job, st step) []string {
		var args []string
		for _, dir := range j.nested {
			if dir := from(j.dir, dir); within(dir, j.path) {
				args = append(args, flag+dir+suffix)
			}
		}
		return append(args, onePath(j, st)...)
	}
}

func goPackages(j job, _ step) []string {
	if j.isFile(j.path) {
		return []string{"./" + path.Dir(j.path)}
	}
	return []string{"./" + path.Join(j.path, "...")}
}

func jestPaths(j job, st step) []string {
	j.path = strings.ReplaceAll(regexp.QuoteMeta(j.path), `\.`, ".")
	return onePath(j, st)
}

func mochaPaths(j job, st step) []string {
	if j.path == "." || j.isFile(j.path) {
		return onePath(j, st)
	}
	// Beside the code, only the files that are named as tests. Mocha would load all, and none below.
	if files := j.listed(j.runner.family.mayBeTest); files != nil {
		return files
	}
	return onePath(j, st)
}

var (
	nodeTest   = lazy.Regexp(`(^|/)(test/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?[jt]s$`)
	typeScript = lazy.Regexp(`\.[cm]?ts$`)
	nodeLoader = lazy.Regexp(`^(-r$|--(import|require|(experimental-)?loader|experimental-\w+-types)\b)`)
)

// nodeFiles lists the tests, since Node 20 takes no glob and finds no TypeScript, and Node 22 takes no folder.
func nodeFiles(j job, st step) []string {
	var files []string
	switch {
	case j.isFile(j.path):
		files = onePath(j, st)
	case j.path == "." && st.targets != nil:
		for _, target := range st.targets {
			files = append(files, expandForNode(j.folder, target)...)
		}
	case j.path == "." && len(j.steps) > 1: // an earlier step may have compiled them
	default:
		files = j.listed(nodeTest().MatchString)
		if files == nil {
			files = onePath(j, st)
		}
	}
	var flags []string
	if !slices.Contains(st.argv, "--test") {
		flags = append(flags, "--test")
	}
	if slices.ContainsFunc(files, typeScript().MatchString) && !slices.ContainsFunc(st.argv, nodeLoader().MatchString) && nodeModule(j.folder, "tsx/package.json") != "" {
		flags = append(flags, "--import=tsx")
	}
	return append(flags, files...)
}

// expandForNode returns the files that a glob or a folder in a test script stands for.
func expandForNode(f *folder, target string) []string {
	info, err := os.Stat(f.abs(target))
	if err != nil || !info.IsDir() {
		return expand(f, target)
	}
	return slices.DeleteFunc(expand(f, target+"/**/*.*"), func(file string) bool {
		return !nodeTest().MatchString(file) || strings.HasSuffix(file, ".d.ts")
	})
}

// expand returns the files that a glob matches or, as a shell does, the glob itself if there are none.
func expand(f *folder, glob string) []string {
	files, _ := doublestar.Glob(os.DirFS(f.abs("")), path.Clean(glob), doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	files = slices.DeleteFunc(files, func(file string) bool {
		return strings.Contains(file, "node_modules/") && !strings.Contains(glob, "node_modules/")
	})
	if len(files) == 0 {
		return []string{glob}
	}
	for i := range files {
		files[i] = "./" + files[i]
	}
	return files
}

// minitestPaths leaves out the browser tests of Rails unless they are asked for, as rails test does.
func minitestPaths(j job, st step) []string {
	if j.isFile(j.path) {
		return onePath(j, st)
	}
	return j.listed(func(file string) bool {
		return !within(file, "test/system") || within(j.path, "test/system") || !j.holds("bin/rails")
	})
}

func djangoLabel(j job, st step) []string {
	if module, ok := strings.CutSuffix(j.path, ".py"); ok && module[0] != '-' {
		return []string{strings.ReplaceAll(module, "/", ".")}
	}
	return onePath(j, st)
}

// crateName returns "" for a folder with no package, such as the root of a workspace.
func crateName(f *folder) string {
	var manifest struct{ Package struct{ Name string } }
	if toml.Unmarshal([]byte(f.text("Cargo.toml")), &manifest) != nil {
		return "?" // cargo will say what is wrong with it
	}
	return manifest.Package.Name
}

var cargoTest = lazy.Regexp(`^tests/([\w-]+)(\.rs|/main\.rs)$`)

// cargoTargets can narrow a crate only to its integration tests.
func cargoTargets(j job, _ step) []string {
	var args []string
	if name := crateName(j.folder); name != "" && j.mentions("default-members", "Cargo.toml") {
		args = append(args, "--package="+name)
	}
	if match := cargoTest().FindStringSubmatch(j.path); match != nil {
		return append(args, "--test="+match[1])
	}
	if j.path == "tests" {
		return append(args, "--test=*")
	}
	return args
}
