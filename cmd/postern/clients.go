package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/auth"
)

func newClients(s *globalFlags) *cobra.Command {
	return group(&cobra.Command{
		Use:   "clients",
		Short: "List, revoke and allow users' OAuth clients",
		Long:  "A client is listed once it has acted for a user. Here --user names that user.",
		Example: `  postern clients list
  postern clients revoke --user ana --client https://assistant.example/client.json`,
	},
		newClientsList(s),
		newClientChange(s, "revoke", "Block a user's client, and tell the provider", revokeClient),
		newClientChange(s, "allow", "Let a revoked client's newer tokens in", allowClient),
	)
}

func newClientsList(s *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the clients, with their last use",
		Example: `  postern clients list
  postern clients list --user ana --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.withApp(func(a *app.App) error {
				clients, err := a.Clients(cmd.Context(), s.subject(cmd))
				if err != nil {
					return err
				} else if asJSON {
					return printJSON(cmd, clients)
				}
				rows := [][]string{{"USER", "CLIENT", "STATUS", "LAST USED", "REVOKED", "PROVIDER CONFIRMED", "NAME", "ACCESS"}}
				for _, c := range clients {
					rows = append(rows, []string{c.User, c.ID, string(c.Status), formatTime(c.LastUsed), formatTime(c.RevokedAt), formatTime(c.ConfirmedAt), c.Name, accessOf(c.ReadOnly)})
				}
				return printTable(cmd, rows)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// clientChange acts on a user's client, and returns what to tell the operator, even beside an error.
type clientChange func(ctx context.Context, r auth.Registry, user, client string) (string, error)

func newClientChange(s *globalFlags, verb, short string, change clientChange) *cobra.Command {
	var client string
	cmd := &cobra.Command{
		Use:     verb + " --user LOGIN --client ID",
		Short:   short,
		Example: "  postern clients " + verb + " --user ana --client https://assistant.example/client.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.subject(cmd) == "" || client == "" {
				return usageError("%s needs --user and --client", verb)
			}
			return s.withApp(func(a *app.App) error {
				said, err := change(cmd.Context(), a.Credentials(), s.subject(cmd), client)
				printLines(cmd.OutOrStdout(), said)
				return err
			})
		},
	}
	cmd.Flags().StringVar(&client, "client", "", "the client's whole `id`, as the list shows it")
	return cmd
}

func revokeClient(ctx context.Context, r auth.Registry, user, client string) (string, error) {
	confirmed, err := r.RevokeClient(ctx, user, client)
	done := fmt.Sprintf("Revoked the client %q of %q, in the state database %s.\n", client, user, r.Store.Name())
	switch {
	case errors.Is(err, auth.ErrProvider):
		return done, fmt.Errorf("%w\nThe block holds here. Revoke again to retry", err)
	case err != nil:
		return "", err
	case confirmed && r.Manifest.Auth.Login != nil:
		return done + "It works again once the user connects it anew.", nil
	case confirmed:
		return done + "The provider confirmed, so the client works again once the user authorizes it anew.", nil
	}
	return done + "It stays blocked until the user signs in again, or you run `postern clients allow`.", nil
}

func allowClient(ctx context.Context, r auth.Registry, user, client string) (string, error) {
	if err := r.AllowClient(ctx, user, client); err != nil {
		return "", err
	}
	return fmt.Sprintf("Allowed the client %q of %q, in the state database %s.\nTokens from before its revocation stay dead.", client, user, r.Store.Name()), nil
}
