package install

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/manifest"
)

// A Checked is one of Postern's entries in a client's configuration, or a file that cannot be read.
type Checked struct {
	Client, Path string
	Name         string   // of the server; "" for a file
	Tools        int      // how many it lists
	Err          error    // why it does not work
	Doubts       []string // what may go wrong, even if it answers
	PastLimits   []string // where its tools pass the client's limits
	Reinstall    string   // the command that writes it again
}

// Check tries Postern's entries in the user's configurations and in those of the working directory.
// A project's file may be a stranger's, so an entry's command is never run: executable takes its place.
func Check(ctx context.Context, executable string) []Checked {
	var all []Checked
	for _, client := range clients {
		var seen string
		for _, inProject := range []bool{false, true} {
			t, err := client.target(inProject)
			if err == nil && t.path != seen {
				seen = t.path
				all = append(all, client.check(ctx, t, executable)...)
			}
		}
	}
	return all
}

func (c Client) check(ctx context.Context, t target, executable string) []Checked {
	file := &config{path: t.path}
	var servers []string
	err := file.read()
	if err == nil {
		servers, err = c.format.names(file.content)
	}
	if err != nil {
		return []Checked{{Client: c.Name, Path: t.path, Err: err}}
	}
	var all []Checked
	for _, name := range servers {
		e, err := c.format.get(file.content, name)
		if err != nil && strings.HasPrefix(name, programName) {
			all = append(all, Checked{Client: c.Name, Path: t.path, Err: err})
		}
		if e == nil || !strings.HasPrefix(filepath.Base(e.Command), programName) {
			continue
		}
		checked := Checked{Client: c.Name, Path: t.path, Name: name, Reinstall: c.reinstall(t, name, e)}
		var tools []string
		tools, checked.Err = c.try(ctx, t, e, executable)
		checked.Tools, checked.Doubts, checked.PastLimits = len(tools), c.doubts(t, e, executable), c.limitWarnings(name, tools)
		all = append(all, checked)
	}
	return all
}

func (c Client) reinstall(t target, name string, e *entry) string {
	words := []string{programName, "install", c.Name}
	if t.project != "" && c.userFile != nil {
		words = append(words, "--project")
	}
	if slices.Contains(e.Args, "--demo") {
		words = append(words, "--demo")
	}
	if name != programName {
		words = append(words, "--name", name)
	}
	if e.user() != "" {
		words = append(words, "--user", e.user())
	}
	return strings.Join(words, " ")
}

// try starts executable with an entry's arguments, and its variables.
func (c Client) try(ctx context.Context, t target, e *entry, executable string) ([]string, error) {
	if _, err := exec.LookPath(c.expand(t, e.Command)); err != nil {
		return nil, fmt.Errorf("its program, %s, is not found", e.Command)
	}
	if len(e.Args) == 0 || e.Args[0] != "serve" || slices.ContainsFunc(e.Args, func(arg string) bool { return strings.HasPrefix(arg, "--http") }) {
		return nil, fmt.Errorf("its arguments do not start `%s serve` on stdio", programName)
	}
	cmd := &command{variables: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		if value, ok := e.Env[name].(string); ok && !loaderVariable().MatchString(name) {
			cmd.variables[name] = c.expand(t, value)
		}
	}
	cmd.Command, cmd.dir = executable, c.startDir(t)
	for _, arg := range e.Args {
		cmd.Args = append(cmd.Args, c.expand(t, arg))
	}
	return cmd.probe(ctx, proofLimit)
}

// loaderVariable matches the variables with which a system's loader would run other code.
var loaderVariable = lazy.Regexp(`^(LD_|DYLD_|GCONV_|GLIBC_)`)

// reference finds the name, and any default, in each client's way to write a variable.
var reference = lazy.Regexp(`^\$?\{?(?:env:)?(\w+)(?::-([^}]*))?\}?$`)

// expand replaces what the client would, from this process's variables.
func (c Client) expand(t target, word string) string {
	if c.expands == nil {
		return word
	}
	return c.expands().ReplaceAllStringFunc(word, func(written string) string {
		parts := reference().FindStringSubmatch(written)
		switch {
		case written == c.workspace:
			return t.project
		case parts == nil:
			return written
		case parts[1] == "userHome":
			home, _ := os.UserHomeDir()
			return home
		}
		if value, ok := os.LookupEnv(parts[1]); ok {
			return value
		}
		return parts[2]
	})
}

// doubts says what may go wrong with an entry, even if it answers.
func (c Client) doubts(t target, e *entry, executable string) []string {
	var doubts []string
	program := c.expand(t, e.Command)
	if path, err := exec.LookPath(program); err == nil && !starts(program, executable) {
		other := "another program than this one"
		if build, err := buildinfo.ReadFile(path); err == nil {
			other += ", of version " + build.Main.Version
		}
		doubts = append(doubts, fmt.Sprintf("It starts %s, which is %s. Only its arguments were tried.", path, other))
	}
	here, _ := os.Getwd()
	for _, flag := range []string{"--dir", "--manifest"} {
		pinned := e.after(flag)
		if !filepath.IsAbs(pinned) {
			continue
		}
		_, inside := fromProject(here, pinned)
		switch {
		case t.project != "" && inside:
			doubts = append(doubts, fmt.Sprintf("It names %s, so from another clone or worktree it would test this one.", pinned))
		case t.project != "", !inside && exists(filepath.Join(here, manifest.FileName)):
			doubts = append(doubts, fmt.Sprintf("It serves %s, which is not in this checkout.", pinned))
		}
	}
	return doubts
}
