package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/gateway"
)

func newApprove(s *globalFlags) *cobra.Command {
	var asJSON, reject bool
	var reason string
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "List the writes that wait for a person, or decide on one",
		Long: `Approve lists the writes that wait for you: your own, those whose approver_program you hold or, for an admin, anyone's.
With an ID it shows that write and makes it, as the user who asked. It fails if the rows or the permissions have changed.`,
		Example: `  postern approve
  postern approve 01jm4x2v9k3c7d8e5fgh
  postern approve 01jm4x2v9k3c7d8e5fgh --reject --reason "Ask the customer first" --user ana`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if reject && len(args) == 0 {
				return usageError("--reject needs the ID of a write")
			}
			if reason != "" && !reject {
				return usageError("--reason goes with --reject")
			}
			return s.withSession(cmd, func(a *app.App, session *gateway.Session) error {
				if err := a.CallerProblem(session); err != nil {
					return err
				}
				approver := approval.Approver{App: a, Person: session}
				switch {
				case len(args) == 0:
					return listWaiting(cmd, approver, asJSON)
				case !reject:
					return approveWaiting(cmd, approver, args[0], asJSON)
				}
				err := approver.Reject(cmd.Context(), args[0], reason)
				if err == nil {
					printLines(cmd.OutOrStdout(), "Rejected. Nothing was written.")
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&reject, "reject", false, "refuse the write")
	cmd.Flags().StringVar(&reason, "reason", "", "with --reject, the `text` that tells the assistant why")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("reject", "json")
	return cmd
}

func listWaiting(cmd *cobra.Command, approver approval.Approver, asJSON bool) error {
	writes, err := approver.List(cmd.Context())
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(cmd, writes)
	case len(writes) == 0:
		printLines(cmd.OutOrStdout(), "No writes wait for you.")
	}
	for _, write := range writes {
		printWaiting(cmd, write)
	}
	return nil
}

func approveWaiting(cmd *cobra.Command, approver approval.Approver, id string, asJSON bool) error {
	var report struct {
		approval.Outcome
		Preview *approval.Preview `json:"preview,omitempty"`
	}
	var err error
	report.Outcome, err = approver.Approve(cmd.Context(), id, func(write approval.PendingWrite) {
		report.Preview = write.Preview
		if !asJSON {
			printWaiting(cmd, write)
		}
	})
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(cmd, report)
	case report.ChangeID == "":
		printLines(cmd.OutOrStdout(), "Approved and done.\n"+string(report.Result))
	default:
		printLines(cmd.OutOrStdout(), "Approved and done, as the change "+report.ChangeID+".\n"+string(report.Result))
	}
	return nil
}

func printWaiting(cmd *cobra.Command, w approval.PendingWrite) {
	text := fmt.Sprintf("%s  asked by %s through %s, expires %s\n", w.ID, approval.Quote(w.User), approval.Quote(w.Client), w.ExpiresAt)
	if w.Preview != nil {
		text += w.Preview.Text()
		if w.WhyNot != "" {
			text += w.WhyNot + "\n"
		}
	} else {
		text += fmt.Sprintf("%s (%s): %s\n", w.Tool, w.Status, w.Problem)
	}
	printLines(cmd.OutOrStdout(), text+"\n")
}
