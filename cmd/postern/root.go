package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/metrics"
	"github.com/postern/postern/internal/version"
)

// globalFlags holds the flags that every command takes, with their variables applied.
type globalFlags struct {
	manifest, db, user string
	root               *cobra.Command
	// Only serve sets these.
	logFormat logFormat
	metrics   *metrics.Registry
}

// queueStderr is for a command that serves, whose calls must not wait for someone to read its log.
func (s *globalFlags) queueStderr() { s.root.SetErr(newLogQueue(os.Stderr, s.logFormat)) }

func (s *globalFlags) logger() *slog.Logger {
	return s.logFormat.logger(s.root.ErrOrStderr())
}

func newRoot(started *bool) *cobra.Command {
	s := &globalFlags{}
	root := &cobra.Command{
		Use:   "postern",
		Short: "A guarded way for AI agents into your database and tests, over MCP",
		Long: `Postern gives AI agents a guarded way into your database and tests, over MCP.

The exit status is 0 when done, 1 when refused or failed, and 2 for wrong usage.
A token in POSTERN_TOKEN names the caller, and wins over --user.`,
		Example: `  postern demo
  postern init --db shop.db --tables '*' --write orders
  postern serve`,
		Version:       version.Read().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"manifest", "db", "user"} {
				// Most likely an unset shell variable, which must not mean the default user or database.
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return usageError("--%s is empty", name)
				}
			}
			s.manifest = cmp.Or(s.manifest, os.Getenv("POSTERN_MANIFEST"))
			s.db = cmp.Or(s.db, os.Getenv("POSTERN_DB"))
			s.user = cmp.Or(s.user, os.Getenv("POSTERN_USER"))
			err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			*started = err == nil
			return err
		},
	}
	s.root = root
	flags := root.PersistentFlags()
	flags.StringVar(&s.manifest, "manifest", "", "the manifest's `path` (else POSTERN_MANIFEST, ./mcp.config.json, ./app/config/mcp.config.json)")
	flags.StringVar(&s.db, "db", "", "a `DSN` that replaces the default connection: a SQLite path, postgres://… or mysql://… (else POSTERN_DB)")
	flags.StringVar(&s.user, "user", "", "the caller's `login` (else POSTERN_USER, auth.local_user)")
	root.AddCommand(
		newDemo(), newServe(s), newInit(s), newLint(s), newSync(s), newTools(s), newCall(s), newSQL(s), newExplain(s), newTest(s),
		newAudit(s), newUndo(s), newApprove(s), newMigrate(s), newToken(s), newClients(s), newConsole(s), newInstall(s), newDoctor(s), newVersion(),
	)
	addCompletion(root, s)
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	return root
}

// run returns the exit status: 0 done, 1 refused or failed, 2 wrong usage.
func run(ctx context.Context, args []string) int {
	var started bool
	root := newRoot(&started)
	root.SetArgs(args)
	out := &checkedWriter{Writer: os.Stdout}
	root.SetOut(out)
	cmd, err := root.ExecuteContextC(ctx)
	stderr := root.ErrOrStderr()
	queued, _ := stderr.(*logQueue)
	if queued != nil {
		defer queued.Flush()
	}
	err = cmp.Or(err, out.err)
	if err == nil {
		return 0
	}
	_, misused := errors.AsType[wrongUsage](err)
	if queued != nil && queued.format == logJSON && !misused {
		logJSON.logger(stderr).Error("cannot serve", "error", err)
	} else if !errors.Is(err, errReported) {
		printLines(stderr, "postern: "+err.Error())
	}
	if misused || !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

// errReported fails a command that has said why already.
var errReported = errors.New("failed")

type wrongUsage struct{ error }

func usageError(format string, args ...any) error { return wrongUsage{fmt.Errorf(format, args...)} }

// load finds and loads the manifest.
func (s *globalFlags) load() (*manifest.Manifest, error) {
	path, err := manifest.Find(s.manifest)
	if err != nil {
		return nil, err
	}
	return manifest.Load(path, manifest.Options{DB: s.db})
}

// openAt starts Postern on the manifest at path, or on none.
func (s *globalFlags) openAt(path string) (*app.App, error) {
	return app.Open(app.Options{
		Path: path, Manifest: manifest.Options{DB: s.db}, User: s.user, Token: os.Getenv("POSTERN_TOKEN"), Dev: true,
		Log: s.logger(), Metrics: s.metrics,
	})
}

// withSession runs a command's work as the process's caller, who may be nobody.
func (s *globalFlags) withSession(cmd *cobra.Command, work func(*app.App, *gateway.Session) error) error {
	return s.withApp(func(a *app.App) error {
		session, err := a.Session(cmd.Context(), "cli")
		if err != nil {
			return err
		}
		return work(a, session)
	})
}
