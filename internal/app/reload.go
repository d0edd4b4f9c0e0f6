package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/watch"
)

// load applies the manifest's file, unless its text is the one last read.
func (a *App) load() (changed bool, err error) {
	data, err := manifest.Read(a.opts.Path)
	sum := sha256.Sum256(data)
	if sum == a.seen {
		return false, nil
	}
	a.seen = sum
	if err != nil {
		return false, err
	}
	m, err := manifest.Parse(a.opts.Path, data, a.opts.Manifest)
	if err == nil && a.current.Load() != nil {
		err = checkFiles(m)
		if err != nil {
			a.seen = [32]byte{} // the same text may do once the file is there
		}
	}
	if err != nil {
		return false, err
	}
	a.apply(m)
	return true, nil
}

// OnReload has f called after each new manifest. It must be called before Watch.
func (a *App) OnReload(f func()) { a.listeners = append(a.listeners, f) }

// Reload reads the manifest again. A broken one is reported, and the last good one stays.
func (a *App) Reload() {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	changed, err := a.load()
	if changed || err != nil {
		a.Metrics.Reload(changed)
	}
	if err != nil {
		a.fault.Store(&err)
	}
	if broken, ok := errors.AsType[*manifest.Error](err); ok {
		for _, finding := range broken.Findings {
			a.Log.Error("keeping the last good manifest: " + finding.String())
		}
	} else if err != nil {
		a.Log.Error("keeping the last good manifest: " + err.Error())
	}
	if changed {
		a.Log.Info("reloaded the manifest")
		a.ReportFindings()
		for _, f := range a.listeners {
			f()
		}
	}
}

// ManifestFault returns why the manifest's file could not be loaded, for as long as an older one stays in use.
func (a *App) ManifestFault() error {
	if fault := a.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// ReportFindings logs the first few faults of the manifest in use, such as why a tool is closed.
func (a *App) ReportFindings() {
	const most = 5
	findings := a.Manifest().Findings
	for _, finding := range findings[:min(len(findings), most)] {
		finding.Fix = ""
		a.Log.Warn(finding.String())
	}
	if len(findings) > 0 {
		a.Log.Warn("run `postern lint` for every finding and its fix", "findings", len(findings))
	}
}

// Watch reloads the manifest whenever it changes, until ctx ends.
func (a *App) Watch(ctx context.Context) {
	if path := a.Manifest().Path; path != "" {
		watch.Run(ctx, watch.Target{Every: 100 * time.Millisecond, Paths: func() []string { return []string{path} }, Changed: a.Reload})
	}
}
