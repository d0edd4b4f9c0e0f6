package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/dev/install"
)

func newInstall(s *globalFlags) *cobra.Command {
	var o install.Options
	var printOnly bool
	clients := strings.Join(install.Clients(), ", ")
	cmd := &cobra.Command{
		Use:   "install CLIENT",
		Short: "Add this server to an MCP client's configuration",
		Long: `Install merges this server into a client's configuration, with a backup, once it has seen the command
answer. It carries over --manifest, --user, and a --db that holds no password. A project's own file
gets paths that hold in every clone and worktree; a user's file gets absolute ones.

Clients: ` + clients + `.`,
		Example: `  postern install cursor
  postern install claude-desktop --demo
  postern install codex --name shop-ana --user ana --print`,
		ValidArgs: install.Clients(),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return usageError("name one client: %s", clients)
			}
			o.Client, err = install.Find(args[0])
			if err != nil {
				return usageError("%w\nClients: %s", err, clients)
			}
			if o.Demo {
				if err := s.isolateDemo(cmd); err != nil {
					return err
				}
				if !cmd.Flags().Changed("name") {
					o.Name = "postern-demo"
				}
			}
			if err := install.CheckName(o.Name); err != nil {
				return wrongUsage{err}
			}
			o.Executable, err = os.Executable()
			if err != nil {
				return err
			}
			o.Manifest, o.User = s.manifest, s.user
			if cmd.Flags().Changed("db") {
				o.DB = s.db
			}
			if printOnly {
				return install.Print(cmd.OutOrStdout(), cmd.ErrOrStderr(), o)
			}
			return install.Run(cmd.Context(), cmd.OutOrStdout(), o)
		},
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the entry, and change nothing")
	cmd.Flags().BoolVar(&o.Demo, "demo", false, "install the sample shop, named postern-demo")
	cmd.Flags().BoolVar(&o.InProject, "project", false, "for codex, write the project's file in place of the user's")
	cmd.Flags().BoolVar(&o.Absolute, "absolute", false, "write this machine's paths, even in a project's file")
	cmd.Flags().StringVar(&o.Name, "name", "postern", "the server's `name` in the client")
	return cmd
}

// enterDirWith applies serve's --dir-with, by which an entry in a project's file finds the checkout that it is in.
func enterDirWith(cmd *cobra.Command, file string) error {
	if !cmd.Flags().Changed("dir-with") {
		return nil
	}
	if !filepath.IsLocal(file) {
		return usageError("--dir-with takes a file's path from the project's root, such as .mcp.json")
	}
	dir, err := install.DirWith(file)
	if err != nil {
		return err
	}
	return os.Chdir(dir)
}
