package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

func newTools(s *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the caller's tools",
		Long:  "List the tools that the caller has, and the size of their definitions. No other tool is shown; explain says why.",
		Example: `  postern tools
  postern tools --user ana --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.withSession(cmd, func(a *app.App, session *gateway.Session) error {
				if err := a.CallerProblem(session); err != nil {
					return err
				}
				list := tools.For(a, session).List(session.Manifest().Settings.StructuredResults)
				if asJSON {
					return printJSON(cmd, json.RawMessage(list))
				}
				return printTools(cmd, list)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the definitions as a client gets them")
	return cmd
}

func printTools(cmd *cobra.Command, list []byte) error {
	var listed []struct{ Name, Description string }
	if err := json.Unmarshal(list, &listed); err != nil {
		return err
	}
	var rows [][]string
	for _, tool := range listed {
		summary, _, _ := strings.Cut(tool.Description, ". ")
		rows = append(rows, []string{tool.Name, strings.TrimSuffix(summary, ".")})
	}
	if err := printTable(cmd, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "\n%d tools, %d bytes of definitions\n", len(listed), len(list))
	return err
}
