package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/console"
	"github.com/postern/postern/internal/manifest"
)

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
				return errors.New("POSTERN_TOKEN stands for an assistant, and the console is for a person: unset it, and pass --user")
			}
			a, err := s.openAt(path)
			if err != nil {
				return err
			}
			defer a.Close()
			if err := a.CheckFiles(); err != nil {
				return err
			}
			s.manifest = path
			return console.Serve(cmd.Context(), a, console.Options{Port: port, Load: s.load, Ready: func(login, link string) {
				printLines(cmd.OutOrStdout(), fmt.Sprintf("Open this link to sign in as %s. It works once. Ctrl-C stops the console.\n\n  %s", approval.Quote(login), link))
			}})
		},
	}
	cmd.Flags().BoolVar(&sample, "demo", false, "show the sample shop, and ignore POSTERN_* variables")
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` of 127.0.0.1 (else a free one)")
	return cmd
}
