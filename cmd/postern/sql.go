package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
	"github.com/postern/postern/tools"
)

func newSQL(s *globalFlags) *cobra.Command {
	var toolID, team string
	var limit int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "sql SELECT [PARAM...]",
		Short: "Run a SELECT as a user, and print a table",
		Long: `Sql calls the manifest's sql tool as an agent would: the tables hold only the user's rows, and masks apply.
The syntax is PostgreSQL's on every database. The PARAMs are the values of $1, $2 and so on.`,
		Example: `  postern sql 'SELECT status, sum(total) FROM orders GROUP BY 1' --user ana
  postern sql 'SELECT * FROM customers WHERE tier = $1' gold --limit 20`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments := value.NewObject(256).Text("sql", args[0]).Texts("params", args[1:]).TextIfAny("team", team)
			if cmd.Flags().Changed("limit") {
				arguments.Int("limit", limit)
			}
			return s.withSession(cmd, func(a *app.App, session *gateway.Session) error {
				tool, err := chooseSQLTool(session, toolID)
				if err != nil {
					return err
				}
				result, err := tools.For(a, session).Call(cmd.Context(), tool.ID, arguments.JSON())
				if err != nil && !session.May(tool) && a.CallerProblem(session) == nil {
					return fmt.Errorf("this user may not use the sql tool %s; `postern explain` says why", names.Quote(tool.ID))
				} else if err != nil {
					return errors.Join(err, a.CallerProblem(session))
				}
				if asJSON {
					printLines(cmd.OutOrStdout(), string(result))
					return nil
				}
				return printRows(cmd, result)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&team, "team", "", "the `slug` of the team whose rows to read")
	flags.StringVar(&toolID, "tool", "", "the sql tool's `id`, if not the first that the user has")
	flags.IntVar(&limit, "limit", 0, "the most rows to show, if fewer than max_limit")
	flags.BoolVar(&asJSON, "json", false, "print the result as the agent gets it")
	return cmd
}

// chooseSQLTool returns the tool with that id, else the first that the caller has, else the first, so that the
// refusal is given and audited.
func chooseSQLTool(session *gateway.Session, id string) (*manifest.Tool, error) {
	all := slices.DeleteFunc(slices.Clone(session.Manifest().Tools), func(t *manifest.Tool) bool {
		return t.Kind != manifest.KindSQL || id != "" && t.ID != id
	})
	switch {
	case len(all) > 0:
		return all[max(0, slices.IndexFunc(all, session.May))], nil
	case id != "":
		return nil, usageError("the manifest has no sql tool %s", names.Quote(id))
	}
	return nil, errors.New(`the manifest has no sql tool: add { "id": "query_sql", "kind": "sql", "program": "sql.read" } to a namespace's tools`)
}

// printRows prints a sql tool's result as a table, and what it says of the rows on stderr.
func printRows(cmd *cobra.Command, encoded []byte) error {
	var result struct {
		Columns []string
		Rows    [][]json.RawMessage
		Note    string
	}
	if err := json.Unmarshal(encoded, &result); err != nil {
		return fmt.Errorf("reading the result: %w", err)
	}
	table := [][]string{result.Columns}
	for _, row := range result.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = "NULL"
			if !value.IsAbsent(cell) {
				cells[i] = value.Literal(cell)
			}
		}
		table = append(table, cells)
	}
	if err := printTable(cmd, table); err != nil {
		return err
	}
	printLines(cmd.ErrOrStderr(), result.Note)
	return nil
}
