package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/policytest"
	"github.com/postern/postern/tools"
)

func newTest(s *globalFlags) *cobra.Command {
	var asJSON bool
	var pattern, junit string
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run the policy tests in *.policy.json files",
		Long: `Run policy tests: as this user, call this tool, and expect this. A PATH is a
file or a folder; the default is the manifest's folder, with those under it.

Every write is taken back, and nothing is audited. The exit status is 1 if a
case fails, or if none ran.`,
		Example: `  postern test
  postern test orders.policy.json --filter trainee
  postern test --db testdata/ci.db --junit policy.xml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			filter, err := regexp.Compile(pattern)
			if err != nil {
				return usageError("--filter: %v", err)
			}
			if cmd.Flag("user").Changed {
				return usageError("each case names its own user; choose cases with --filter")
			}
			return s.withApp(func(a *app.App) error {
				if len(paths) == 0 {
					paths = []string{a.Manifest().Dir}
				}
				files, err := findPolicyFiles(paths)
				if err != nil {
					return err
				}
				here, _ := os.Getwd() // without it, files go by their whole paths
				report := tools.PolicyRunner(a).Run(cmd.Context(), files, filter, here)
				err = errors.Join(printAs(cmd, report, asJSON), writeJUnit(junit, report))
				if err == nil && !report.OK {
					return errReported
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&pattern, "filter", "", "run only the cases whose name matches this `regexp`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the outcome as JSON")
	cmd.Flags().StringVar(&junit, "junit", "", "also write a JUnit XML report to `path`")
	return cmd
}

// findPolicyFiles fails if one of several paths has none, which the others' passing would hide.
func findPolicyFiles(paths []string) (files []policytest.File, err error) {
	for _, path := range paths {
		found, err := policytest.Find(path)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 && len(paths) > 1 {
			return nil, fmt.Errorf("%s has no *%s file", path, policytest.Suffix)
		}
		files = append(files, found...)
	}
	return files, nil
}

func writeJUnit(path string, report *policytest.Report) error {
	if path == "" {
		return nil
	}
	text, err := report.JUnit()
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
