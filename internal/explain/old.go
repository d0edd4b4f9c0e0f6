package explain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern/postern/internal/manifest"
)

const maxSavedBytes = 256 << 20

// Since compares the access of one user or, if login is "", of all with a file: a saved Report, or an older
// manifest. That is read as if it were in the present one's place, wherever it is kept.
func (x Explainer) Since(ctx context.Context, path, login string) (*Diff, error) {
	text, err := readSaved(path)
	if err != nil {
		return nil, err
	}
	old, err := x.older(ctx, path, text, login)
	if err != nil {
		return nil, err
	}
	_, wasUser := find(old.Users, userLogin, login)
	if login != "" && !wasUser && !old.EveryUser {
		return nil, fmt.Errorf("%s was saved for another user, so it says nothing of %q", path, login)
	}
	if login == "" && !old.EveryUser {
		login, wasUser = old.Users[0].Login, true
	}
	now, err := x.Report(ctx, login)
	if _, gone := errors.AsType[UnknownUser](err); gone && wasUser {
		now, err = &Report{Users: []User{{Login: login}}}, nil
	}
	if err != nil {
		return nil, err
	}
	if now.EveryUser && len(now.Users)+len(old.Users) == 0 {
		return nil, errors.New("no user can be listed, so there is nothing to compare: name one with --user")
	}
	return Compare(old, now), nil
}

func readSaved(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSavedBytes+1))
	if len(text) > maxSavedBytes {
		return nil, fmt.Errorf("%s is larger than 256 MiB", path)
	}
	return text, err
}

// withoutComments returns text with no comments or trailing commas. One that a manifest's parser refuses stays as it
// is, since a report may be larger than any manifest.
func withoutComments(text []byte) []byte {
	root, _, fault := manifest.ParseJSONC(text)
	if fault != nil {
		return text
	}
	root.Minimize()
	return root.Pack()
}

func (x Explainer) older(ctx context.Context, path string, text []byte, login string) (*Report, error) {
	var saved Report
	switch err := json.Unmarshal(withoutComments(text), &saved); {
	case saved.Format > Format:
		return nil, fmt.Errorf("%s has explain_format %d, and this build reads up to %d: upgrade Postern", path, saved.Format, Format)
	case saved.Format > 0 && (err != nil || saved.Users == nil || !saved.EveryUser && len(saved.Users) != 1):
		return nil, errors.Join(fmt.Errorf("%s is not as `postern explain --json` wrote it", path), err)
	case saved.Format > 0:
		return &saved, nil
	}
	variant, err := x.App.Variant(text)
	if faults, ok := errors.AsType[*manifest.Error](err); ok {
		for i := range faults.Findings {
			faults.Findings[i].File = path
		}
	}
	if err != nil {
		return nil, err
	}
	defer variant.Close()
	if m := variant.Manifest(); m.Namespaces == nil && m.Fields == nil && m.Connections == nil && !m.HasUsers() {
		return nil, fmt.Errorf("%s is neither a manifest nor the output of `postern explain --json`", path)
	}
	report, err := Explainer{variant, x.Surface}.Report(ctx, login)
	if _, unknown := errors.AsType[UnknownUser](err); unknown {
		return &Report{EveryUser: true}, nil
	}
	return report, err
}
