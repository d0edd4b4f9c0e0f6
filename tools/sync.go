package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/drift"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/lint"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

func defineSyncManifest(*Set) definition {
	return definition{
		description: "After a migration, bring the manifest's tables up to the live schema, as `postern sync` does: columns, types, enum values and keys. " +
			"New columns arrive hidden. It touches only the tables that dev.generate covers, and adds none.",
		input: []property{boolean("dry_run", "Show what would change, and keep nothing.")},
		output: []property{
			boolean("written", "").needed(), integer("undecided", "How many things only a person can settle.").needed(), text("output", "").needed(),
		},
		effect: alters,
	}
}

func runSyncManifest(ctx context.Context, s *Set, a *arguments) (encoded []byte, err error) {
	dryRun := a.flag("dry_run")
	if err := a.doneStrictly(); err != nil {
		return nil, err
	}
	err = s.app.Edit(ctx, s.session.Client(), func(edit *app.Edit) error {
		live, err := edit.Session.Catalog(ctx)
		if err != nil {
			return err
		}
		m, passedOver := edit.Session.Manifest(), false
		job := drift.Job{
			Manifest: m, Text: edit.Text, Parse: edit.Parse, Fits: lint.Fits,
			Read: func(string) (*catalog.Catalog, error) { return live, nil },
			Covers: func(table string) bool {
				covered := scaffold.Matches(m.Dev.Generate, table)
				for _, e := range m.Entities {
					covered = covered && (e.Table != table || e.Connection == m.Database)
				}
				passedOver = passedOver || !covered
				return covered
			},
		}
		result, err := job.Run()
		if err != nil {
			return refusal.Setup.Errorf("Nothing was written: %v", err)
		}
		written := !dryRun && len(result.Changes) > 0
		if written {
			if err := edit.Commit(result.Text); err != nil {
				return err
			}
		}
		output := result.Report(written)
		if passedOver {
			output = "Tables outside dev.generate, or on another connection, were not looked at: `postern sync` takes those.\n\n" + output
		}
		if written {
			output = strings.TrimSpace(output + "\n" + s.staleListNote(ctx))
		}
		cell := value.AppendString(nil, output)
		if room := m.Settings.MaxResultBytes - len(`{"written":false,"undecided":10000,"output":}`); len(cell) > room {
			cell = value.AppendCut(nil, output, room)
		}
		encoded = value.NewObject(256).Raw("written", fmt.Append(nil, written)).Int("undecided", len(result.Undecided)).Raw("output", cell).JSON()
		return nil
	})
	return encoded, err
}
