package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

func newMigrate(s *globalFlags) *cobra.Command {
	var asSQL bool
	var only string
	var accounts []string
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create Postern's own tables, and make them private",
		Long: `Create Postern's own tables: the journal in each connection that has a write
tool, and the state database. Other roles' grants on these tables are revoked,
and each is named. The account in the manifest's DSN keeps its access, as does
one that has just the grants that --print lists. A journal of the first release
gets the index by which a caller's entries are found.

Postern creates the tables by itself where its account may. Where it may
not, give the database's owner what --print prints.`,
		Example: `  postern migrate
  postern migrate --db postgres://owner@localhost/shop
  postern migrate --print --only main > postern.sql`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := s.load()
			if err != nil {
				return err
			} else if m.Path == "" {
				return manifest.ErrNotFound
			}
			var connections gateway.Connections
			defer connections.Close()
			migrations := connections.Migrations(m)
			picked := cmd.Flags().Changed("only")
			if picked {
				migrations, err = migrationsNamed(migrations, only)
				if err != nil {
					return err
				}
			}
			var failures []error
			for _, mg := range migrations {
				mg.Accounts = slices.Concat(accounts, mg.Accounts)
				var text string
				var err error
				switch {
				case !asSQL:
					var report []string
					report, err = mg.Apply(cmd.Context())
					text = strings.Join(report, "\n")
				case mg.Private && !picked: // which keeps the script in one dialect
					text = "-- The state database is a SQLite file that Postern creates by itself.\n"
				default:
					text, err = mg.Script()
				}
				printLines(cmd.OutOrStdout(), text)
				failures = append(failures, err)
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().BoolVar(&asSQL, "print", false, "print the SQL and the grants, without connecting")
	cmd.Flags().StringVar(&only, "only", "", "take only the connection `NAME`, or \"state\" for the state database")
	cmd.Flags().StringArrayVar(&accounts, "account", nil, "an account `NAME` that Postern serves with, which keeps its access; may be repeated")
	return cmd
}

func migrationsNamed(all []gateway.Migration, name string) ([]gateway.Migration, error) {
	var known []string
	for _, mg := range all {
		known = append(known, names.Quote(mg.Name))
	}
	all = slices.DeleteFunc(all, func(mg gateway.Migration) bool { return mg.Name != name })
	if len(all) == 0 {
		return nil, usageError("--only %s is neither a connection with a write tool nor the state database; use one of %s", names.Quote(name), strings.Join(known, ", "))
	}
	return all, nil
}
