package testrun

import (
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// step is one program of a suite.
type step struct {
	runner  *runner
	argv    []string
	env     []string
	targets []string // the tests that a script names, which a request's path replaces
}

// runnerOf returns the first runner among steps, or script.
func runnerOf(steps []step) *runner {
	for _, st := range steps {
		if st.runner != script {
			return st.runner
		}
	}
	return script
}

// testScript returns the steps of a package's scripts.test, with its pre and post scripts. It is nil if
// there is none, or if it only passes the work to a workspace's members, which are suites themselves.
// A script that needs a shell is left to the package manager, and then gets nothing of the request.
func testScript(f *folder) []step {
	text := f.text("package.json")
	if text == "" {
		return nil
	}
	var pkg struct{ Scripts map[string]json.RawMessage }
	r := scriptReader{folder: f, scripts: map[string]string{}}
	understood := json.Unmarshal([]byte(text), &pkg) == nil // if not, the package manager will say why
	for name, raw := range pkg.Scripts {
		var line string
		_ = json.Unmarshal(raw, &line) // people keep comments there, as arrays
		r.scripts[name] = line
	}
	if understood && r.scripts["test"] == "" {
		return nil
	}
	if !understood || !r.read("test", nil, nil, 0) {
		return []step{{runner: script, argv: []string{packageManager(f), "test"}}}
	}
	if r.delegated && runnerOf(r.steps) == script {
		return nil
	}
	return r.steps
}

func packageManager(f *folder) string {
	switch {
	case f.nearest(has("pnpm-lock.yaml", "pnpm-workspace.yaml")) != nil:
		return "pnpm"
	case f.nearest(has("yarn.lock")) != nil:
		return "yarn"
	}
	return "npm"
}

type scriptReader struct {
	*folder
	scripts   map[string]string
	steps     []step
	delegated bool
}

var (
	assignment = lazy.Regexp(`^\w+=`)
	delegation = lazy.Regexp(`^(turbo|lerna|nx) |^(npm|pnpm|yarn) (.* )?(-r|--recursive|-ws?|--workspaces?|workspaces?|--filter|-F|--prefix|-C|--cwd)([ =]|$)`)
	launcher   = lazy.Regexp(`^(npx|cross-env|env)$`)
	managers   = []string{"npm", "pnpm", "yarn"}
)

// read adds the steps of a script, and reports whether they need no shell.
func (r *scriptReader) read(name string, env []string, extra []word, depth int) bool {
	const maxDepth, maxSteps = 8, 32
	for _, part := range []string{"pre" + name, name, "post" + name} {
		commands, ok := splitScript(r.scripts[part])
		if !ok || depth > maxDepth || len(r.steps) > maxSteps {
			return false
		}
		for i, words := range commands {
			if part == name && i == len(commands)-1 {
				words = append(words, extra...)
			}
			if !r.command(words, slices.Clone(env), depth) {
				return false
			}
		}
	}
	return true
}

func (r *scriptReader) command(words []word, env []string, depth int) bool {
	for len(words) > 1 {
		if first := words[0].text; assignment().MatchString(first) {
			env = append(env, first)
		} else if slices.Contains(managers, first) && words[1].text == "exec" && len(words) > 2 {
			words = words[1:]
		} else if !launcher().MatchString(first) || strings.HasPrefix(words[1].text, "-") {
			break
		}
		words = words[1:]
	}
	var argv []string
	for _, w := range words {
		argv = append(argv, w.text)
	}
	own, _, _ := strings.Cut(strings.Join(argv, " "), " -- ") // the rest is for the script that it calls
	switch first := argv[0]; {
	case first == "echo" || first == "true" || first == "exit" && r.steps == nil: // as in the script that npm init writes
		return true
	case slices.Contains([]string{"cd", "export", "set", "exit", "source", ".", "if", "for"}, first) || assignment().MatchString(first):
		return false
	case delegation().MatchString(own) && nodeScripts[argv[1]] == "":
		if slices.ContainsFunc(argv, func(arg string) bool { return strings.Contains(arg, "test") }) {
			r.delegated = true
			return true
		}
	case slices.Contains(managers, first) && len(argv) > 1:
		words = words[1:]
		if (argv[1] == "run" || argv[1] == "run-script") && len(words) > 1 {
			words = words[1:]
		}
		if name := words[0].text; r.scripts[name] != "" {
			return r.read(name, env, slices.DeleteFunc(words[1:], func(w word) bool { return w.text == "--" }), depth+1)
		}
		if nodeScripts[words[0].text] == "" {
			return false
		}
		return r.command(words, env, depth)
	}
	r.steps = append(r.steps, r.step(words, argv, env))
	return true
}

var (
	runnerWord = lazy.Regexp(`^_?(vitest|jest|mocha)(\.m?js)?$`)
	wrapper    = lazy.Regexp(`^(node|c8|nyc|dotenv|env-cmd)$`)
	// switchFlag takes no value, so a word after it may be a test.
	switchFlag = lazy.Regexp(`=|^--(test|recursive|exit|run|bail|ci|runInBand|coverage|verbose|silent|parallel|check-leaks|passWithNoTests|` +
		`forceExit|enable-source-maps|test-only|test-force-exit|no-.*|experimental-(test-.*|.*-types|vm-modules))$`)
	// unwanted would keep the runner from ending, or from writing Postern's report.
	unwanted = lazy.Regexp(`^(--watch(All)?|--test-reporter(-destination)?|--outputFile)(=|$)`)
)

// step finds the runner in a command, and sets its tests apart from its options.
func (r *scriptReader) step(words []word, argv, env []string) step {
	st := step{runner: script, env: env}
	at := slices.IndexFunc(argv, func(arg string) bool { return runnerWord().MatchString(path.Base(arg)) })
	node := slices.IndexFunc(argv, func(arg string) bool { return arg == "node" || arg == "tsx" })
	switch wrapped := wrapper().MatchString(argv[0]); {
	case at == 0 || at > 0 && wrapped:
		st.runner = runnerNamed(runnerWord().FindStringSubmatch(path.Base(argv[at]))[1])
	case (node == 0 || node > 0 && wrapped) && slices.Contains(argv, "--test"):
		st.runner, at = runnerNamed("node"), node
	default:
		at = len(argv)
	}
	for i := 0; i < len(words); i++ {
		w, values := words[i], []string{words[i].text}
		if w.isGlob && st.runner.name != "node" {
			values = expand(r.folder, w.text)
		}
		switch {
		case i == at && w.text == "tsx":
			st.argv = append(st.argv, "node", "--import=tsx")
		case i == 0 && nodeScripts[w.text] != "":
			st.argv = append(st.argv, nodeScript(w.text)(r.folder)...)
		case i <= at:
			st.argv = append(st.argv, values...)
		case unwanted().MatchString(w.text) || i == at+1 && w.text == "watch":
			if !strings.Contains(w.text, "=") && !strings.Contains(w.text, "watch") {
				i++
			}
		case r.isTarget(w.text, st.runner) && (!strings.HasPrefix(argv[i-1], "-") || switchFlag().MatchString(argv[i-1])):
			st.targets = append(st.targets, values...)
		default:
			st.argv = append(st.argv, values...)
		}
	}
	return st
}

func (r *scriptReader) isTarget(text string, of *runner) bool {
	if strings.HasPrefix(text, "-") {
		return false
	}
	_, err := os.Stat(r.abs(text))
	return err == nil || strings.ContainsAny(text, "*/") || of.name == "node"
}

type word struct {
	text   string
	isGlob bool // it has a "*" outside quotes
}

// splitScript returns the words of each command between "&&", unless the line has any other syntax of a shell.
func splitScript(line string) (commands [][]word, ok bool) {
	var words []word
	var current word
	var quote byte
	inWord := false
	line += " &&"
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote != '\'' && strings.IndexByte("$`\\", c) >= 0:
			return nil, false
		case quote != 0:
			current.text += line[i : i+1]
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case c == ' ' || c == '\t' || strings.HasPrefix(line[i:], "&&"):
			if inWord {
				words, current, inWord = append(words, current), word{}, false
			}
			if c == '&' && words != nil {
				commands, words = append(commands, words), nil
			}
			if c == '&' {
				i++
			}
		case strings.IndexByte("|&;<>()#~\n", c) >= 0:
			return nil, false
		default:
			current.text, current.isGlob, inWord = current.text+line[i:i+1], current.isGlob || c == '*', true
		}
	}
	return commands, quote == 0
}
