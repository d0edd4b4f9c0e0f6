package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

func newCall(s *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "call TOOL [JSON]",
		Short: "Call a tool and print its result",
		Long:  "Call makes one call as an agent would, under the same policy. JSON is the arguments; - reads them from stdin.",
		Example: `  postern call list_customer '{"filters": {"country": "Brazil"}}'
  postern call delete_customer '{"id": 7, "confirm": true}' --user ana`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			arguments := []byte("{}")
			if len(args) == 2 && args[1] == "-" {
				arguments, err = io.ReadAll(transform.NewReader(cmd.InOrStdin(), unicode.BOMOverride(transform.Nop)))
				if err != nil {
					return err
				}
			} else if len(args) == 2 {
				arguments = []byte(args[1])
			}
			if err := json.Unmarshal(arguments, new(json.RawMessage)); err != nil {
				return usageError("the arguments are not JSON: %v", err)
			}
			return s.withSession(cmd, func(a *app.App, session *gateway.Session) error {
				result, err := tools.For(a, session).Call(cmd.Context(), args[0], arguments)
				if err != nil {
					return errors.Join(err, a.CallerProblem(session))
				}
				printLines(cmd.OutOrStdout(), string(result))
				return nil
			})
		},
	}
}
