package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/tools"
)

func newExplain(s *globalFlags) *cobra.Command {
	var asJSON bool
	var old, table, row, team string
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Show who may use each tool, on which rows, and by which rule",
		Long: `Show each tool as allowed or refused, with the rule that decided, the row
filter, and the masked and hidden fields. Without --user, show every user.

With --diff, show who gained or lost what since an older manifest, or since a
saved explain --json.

With --user, --table and --row, show whether that user may read, update and
delete one row, and which rule decides.`,
		Example: `  postern explain --user ana
  postern explain --user ana --table issue --row 42
  postern explain --json > access.json
  git show HEAD:mcp.config.json > /tmp/old.json && postern explain --diff /tmp/old.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("diff").Changed && old == "" {
				return usageError("--diff is empty")
			}
			oneRow := cmd.Flag("table").Changed || cmd.Flag("row").Changed || cmd.Flag("team").Changed
			if oneRow && (table == "" || row == "" || old != "") {
				return usageError("--table and --row go together, and not with --diff")
			}
			return s.withApp(func(a *app.App) (err error) {
				var answer fmt.Stringer
				switch x := tools.Explainer(a); {
				case oneRow:
					answer, err = x.Row(cmd.Context(), s.user, team, table, row)
				case old != "":
					answer, err = x.Since(cmd.Context(), old, s.user)
				default:
					answer, err = x.Report(cmd.Context(), s.user)
				}
				if err != nil {
					return err
				}
				return printAs(cmd, answer, asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, which --diff can read later")
	cmd.Flags().StringVar(&old, "diff", "", "compare with the older manifest or saved explain --json at `path`")
	cmd.Flags().StringVar(&table, "table", "", "the `name` of the table that has --row")
	cmd.Flags().StringVar(&row, "row", "", "explain the row with this `key`: its value, or a JSON object of its columns")
	cmd.Flags().StringVar(&team, "team", "", "with --row, the `slug` of the team that a call would name; by default the row's own")
	return cmd
}

// withApp runs work that names its own callers.
func (s *globalFlags) withApp(work func(*app.App) error) error {
	path, err := manifest.Find(s.manifest)
	if err != nil {
		return err
	}
	a, err := s.openAt(path)
	if err != nil {
		return err
	}
	defer a.Close()
	return work(a)
}

func printAs(cmd *cobra.Command, answer fmt.Stringer, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, answer)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), answer)
	return err
}
