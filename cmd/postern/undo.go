package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

// undoFlags holds the flags of undo.
type undoFlags struct {
	filter              gateway.UndoFilter
	since, until        string
	dryRun, asJSON, yes bool
}

var undoAllFlags = []string{"by", "client", "since", "until", "json", "yes"}

func newUndo(s *globalFlags) *cobra.Command {
	u := &undoFlags{}
	cmd := &cobra.Command{
		Use:   "undo [ID]",
		Short: "Take back a change, or all that one assistant did",
		Long: `Undo takes back the change with an id that "postern audit" shows, under the rules of the undo_change tool.
Typing the command confirms it, and is a person's approval where the manifest asks for one.

With --by and --since, it previews all that a user did in that time, and then takes it back: newest first, and all or
nothing for each connection. At a terminal it asks first. A WHEN is an ISO date or time, or an age in s, m, h, d or w.`,
		Example: `  postern undo 01k2f6w8r3q9d4m7x0ab --dry-run
  postern undo 01k2f6w8r3q9d4m7x0ab --user ana
  postern undo --by ana --client cursor --since 1h`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := u.check(cmd, args); err != nil {
				return err
			}
			return s.withSession(cmd, func(a *app.App, session *gateway.Session) error {
				if err := a.CallerProblem(session); err != nil {
					return err
				}
				if len(args) == 0 {
					return u.runAll(cmd, tools.For(a, session))
				}
				result, err := tools.For(a, session).UndoInPerson(cmd.Context(), args[0], u.dryRun)
				if err == nil {
					printLines(cmd.OutOrStdout(), string(result))
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&u.dryRun, "dry-run", false, "check and show the undo, and keep nothing")
	flags.StringVar(&u.filter.User, "by", "", "undo the changes of this `login`")
	flags.StringVar(&u.filter.Client, "client", "", "only those made through the client of this `name`")
	flags.StringVar(&u.since, "since", "", "only those from `WHEN` on")
	flags.StringVar(&u.until, "until", "", "only those before `WHEN`; a date includes that day")
	flags.BoolVar(&u.yes, "yes", false, "with --by, do not ask")
	flags.BoolVar(&u.asJSON, "json", false, "with --by, print JSON, and do not ask")
	return cmd
}

func (u *undoFlags) check(cmd *cobra.Command, args []string) (err error) {
	for _, name := range undoAllFlags {
		switch flag := cmd.Flag(name); {
		case flag.Changed && len(args) > 0:
			return usageError("--%s does not go with an id", name)
		case flag.Changed && flag.Value.String() == "":
			return usageError("--%s is empty", name)
		}
	}
	if len(args) == 0 && (u.filter.User == "" || u.since == "") {
		return usageError("give the id of a change, or both --by and --since")
	}
	u.filter.Since, err = gateway.ParseMoment(u.since, false)
	if err != nil {
		return usageError("--since %v", err)
	}
	u.filter.Until, err = gateway.ParseMoment(u.until, true)
	if err != nil {
		return usageError("--until %v", err)
	}
	return nil
}

// runAll goes on past a connection that refuses, and fails at the end.
func (u *undoFlags) runAll(cmd *cobra.Command, set *tools.Set) (failed error) {
	all, err := set.PreviewUndoAll(cmd.Context(), u.filter)
	if err != nil {
		return err
	}
	say := func(format string, args ...any) {
		if !u.asJSON {
			printLines(cmd.OutOrStdout(), fmt.Sprintf(format, args...))
		}
	}
	if len(all) == 0 {
		say("There is nothing to undo. `postern audit --by %s` shows the changes, with their clients.", u.filter.User)
	}
	for i, undoing := range all {
		if err := u.printPreview(cmd, undoing); err != nil {
			return err
		}
		n := len(undoing.Changes)
		switch {
		case undoing.Refusal != "" || n == 0:
		case u.dryRun:
			say("Changes that can be undone: %d. Nothing was written.", n)
		case !u.agrees(cmd):
			say("Nothing was undone on %s.", undoing.Connection)
			failed = errReported
		default:
			done, err := set.UndoAll(cmd.Context(), undoing)
			if err != nil {
				all[i].Refusal = err.Error()
			} else {
				all[i] = done
				say("Changes undone on %s: %d.", undoing.Connection, n)
			}
		}
		if all[i].Refusal != "" {
			printLines(cmd.ErrOrStderr(), fmt.Sprintf("postern: nothing is undone on %s. %s", undoing.Connection, all[i].Refusal))
			failed = errReported
		}
	}
	if u.asJSON {
		return cmp.Or(printJSON(cmd, append([]gateway.Undoing{}, all...)), failed)
	}
	return failed
}

func (u *undoFlags) printPreview(cmd *cobra.Command, undoing gateway.Undoing) error {
	for i, changes := range [][]gateway.Undone{undoing.Left, undoing.Changes} {
		if u.asJSON || len(changes) == 0 {
			continue
		}
		printLines(cmd.OutOrStdout(), fmt.Sprintf([]string{"On %s, no undo can take these back:", "On %s, to undo, newest first:"}[i], undoing.Connection))
		rows := [][]string{{"  ID", "TIME (UTC)", "CLIENT", "TOOL", "KIND", "ROWS"}}
		for _, c := range changes {
			rows = append(rows, []string{"  " + c.ID, c.At, c.Client, c.Tool, string(c.Op), strings.TrimPrefix(strconv.Itoa(c.Rows), "0")})
		}
		if err := printTable(cmd, rows); err != nil {
			return err
		}
	}
	return nil
}

func (u *undoFlags) agrees(cmd *cobra.Command) bool {
	if u.yes || u.asJSON || !isatty.IsTerminal(os.Stdin.Fd()) {
		return true
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Undo all of that? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no line is no yes
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
