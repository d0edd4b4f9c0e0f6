package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

func newUndo(s *globalFlags) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Take back a change or an import",
		Long: `Undo takes back the change with an id that "postern audit" shows, under the rules of the undo_change tool.
Typing the command confirms it, and is a person's approval where the manifest asks for one.`,
		Example: `  postern undo 01k2f6w8r3q9d4m7x0ab --dry-run
  postern undo 01k2f6w8r3q9d4m7x0ab --user ana`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withSession(cmd, func(a *app.App, session *gateway.Session) error {
				if err := a.CallerProblem(session); err != nil {
					return err
				}
				result, err := tools.For(a, session).UndoInPerson(cmd.Context(), args[0], dryRun)
				if err == nil {
					printLines(cmd.OutOrStdout(), string(result))
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check and show the undo, and keep nothing")
	return cmd
}
