package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/jsonedit"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// Options say what Init writes, and where.
type Options struct {
	Manifest string // "" means ./mcp.config.json
	DB       string
	// Each element of Tables and Write is a table's name, or globs with commas between them.
	Tables, Write []string
	// TeamColumn, unless "", scopes by team each table that has it.
	TeamColumn string
	Dev, Force bool
	// Sample, unless nil, fills in the samples of the tables that are exposed.
	Sample func(ctx context.Context, dsn string, tables []*catalog.Table) error
}

// Init writes a manifest from the schema that read returns, and returns an account of its choices that is
// safe for a terminal. If it fails, the file is as it was.
func Init(ctx context.Context, opts Options, read func(ctx context.Context, dsn string) (*catalog.Catalog, error)) (report string, err error) {
	shown := cmp.Or(opts.Manifest, manifest.FileName)
	path, err := filepath.Abs(shown)
	if err != nil {
		return "", fmt.Errorf("locating the manifest: %w", err)
	}
	// Loading refuses a malformed DSN without printing it.
	empty, err := manifest.Empty(manifest.Options{DB: opts.DB})
	if err != nil {
		return "", err
	}
	address := empty.DSNs[empty.Database]
	if isSameFile(path, dsn.SQLitePath(address)) {
		return "", fmt.Errorf("%s is the database itself: give --manifest another path", names.Quote(shown))
	}
	live, err := read(ctx, address)
	if err != nil {
		return "", fmt.Errorf("reading the database's schema: %w", err)
	}
	if chosen, err := selectTables(live, Recognize(live), opts.Tables, opts.Write); err == nil && opts.Sample != nil { // newDraft tells of a fault
		if err := opts.Sample(ctx, address, slices.DeleteFunc(slices.Clone(live.Tables), func(t *catalog.Table) bool { return !chosen.exposed[t] })); err != nil {
			return "", fmt.Errorf("sampling rows: %w", err)
		}
	}
	d, err := newDraft(live, path, address, opts)
	if err != nil {
		return "", err
	}
	content := d.json()
	if err := verify(path, content, address); err != nil {
		return "", fmt.Errorf("nothing was written, because the manifest would not load:\n%w", err)
	}
	write := jsonedit.CreateFile
	if opts.Force {
		write = jsonedit.ReplaceFile
	}
	switch err := write(path, content, 0o644); {
	case errors.Is(err, fs.ErrExist) && !opts.Force:
		return "", fmt.Errorf("%s already exists: pass --force to replace it, or --manifest to write elsewhere", names.Printable(shown))
	case err != nil:
		return "", fmt.Errorf("writing the manifest: %w", err)
	}
	return d.report(shown), nil
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// verify loads content as serve would, given the variables that the report asks for.
func verify(path string, content []byte, dsn string) error {
	variables := map[string]string{passwordVariable: "", dsnVariable: dsn}
	m, err := manifest.Parse(path, content, manifest.Options{Getenv: func(name string) (string, bool) {
		if text, ok := variables[name]; ok {
			return text, true
		}
		return os.LookupEnv(name)
	}})
	if err == nil && len(m.Findings) > 0 {
		return &manifest.Error{Findings: m.Findings}
	}
	return err
}
