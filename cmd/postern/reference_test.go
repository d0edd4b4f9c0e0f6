package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite docs/cli.md")

const regenerate = "go test ./cmd/postern -run TestReference -update"

// guides names the page that says more about a command.
var guides = map[string]string{
	"approve":    "[Approvals](writes.md#approvals)",
	"audit":      "[Seeing what was done](audit.md#postern-audit)",
	"call":       "[Reading data](tools.md) and [Changing data](writes.md)",
	"clients":    "[Revoking a client](tokens.md#revoking-a-client)",
	"completion": "[Shell completions](install.md#shell-completions)",
	"console":    "[The console](audit.md#the-console)",
	"doctor":     "[Check the set-up](install.md#check-the-set-up)",
	"explain":    "[Access rules](security.md)",
	"init":       "[Making a manifest](init.md)",
	"install":    "[Connect a client](install.md#connect-a-client)",
	"lint":       "[What `lint` checks](init.md#what-lint-checks)",
	"migrate":    "[Postern's own tables](databases.md#posterns-own-tables)",
	"serve":      "[On stdio](install.md#on-stdio) and [Serving over HTTP](deploy.md)",
	"test":       "[Policy tests](security.md#policy-tests)",
	"token":      "[Tokens](tokens.md#tokens)",
	"tools":      "[Tool reference](tool-reference.md)",
	"undo":       "[Undo](writes.md#undo)",
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/cli.md"
	want := reference(newRoot(new(bool)))
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(got), "\r\n", "\n"), want); diff != "" {
		t.Errorf("docs/cli.md is stale: run %s\n%s", regenerate, diff)
	}
}

func reference(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "<!-- Generated from the help texts in cmd/postern by: %s -->\n\n# Commands\n\n", regenerate)
	page.WriteString("`postern COMMAND --help` prints a command's part of this page.\n\n| Command | Does |\n|---|---|\n")
	for _, cmd := range visible(root) {
		fmt.Fprintf(&page, "| [`%s`](#postern-%[1]s) | %s |\n", cmd.Name(), prose(cmd.Short))
	}
	fmt.Fprintf(&page, "\n## Every command\n\n%s\n", prose(root.Long))
	writeFlags(&page, root.PersistentFlags())
	for _, cmd := range visible(root) {
		writeCommand(&page, cmd, "##")
	}
	return page.String()
}

func visible(parent *cobra.Command) (found []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			found = append(found, cmd)
		}
	}
	return found
}

func writeCommand(page *strings.Builder, cmd *cobra.Command, heading string) {
	fmt.Fprintf(page, "\n%s %s\n\n", heading, cmd.CommandPath())
	if cmd.Use != cmd.Name() {
		fmt.Fprintf(page, "`%s %s`\n\n", cmd.Parent().CommandPath(), cmd.Use)
	}
	about := cmd.Long
	if about == "" || cmd.Parent().Name() == "completion" { // cobra's own text for a shell is not Markdown
		about = cmd.Short + "."
	}
	page.WriteString(prose(about) + "\n")
	writeFlags(page, cmd.LocalFlags())
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
	}
	if guide := guides[cmd.Name()]; guide != "" {
		fmt.Fprintf(page, "\nSee %s.\n", guide)
	}
	for _, sub := range visible(cmd) {
		writeCommand(page, sub, heading+"#")
	}
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		usage = prose(strings.ToUpper(usage[:1]) + usage[1:])
		switch f.DefValue {
		case "", "false", "0", "[]":
		default:
			usage += ". Default `" + f.DefValue + "`"
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(value)), usage)
	})
}

// prose keeps the plain text of a help from being read as Markdown.
func prose(text string) string {
	return strings.NewReplacer("*", `\*`, "<", `\<`, "|", `\|`, "[", `\[`).Replace(text)
}
