package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/lint"
)

func newLint(s *globalFlags) *cobra.Command {
	var asJSON, strict, noSample bool
	cmd := &cobra.Command{
		Use:   "lint",
		Short: "Check the manifest, and check it against the live schema",
		Long: `Check the manifest, and check it against the live schema.

Each finding has its file and line and, where there is one, the fix. The exit
status is 1 if there is an error. A sample of rows is held against the fields; no
value is printed, and nothing is changed.`,
		Example: `  postern lint
  postern lint --strict --db testdata/ci.db
  postern lint --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			report := lint.Check(cmd.Context(), s.load, lint.Options{Strict: strict, Sample: !noSample})
			if asJSON {
				err = printJSON(cmd, report)
			} else {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.OK {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.Flags().BoolVar(&noSample, "no-sample", false, "read no rows")
	return cmd
}
