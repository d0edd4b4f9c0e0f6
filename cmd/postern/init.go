package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/gateway"
)

func newInit(s *globalFlags) *cobra.Command {
	var opts scaffold.Options
	var noSample bool
	cmd := &cobra.Command{
		Use:   "init --db DSN --tables GLOBS",
		Short: "Write a manifest from a database's schema",
		Long: `Write a manifest from a database's schema, to --manifest or ./mcp.config.json.

Only the tables that --tables names are exposed, read-only unless --write names
them too. Columns that look like secrets are hidden, and those that look personal
are masked. A glob skips a framework's bookkeeping, session, queue and token tables.
Each choice is printed, and then what is left for you to decide. The database is
not changed.`,
		Example: `  postern init --db shop.db --tables '*'
  postern init --db shop.db --tables 'customer,invoice*' --write customer
  postern init --db saas.db --tables '*' --team-column account_id
  postern init --db shop.db --tables '*' --dev --force`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.db == "" && os.Getenv(scaffold.AppVariable) != "" {
				s.db = "${" + scaffold.AppVariable + "}"
			}
			if s.db == "" {
				return usageError("init needs --db: a SQLite path or a DSN. Without it, init reads " + scaffold.AppVariable + ", which is not set")
			}
			if len(opts.Tables) == 0 {
				return usageError("init needs --tables: the tables to expose, or '*' for all")
			}
			opts.Manifest, opts.DB = s.manifest, s.db
			if !noSample {
				opts.Sample = gateway.Sample
			}
			report, err := scaffold.Init(cmd.Context(), opts, gateway.ReadCatalog)
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), report)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&opts.Tables, "tables", nil, "expose the tables that match `GLOBS`, comma-separated or repeated")
	flags.StringArrayVar(&opts.Write, "write", nil, "add the tools that write, one row or many, for the exposed tables that match `GLOBS`")
	flags.StringVar(&opts.TeamColumn, "team-column", "", "keep tenants apart by `COLUMN`, in each table that has it and in their children")
	flags.BoolVar(&opts.Dev, "dev", false, "turn on run_test and generate_resource, which may then add any table")
	flags.BoolVar(&noSample, "no-sample", false, "read no rows, which otherwise show how times, booleans and numbers are stored")
	flags.BoolVar(&opts.Force, "force", false, "replace an existing manifest")
	return cmd
}
