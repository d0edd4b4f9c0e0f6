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
	c, err := newCommand(o, nil)
	if err != nil {
		return err
	}
	content, err := o.Client.format.set(nil, o.Name, c.changes(nil))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(content)) {
		printLine(out, "%s", strings.TrimSuffix(line, "\n"))
	}
	if path, err := o.Client.locate(); err == nil {
		printLine(notes, "This belongs in %s", path)
	}
	c.printAdvice(notes, nil)
	return nil
}

// Run merges the server into the client's configuration, and reports to w. A command that does not
// answer is not written, so it never replaces one that does.
func Run(ctx context.Context, w io.Writer, o Options) error {
	path, err := o.Client.locate()
	if err != nil {
		return err
	}
	file, err := readConfig(path, o.Client.format, o.Name)
	if err != nil {
		return err
	}
	c, err := newCommand(o, file.old)
	if err != nil {
		return err
	}
	tools, err := c.probe(ctx, proofLimit)
	if err != nil {
		return fmt.Errorf("%s is left alone: %w", path, err)
	}
	// The client may have saved its settings meanwhile.
	file, err = readConfig(path, o.Client.format, o.Name)
	if err != nil {
		return err
	}
	if err := file.save(w, c.entry); err != nil {
		return err
	}
	c.printAdvice(w, file.old)
	o.Client.warn(w, o.Name, tools)
	printLine(w, "Started from the root folder with a bare environment, it answers with %d tool(s). Restart %s to use it.", len(tools), o.Client.Name)
	return nil
}

// printAdvice says what the entry cannot carry.
func (c *command) printAdvice(w io.Writer, old *entry) {
	if slices.Contains(c.Args, "--dir") {
		printLine(w, "There is no manifest here, so it serves the developer tools alone until `postern init` writes one.")
	}
	needed := slices.Sorted(maps.Keys(c.variables))
	if missing := slices.DeleteFunc(slices.Clone(needed), old.sets); len(missing) > 0 {
		printLine(w, `The server needs %s. No value was written, and a client may not see your shell's: add each to the entry's "env".`,
			strings.Join(missing, ", "))
	} else if len(needed) > 0 {
		printLine(w, `The server needs %s, which the entry's "env" sets.`, strings.Join(needed, ", "))
	}
	if len(c.dropped) > 0 {
		printLine(w, `Set here, but not carried over: %s. Add to the entry's "env" any that should apply.`, strings.Join(c.dropped, ", "))
	}
}

// warn says where the tools pass the client's limits.
func (c Client) warn(w io.Writer, server string, tools []string) {
	if c.maxTools > 0 && len(tools) > c.maxTools {
		printLine(w, "Warning: %s takes at most %d tools.", c.Name, c.maxTools)
	}
	for _, tool := range tools {
		if c.maxNames > 0 && len(server)+len(tool) > c.maxNames {
			printLine(w, "Warning: %s may drop %s, whose name and the server's together pass %d characters.", c.Name, tool, c.maxNames)
		}
	}
}

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, names.Printable(fmt.Sprintf(format, args...)))
}
