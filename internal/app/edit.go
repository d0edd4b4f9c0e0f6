package app

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/jsonedit"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
)

// Edit is one turn at changing the manifest's file.
type Edit struct {
	// Text is the file as it was when the turn began.
	Text []byte
	// Session is the process's own caller, under the manifest that Text holds.
	Session *gateway.Session
	app     *App
}

var errChanged = &refusal.Error{Code: refusal.Setup, Message: "The manifest changed during this call, so it was left alone. Call again."}

// Edit runs work, one turn at a time, on the file as it is now rather than as it was last loaded. It
// refuses if that does not load, or no longer gives the caller the developer tools.
func (a *App) Edit(ctx context.Context, client string, work func(*Edit) error) error {
	if a.opts.Path == "" {
		return &refusal.Error{Code: refusal.Setup, Message: "There is no manifest to add to. Tell the user to run `postern init --db DSN --tables GLOBS --dev`, and then to restart this server."}
	}
	a.editing.Lock()
	defer a.editing.Unlock()
	e := &Edit{app: a}
	var err error
	e.Text, err = manifest.Read(a.opts.Path)
	if err == nil {
		_, err = e.Parse(e.Text)
	}
	if err != nil {
		return &refusal.Error{Code: refusal.Setup, Message: fmt.Sprintf("The manifest on disk does not load, so it was left alone. Tell the user to mend it:\n%v", err)}
	}
	a.Reload()
	e.Session, err = a.Session(ctx, client)
	if err != nil {
		return err
	}
	if !a.hasLoaded(e.Text) {
		return errChanged
	}
	if denial := a.DenyDev(e.Session); denial != nil {
		return &refusal.Error{Code: refusal.Setup, Message: "The manifest has changed, and was left alone: " + denial.Detail + "."}
	}
	return work(e)
}

// ReadManifest loads the file as it is now, and applies nothing.
func (a *App) ReadManifest() (*manifest.Manifest, error) {
	return manifest.Load(a.opts.Path, a.opts.Manifest)
}

func (a *App) hasLoaded(text []byte) bool {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	return a.seen == sha256.Sum256(text)
}

// Parse loads text as a reload would.
func (e *Edit) Parse(text []byte) (*manifest.Manifest, error) {
	m, err := manifest.Parse(e.app.opts.Path, text, e.app.opts.Manifest)
	if err != nil {
		return nil, err
	}
	return m, checkFiles(m)
}

// Commit replaces the file, unless it changed during the turn. The new manifest is live when it returns.
func (e *Edit) Commit(text []byte) error {
	path := e.app.opts.Path
	if now, err := manifest.Read(path); err != nil || !bytes.Equal(now, e.Text) {
		return errChanged
	}
	if err := jsonedit.ReplaceFile(path, text, 0o644); err != nil {
		return &refusal.Error{Code: refusal.Setup, Message: fmt.Sprintf("The manifest cannot be written, and is as it was: %v. Tell the user.", err)}
	}
	e.app.Reload()
	return nil
}
