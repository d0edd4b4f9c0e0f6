package testrun

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/postern/postern/internal/dev/process"
)

func phpunitProgram(f *folder) []string {
	if f.isFile("vendor/bin/phpunit") {
		return []string{"php", "vendor/bin/phpunit"}
	}
	return []string{"phpunit"}
}

// virtualEnvironment returns the folder of programs of the nearest one in the project, or "".
func virtualEnvironment(f *folder) string {
	for ; f != nil; f = f.parent {
		for _, python := range []string{".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe", "venv/Scripts/python.exe"} {
			if f.holds(python) {
				return f.abs(path.Dir(python))
			}
		}
	}
	return ""
}

// python counts on the PATH that environment makes.
func python(f *folder) string {
	if virtualEnvironment(f) != "" || runtime.GOOS == "windows" {
		return "python"
	}
	return "python3"
}

func pytestProgram(f *folder) []string {
	if virtualEnvironment(f) != "" {
		return []string{"python", "-m", "pytest"}
	}
	return []string{"pytest"}
}

func djangoCover(_ *folder, argv []string) []string {
	at := slices.IndexFunc(argv, func(word string) bool { return path.Base(word) == "manage.py" })
	if at < 1 {
		return argv
	}
	return slices.Insert(argv, at, "{temp}/cover.py")
}

// bundled starts a Ruby program with the gems of the nearest Gemfile.
func bundled(program ...string) func(*folder) []string {
	return func(f *folder) []string {
		if f.nearest(has("Gemfile")) != nil {
			return append([]string{"bundle", "exec"}, program...)
		}
		return program
	}
}

// nodeScripts are what the commands of these packages run. Node starts them on every system.
var nodeScripts = map[string]string{"vitest": "vitest/vitest.mjs", "jest": "jest/bin/jest.js", "mocha": "mocha/bin/mocha.js", "c8": "c8/bin/c8.js"}

func nodeScript(name string) func(*folder) []string {
	return func(f *folder) []string {
		if file := nodeModule(f, nodeScripts[name]); file != "" {
			return []string{"node", file}
		}
		return []string{name}
	}
}

// nodeModule finds a package's file as Node does, in the nearest node_modules that has it, or returns "".
func nodeModule(f *folder, file string) string {
	for dir, name := f.abs(""), "node_modules/"+file; dir != filepath.Dir(dir); dir, name = filepath.Dir(dir), "../"+name {
		if f.isFile(name) {
			return name
		}
	}
	return ""
}

func mochaCover(f *folder, argv []string) []string {
	c8 := nodeModule(f, nodeScripts["c8"])
	if c8 == "" {
		return argv
	}
	return append([]string{"node", c8, "--reporter=lcovonly", "--reports-dir={temp}/cover", "--temp-directory={temp}/v8"}, argv...)
}

// goWorkspace leaves the go.work above a module that it does not list, where go would refuse to run.
func goWorkspace(f *folder) []string {
	work := f.nearest(has("go.work"))
	if work == nil || slices.ContainsFunc(goWords(work.text("go.work")), func(word string) bool {
		return path.Join(work.dir, word) == f.dir || filepath.Clean(word) == f.abs("")
	}) {
		return nil
	}
	return []string{"GOWORK=off"}
}

// goModule returns the path of the module in a folder, or "".
func goModule(f *folder) string {
	words := goWords(f.text("go.mod"))
	at := slices.Index(words, "module")
	if at < 0 || at == len(words)-1 {
		return ""
	}
	return words[at+1]
}

// goWords returns the words of a go.mod or a go.work, without its comments and replacements.
func goWords(text string) []string {
	var words []string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "//")
		if !strings.Contains(line, "=>") {
			words = append(words, strings.FieldsFunc(line, func(c rune) bool { return c <= ' ' || strings.ContainsRune("()\"`", c) })...)
		}
	}
	return words
}

// environment adds a step's variables to the inherited ones, and puts the project's own programs first on the PATH.
func environment(inherited []string, f *folder, st step, temp string) []string {
	env := slices.Clone(inherited)
	if st.runner.env != nil {
		env = append(env, fillIn(st.runner.env(f), temp)...)
	}
	env = append(env, st.env...)
	var first []string
	if bin := virtualEnvironment(f); bin != "" {
		first, env = append(first, bin), append(env, "VIRTUAL_ENV="+filepath.Dir(bin))
	}
	for above := f; above != nil; above = above.parent {
		if info, err := os.Stat(above.abs("node_modules/.bin")); err == nil && info.IsDir() {
			first = append(first, above.abs("node_modules/.bin"))
		}
	}
	return process.FirstOnPath(env, first)
}
