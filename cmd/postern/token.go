package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/auth"
)

func newToken(s *globalFlags) *cobra.Command {
	return group(&cobra.Command{
		Use:   "token",
		Short: "Issue, list and revoke bearer tokens",
		Long:  "A token stands for one user and one app, over HTTP or as POSTERN_TOKEN. Here --user names the token's user.",
		Example: `  postern token issue --user ana --app claude-desktop
  postern token list`,
	}, newTokenIssue(s), newTokenList(s), newTokenRevoke(s))
}

// group gives cmd its subcommands, and makes it wrong usage without one.
func group(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(commands...)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error {
		var names []string
		for _, sub := range commands {
			names = append(names, sub.Name())
		}
		return usageError("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	return cmd
}

// subject returns the user whose credentials a command is about. POSTERN_USER names a caller, so it does not count.
func (s *globalFlags) subject(cmd *cobra.Command) string {
	if cmd.Flags().Changed("user") {
		return s.user
	}
	return ""
}

func newTokenIssue(s *globalFlags) *cobra.Command {
	var req auth.TokenRequest
	var ttl string
	cmd := &cobra.Command{
		Use:   "issue --user LOGIN --app SLUG",
		Short: "Print a new token, once",
		Example: `  postern token issue --user ana --app claude-desktop
  postern token issue --user ana --app ci --ttl 12h --prefix mcp_ci_`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			req.User = s.subject(cmd)
			if req.User == "" || req.App == "" {
				return usageError("a token needs --user and --app")
			}
			if cmd.Flags().Changed("prefix") && req.Prefix == "" {
				return usageError("--prefix is empty")
			}
			if cmd.Flags().Changed("ttl") {
				req.TTL, err = parseTTL(ttl)
				if err != nil {
					return err
				}
			}
			return s.withApp(func(a *app.App) error {
				text, _, err := a.IssueToken(cmd.Context(), req)
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&req.App, "app", "", "the `slug` that names the assistant in the audit: up to 64 letters, digits, dots, hyphens and underscores")
	cmd.Flags().StringVar(&req.Prefix, "prefix", "", "the `text` that the token starts with, spelled like a slug (else auth.token_prefix, mcp_)")
	cmd.Flags().BoolVar(&req.ReadOnly, "read-only", false, "leave the token only the tools that write nothing")
	cmd.Flags().StringVar(&ttl, "ttl", "", "the token's `lifetime`, such as 90m, 12h or 30d (else settings.token_ttl_days, 365 days)")
	return cmd
}

func parseTTL(text string) (time.Duration, error) {
	spelled := text
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 32); err == nil {
			spelled = fmt.Sprintf("%dh", 24*days)
		}
	}
	ttl, err := time.ParseDuration(spelled)
	if err != nil || ttl <= 0 {
		return 0, usageError("--ttl %q is no lifetime such as 90m, 12h or 30d", text)
	}
	return ttl, nil
}

func newTokenList(s *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tokens, with their last use",
		Example: `  postern token list
  postern token list --user ana --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.withApp(func(a *app.App) error {
				tokens, err := a.Tokens(cmd.Context(), s.subject(cmd))
				if err != nil {
					return err
				} else if asJSON {
					return printJSON(cmd, tokens)
				}
				rows := [][]string{{"ID", "USER", "APP", "STATUS", "ISSUED", "EXPIRES", "LAST USED", "ACCESS"}}
				for _, t := range tokens {
					rows = append(rows, []string{t.ID, t.User, t.App, string(t.Status), formatTime(t.IssuedAt), formatTime(t.ExpiresAt), formatTime(t.LastUsed), accessOf(t.ReadOnly)})
				}
				return printTable(cmd, rows)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func accessOf(readOnly bool) string {
	if readOnly {
		return "read-only"
	}
	return "full"
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.UTC().Format(time.RFC3339)
}

func newTokenRevoke(s *globalFlags) *cobra.Command {
	var slug string
	var all bool
	cmd := &cobra.Command{
		Use:   "revoke [ID]",
		Short: "End a token, a user's tokens for an app, or all of a user's access",
		Example: `  postern token revoke 01jm4x2v9k3c7d8e5fgh
  postern token revoke --user ana --app claude-desktop
  postern token revoke --user ana --all`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			user, byID := s.subject(cmd), len(args) == 1
			if byID && (user != "" || slug != "" || all) || !byID && (user == "" || (slug != "") == all) {
				return usageError("revoke takes either a token's ID, or --user and --app, or --user and --all")
			}
			if all {
				return s.withApp(func(a *app.App) error { return revokeUser(cmd, a.Credentials(), user) })
			}
			return s.withApp(func(a *app.App) (err error) {
				var ended []auth.Token
				registry := a.Credentials()
				if byID {
					ended, err = registry.RevokeToken(cmd.Context(), args[0])
				} else {
					ended, err = registry.RevokeApp(cmd.Context(), user, slug)
				}
				for _, t := range ended {
					printLines(cmd.OutOrStdout(), fmt.Sprintf("Revoked the token %s of %q for %s, in the state database %s.", t.ID, t.User, t.App, registry.Store.Name()))
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&slug, "app", "", "with --user, the `slug` whose tokens end")
	cmd.Flags().BoolVar(&all, "all", false, "with --user, end all their tokens and OAuth clients")
	return cmd
}

func revokeUser(cmd *cobra.Command, registry auth.Registry, user string) error {
	ended, err := registry.RevokeUser(cmd.Context(), user)
	if ended != (auth.Ended{}) {
		printLines(cmd.OutOrStdout(), fmt.Sprintf("Revoked of %q, in the state database %s: tokens %d, clients %d, console sessions and links %d.", user, registry.Store.Name(), ended.Tokens, ended.Clients, ended.Sessions))
	}
	return err
}
