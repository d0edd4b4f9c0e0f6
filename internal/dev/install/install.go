package install

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
)

// Options say what to install, and where.
type Options struct {
	Client     Client
	Name       string // of the server, as CheckName allows
	Executable string // absolute
	Demo       bool   // serve the sample shop; Manifest and DB are then unused
	Manifest   string // "" looks in the usual places
	DB         string // from the flag alone; POSTERN_DB may hold a password, and is read apart
	User       string
	InProject  bool // use the project's file, though the client also has one of the user's own
	Absolute   bool // write this machine's paths, even in a project's file
}

// maxName leaves room in Cursor for the 45 characters that a generated tool's name may have.
const maxName = cursorNames - 45

// validName has no underscore, at which Gemini CLI's policy rules would cut the name short.
var validName = lazy.Regexp(`^[A-Za-z][A-Za-z0-9-]*$`)

// CheckName returns why some client would not take name for a server, or nil.
func CheckName(name string) error {
	if !validName().MatchString(name) {
		return fmt.Errorf("the name %s must start with a letter, and have only letters, digits and hyphens", names.Quote(name))
	}
	if len(name) > maxName {
		return fmt.Errorf("the name %s has more than %d characters, and Cursor drops a tool if its name and its server's together pass %d",
			names.Quote(name), maxName, cursorNames)
	}
	return nil
}

// Print writes a configuration that holds only this server to out, and advice to notes.
// It reads no configuration and starts nothing.
func Print(out, notes io.Writer, o Options) error {
	t, err := o.Client.target(o.InProject)
	if err != nil && o.InProject { // an entry for the user's own file is the same wherever that is
		return err
	}
	c, err := newCommand(o, t, nil)
	if err != nil {
		return err
	}
	content, err := o.Client.format.set(nil, o.Name, o.Client.format.keys(c.entry))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(content)) {
		printLine(out, "%s", strings.TrimSuffix(line, "\n"))
	}
	if t.path != "" {
		printLine(notes, "This belongs in %s", t.path)
	}
	c.printAdvice(notes, o.Client, nil)
	return nil
}

// Run merges the server into the client's configuration, and reports to w. A command that does not
// answer is not written, so it never replaces one that does.
func Run(ctx context.Context, w io.Writer, o Options) error {
	t, err := o.Client.target(o.InProject)
	if err != nil {
		return err
	}
	file, err := readConfig(t.path, o.Client.format, o.Name)
	if err != nil {
		return err
	}
	c, err := newCommand(o, t, file.old)
	if err != nil {
		return err
	}
	tools, err := c.forProbe().probe(ctx, proofLimit)
	if err != nil {
		return fmt.Errorf("%s is left alone: %w", t.path, err)
	}
	// The client may have saved its settings meanwhile.
	file, err = readConfig(t.path, o.Client.format, o.Name)
	if err != nil {
		return err
	}
	if err := file.save(w, c.entry); err != nil {
		return err
	}
	c.printAdvice(w, o.Client, file.old)
	for _, warning := range o.Client.limitWarnings(o.Name, tools) {
		printLine(w, "Warning: %s", warning)
	}
	printLine(w, "Started with a bare environment, it answers with %d tool(s). Restart %s to use it.", len(tools), o.Client.Name)
	return nil
}

// printAdvice says what the entry cannot carry.
func (c *command) printAdvice(w io.Writer, client Client, old *entry) {
	for _, note := range c.notes {
		printLine(w, "%s", note)
	}
	env := `"env"`
	if _, is := client.format.(opencodeFormat); is {
		env = `"environment"`
	}
	needed := slices.Sorted(maps.Keys(c.variables))
	if missing := slices.DeleteFunc(slices.Clone(needed), old.sets); len(missing) > 0 {
		printLine(w, "The server needs %s. No value was written, and a client may not see your shell's: add each to the entry's %s.",
			strings.Join(missing, ", "), env)
	} else if len(needed) > 0 {
		printLine(w, "The server needs %s, which the entry's %s sets.", strings.Join(needed, ", "), env)
	}
	if len(c.dropped) > 0 {
		printLine(w, "Set here, but not carried over: %s. Add to the entry's %s any that should apply.", strings.Join(c.dropped, ", "), env)
	}
	if client.note != "" {
		printLine(w, "%s", client.note)
	}
}

// limitWarnings says where the tools pass the client's limits.
func (c Client) limitWarnings(server string, tools []string) (warnings []string) {
	if c.maxTools > 0 && len(tools) > c.maxTools {
		warnings = append(warnings, fmt.Sprintf("%s takes at most %d tools.", c.Name, c.maxTools))
	}
	for _, tool := range tools {
		if c.maxNames > 0 && len(server)+len(tool) > c.maxNames {
			warnings = append(warnings, fmt.Sprintf("%s may drop %s, whose name and the server's together pass %d characters.", c.Name, tool, c.maxNames))
		}
	}
	return warnings
}

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, names.Printable(fmt.Sprintf(format, args...)))
}
