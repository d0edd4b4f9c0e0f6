package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/dev/generate"
	"github.com/postern/postern/internal/lint"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// This file holds the tools with which an agent looks at the manifest that it is building.

func denyManifestTools(s *Set) *policy.Denial {
	if s.m.Path == "" {
		return &policy.Denial{Reason: policy.Closed, Detail: "there is no manifest"}
	}
	return denyDev(s)
}

// restartNote is for a client that never lists its tools again, and "" for any other.
func (s *Set) restartNote() string {
	if strings.HasPrefix(strings.ToLower(s.session.Client()), "codex") {
		return "Codex lists tools only when it starts. For a tool that the manifest has gained, tell the user to restart it."
	}
	return ""
}

func defineListUnexposed(*Set) definition {
	return definition{
		description: "List the database's tables and views that the manifest does not have yet, for generate_resource to add. It reads no row.",
		input:       []property{text("search", "Part of a name."), offsetProperty},
		output: []property{
			integer("total", "").needed(), integer("next_offset", "Present if there is more."),
			array("tables", "", object("", "",
				text("name", "").needed(), integer("columns", "").needed(),
				boolean("allowed", "Whether dev.generate covers it. If not, generate_resource only proposes.").needed(),
				text("obstacle", "Why it cannot be added."))).needed(),
		},
	}
}

func runListUnexposed(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	search, offset := a.text("search"), a.scalar("offset", value.Integer).Int()
	if err := a.doneStrictly(); err != nil {
		return nil, err
	}
	live, err := s.session.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	var entries [][]byte
	for _, t := range generate.Unexposed(s.m, live, search) {
		entries = append(entries, value.NewObject(64).Text("name", t.Name).Int("columns", t.Columns).
			Raw("allowed", fmt.Append(nil, t.Allowed)).TextIfAny("obstacle", t.Obstacle).JSON())
	}
	return listPage("tables", entries, offset, s.m.Settings.MaxResultBytes, func(o *value.Object) { o.Int("total", len(entries)) })
}

func defineLintManifest(*Set) definition {
	return definition{
		description: "Check the manifest's file as it is now, and against the live schema, as `postern lint` does. Call it after each edit: " +
			"a file that does not load leaves the last good one in use. Each finding has its line and, where there is one, the fix.",
		input: []property{offsetProperty},
		output: []property{
			boolean("ok", "There is no error.").needed(), integer("errors", "").needed(), integer("warnings", "").needed(),
			array("findings", "Errors first.", object("", "")).needed(), integer("next_offset", "Present if there is more."),
		},
	}
}

func runLintManifest(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	offset := a.scalar("offset", value.Integer).Int()
	if err := a.doneStrictly(); err != nil {
		return nil, err
	}
	report, limit := lint.Check(ctx, s.app.ReadManifest, lint.Options{}), s.m.Settings.MaxResultBytes
	var entries [][]byte
	for _, severity := range []manifest.Severity{manifest.SeverityError, manifest.SeverityWarning} {
		for _, f := range report.Findings {
			if f.Severity == severity {
				entries = append(entries, findingJSON(f, limit-len(`{"ok":false,"errors":10000,"warnings":10000,"findings":[],"next_offset":10000}`)))
			}
		}
	}
	return listPage("findings", entries, offset, limit, func(o *value.Object) {
		o.Raw("ok", fmt.Append(nil, report.OK)).Int("errors", report.Errors).Int("warnings", report.Warnings)
	})
}

// findingJSON halves a finding's texts until it fits in room.
func findingJSON(f manifest.Finding, room int) []byte {
	half := func(text string) string { return strings.ToValidUTF8(text[:len(text)/2], "") }
	for f.File = ""; ; f.Fix, f.Message, f.Path = "", half(f.Message), half(f.Path) {
		encoded, _ := json.Marshal(f) // texts and a number always encode
		if len(encoded) <= room || f.Message == "" {
			return encoded
		}
	}
}
