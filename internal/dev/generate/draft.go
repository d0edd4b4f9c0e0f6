package generate

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/dev/patch"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// Draft is the manifest as a plan would leave it.
type Draft struct {
	Text     []byte
	Manifest *manifest.Manifest
	Entity   *manifest.Entity // of the plan's table
	notes    []string
}

// Draft applies the plan to the manifest's text.
func (p *Plan) Draft() (*Draft, error) {
	j, before := p.job, p.job.Manifest
	d, err := j.apply(slices.Concat(p.steps, p.record))
	if err == nil && d.Manifest.Settings.RowScopeEnabled && !before.Settings.RowScopeEnabled {
		steps, note := keepOthersOpen(before, p.resource.Table.Name)
		d, err = j.apply(slices.Concat(steps, p.steps, p.record))
		if err == nil {
			d.notes = append(d.notes, note)
		}
	}
	if err != nil {
		return nil, refuse("The manifest was left alone, because it cannot take the entry:\n%v", err)
	}
	d.Entity = j.bind(d.Manifest).Entity(p.resource.Table.Name)
	return d, nil
}

// Review takes the findings that a draft would bring. It refuses if one is an error, and notes the warnings.
func (p *Plan) Review(d *Draft, findings []manifest.Finding) error {
	var faults []string
	for _, f := range findings {
		if closesOnPurpose(d.Entity, f) {
			continue
		}
		text := strings.TrimSpace(f.Path + ": " + f.Message + " " + f.Fix)
		if f.Severity == manifest.SeverityError {
			faults = append(faults, text)
		} else {
			d.notes = append(d.notes, "Warning: "+text)
		}
	}
	if len(faults) > 0 {
		return refuse("The manifest was left alone, because lint would find new errors in it:\n%s", strings.Join(faults, "\n"))
	}
	return nil
}

// closesOnPurpose reports whether a finding is only of a program or a scope that was left for a person to write.
func closesOnPurpose(e *manifest.Entity, f manifest.Finding) bool {
	if slices.ContainsFunc(e.Tools, func(t *manifest.Tool) bool { return t.Program == "" && f.Path == t.Path()+".program" }) {
		return true
	}
	return isUnscoped(e) && (f.Path == e.ScopePath() || e.Scope == nil && f.Path == e.ScopePath()+".soft_delete" ||
		e.Scope == nil && len(e.Tools) > 0 && f.Path == e.Tools[0].Path()+".entity" && strings.Contains(f.Message, "has no scope"))
}

func isUnscoped(e *manifest.Entity) bool {
	s := e.Scope
	return s == nil || !s.Exempt && !s.Narrows()
}

// keepOthersOpen is for the first scope entry, which switches row scope on and so would close every
// other table. Until now, each showed all its rows.
func keepOthersOpen(m *manifest.Manifest, table string) (steps []patch.Step, note string) {
	var kept []string
	for _, e := range m.Entities {
		reachesRows := slices.ContainsFunc(e.Tools, func(t *manifest.Tool) bool { return t.Kind != manifest.KindCustom })
		if reachesRows && !strings.EqualFold(e.Table, table) {
			steps = append(steps, patch.Step{Path: []string{"scope", e.Table}, Value: `{ "exempt": true }`})
			kept = append(kept, names.Quote(e.Table))
		}
	}
	note = "This is the manifest's first scope entry, so row scope is now on."
	if len(kept) > 0 {
		note += " The tables that showed every row were marked exempt, so that they still do: " + strings.Join(slices.Compact(kept), ", ") +
			". Tell the user to review that before adding users."
	}
	return steps, note
}

// apply returns the manifest with the steps taken.
func (j *Job) apply(steps []patch.Step) (*Draft, error) {
	text, err := patch.Apply(j.Text, steps)
	if err != nil {
		return nil, err
	}
	m, err := j.Parse(text)
	return &Draft{Text: text, Manifest: m}, err
}

// Notes returns the choices in a draft that a person should check.
func (p *Plan) Notes(d *Draft) []string { return slices.Concat(p.notes, d.notes) }
