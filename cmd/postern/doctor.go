package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/doctor"
)

func newDoctor(s *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the manifest, databases, test runners and clients, and say what to do",
		Long: `Doctor lints the manifest, connects to each database, looks for each test runner, and tries each of
Postern's entries in your clients' configurations. It runs no test. The exit status is 1 if a check failed.`,
		Example: `  postern doctor
  postern doctor --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			executable, err := os.Executable()
			if err != nil {
				return err
			}
			report := doctor.Run(cmd.Context(), doctor.Options{Load: s.load, Executable: executable})
			if err := printAs(cmd, report, asJSON); err != nil || report.OK {
				return err
			}
			return errReported
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}
