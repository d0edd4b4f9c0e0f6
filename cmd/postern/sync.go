package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/drift"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/jsonedit"
	"github.com/postern/postern/internal/lint"
	"github.com/postern/postern/internal/manifest"
)

func newSync(s *globalFlags) *cobra.Command {
	var check, noSample bool
	var tables []string
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Bring the manifest up to the live schema",
		Long: `Bring the manifest up to the live schema, after a migration.

It follows new and dropped columns, types, enum values and keys, and keeps your
comments and choices. New columns arrive hidden, and new tables only with
--tables. The exit status is 1 if something is left for you to decide. The
database is not changed.`,
		Example: `  postern sync
  postern sync --tables 'refund*'
  postern sync --check --db testdata/ci.db`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			job, err := s.syncJob(cmd.Context())
			if err != nil {
				return err
			}
			job.Tables = tables
			if !noSample {
				job.Sample = func(connection string, tables []*catalog.Table) error {
					return gateway.Sample(cmd.Context(), job.Manifest.DSNs[connection], tables)
				}
			}
			result, err := job.Run()
			if err == nil && !check && len(result.Changes) > 0 {
				err = replaceManifest(job.Manifest.Path, job.Text, result.Text)
			}
			if err != nil {
				return fmt.Errorf("nothing was written: %w", err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), result.Report(!check))
			if err == nil && (len(result.Undecided) > 0 || check && result.HasDrift()) {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing, and exit with 1 if the manifest is behind")
	cmd.Flags().BoolVar(&noSample, "no-sample", false, "read no rows, which otherwise show how a new column's values are stored")
	cmd.Flags().StringArrayVar(&tables, "tables", nil, "also add the tables that match `GLOBS`, read-only; comma-separated or repeated")
	return cmd
}

func (s *globalFlags) syncJob(ctx context.Context) (*drift.Job, error) {
	path, err := manifest.Find(s.manifest)
	if err == nil && path == "" {
		err = manifest.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	job := &drift.Job{Fits: lint.Fits, Parse: func(text []byte) (*manifest.Manifest, error) {
		return manifest.Parse(path, text, manifest.Options{DB: s.db})
	}}
	job.Text, err = manifest.Read(path)
	if err != nil {
		return nil, err
	}
	job.Manifest, err = job.Parse(job.Text)
	job.Read = func(connection string) (*catalog.Catalog, error) {
		address := job.Manifest.DSNs[connection]
		if address == "" {
			return nil, errors.New(`the manifest has no such connection: add it to "connections", or pass --db`)
		}
		ctx, cancel := context.WithTimeout(ctx, job.Manifest.Settings.QueryTimeout())
		defer cancel()
		return gateway.ReadCatalog(ctx, address)
	}
	return job, err
}

func replaceManifest(path string, old, text []byte) error {
	if now, err := manifest.Read(path); err != nil || !bytes.Equal(now, old) {
		return errors.New("the manifest changed meanwhile, so run sync again")
	}
	return jsonedit.ReplaceFile(path, text, 0o644)
}
