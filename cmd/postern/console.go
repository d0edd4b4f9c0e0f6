package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/console"
	"github.com/postern/postern/internal/manifest"
)

var errAssistant = errors.New("POSTERN_TOKEN stands for an assistant, and the console is for a person: unset it, and pass --user")

func newConsole(s *globalFlags) *cobra.Command {
	var sample bool
	var port uint16
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Review, undo, approve and revoke in a browser",
		Long: `Console serves web pages on loopback, and prints a link that signs one browser in, once.
It acts as its user, whose rows and masks apply. It runs until it is interrupted.`,
		Example: `  postern console --user ana
  postern console --demo`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.queueStderr()
			path, err := s.manifestToServe(cmd, sample, "")
			switch {
			case err != nil:
				return err
			case path == "":
				return manifest.ErrNotFound
			case os.Getenv("POSTERN_TOKEN") != "":
				return errAssistant
			}
			a, err := s.openAt(path)
			if err != nil {
				return err
			}
			defer a.Close()
			if err := a.CheckFiles(); err != nil {
				return err
			}
			return console.Serve(cmd.Context(), a, console.Options{Port: port, Ready: func(login, link string) {
				printLines(cmd.OutOrStdout(), fmt.Sprintf("Open this link to sign in as %s. It works once. Ctrl-C stops the console.\n\n  %s", approval.Quote(login), link))
			}})
		},
	}
	cmd.Flags().BoolVar(&sample, "demo", false, "show the sample shop, and ignore POSTERN_* variables")
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` of 127.0.0.1 (else a free one)")
	cmd.AddCommand(newConsoleLink(s))
	return cmd
}

func newConsoleLink(s *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "link --user LOGIN",
		Short: "Print a link that signs a user in to the hosted console",
		Long: `The link works once, within 15 minutes, at any replica. It needs settings.console and settings.public_base_url.
Whoever opens it acts as the user, so send it where no program previews links.`,
		Example: `  postern console link --user ana`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case s.subject(cmd) == "":
				return usageError("a link needs --user")
			case os.Getenv("POSTERN_TOKEN") != "":
				return errAssistant
			}
			return s.withApp(func(a *app.App) error {
				link, err := console.Link(cmd.Context(), a, s.subject(cmd))
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
				}
				return err
			})
		},
	}
}
