package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/gateway/internal/custom"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

// Unapproved is the error of a write that a person must approve. Nothing was kept, and no transaction is open.
type Unapproved struct {
	// Tool is the manifest's or a built-in one, also where a compact tool stands for it.
	Tool, Resource string
	Table          string // that of the Resource, or of a batch's first step
	Op             Op
	Team           *policy.Team // nil unless the call names one, or undoes a change in one
	// Approvers are the programs that whoever approves must hold. With any, that is not the caller.
	Approvers []string
	// Reasons are the messages of the rules by which it waits.
	Reasons []string
	// Sample holds the first rows of an import, masked like the preview.
	Sample []json.RawMessage
	// Preview is what a dry run gives: JSON, as the caller may see it. Shown is the part of it that a person decides on.
	Preview, Shown []byte
	// Fingerprint stands for the caller's rights, the arguments and the rows as the write finds them. It is
	// made from hidden values too, so it must never reach an agent.
	Fingerprint string
	accepted    []string
}

// Matches reports whether this is still the write that a person was shown under a fingerprint.
func (u *Unapproved) Matches(fingerprint string) bool {
	return fingerprint == u.Fingerprint || slices.Contains(u.accepted, fingerprint)
}

func (*Unapproved) Error() string { return "the write needs a person's approval" }

// Approved returns a session in which the write with that fingerprint may be kept.
func (s *Session) Approved(fingerprint string) *Session {
	approved := *s
	approved.approved = fingerprint
	return &approved
}

// needsPerson reports whether a write needs more than confirm. A rehearsal keeps nothing, so it does not.
// One that a person is deciding on stays bound to what they saw, even if the manifest no longer asks for that.
func (s *Session) needsPerson(waits bool) bool {
	return s.review != nil || s.approved != "" || waits && !s.rehearsal
}

// because notes the tools whose specs have the write wait.
func (u *Unapproved) because(tools []*manifest.Tool) *Unapproved {
	u.Approvers = policy.Approvers(tools)
	for _, tool := range tools {
		for _, clause := range tool.ApprovalIf {
			if clause.Message != "" && !slices.Contains(u.Reasons, clause.Message) {
				u.Reasons = append(u.Reasons, clause.Message)
			}
		}
	}
	return u
}

// Who names, for a sentence, the person who must approve. approvers may be empty.
func Who(approvers []string) string {
	switch len(approvers) {
	case 0:
		return "a person"
	case 1:
		return "a second person who holds the program " + names.Quote(approvers[0])
	}
	return "a second person who holds the programs " + names.QuoteAll(approvers)
}

// fingerprintOf stands for a caller's rights and a tool, with whatever else an approval covers. Who may approve
// is part of it, so that the caller's own approval never serves a write that has come to need another's.
func (s *Session) fingerprintOf(tool string, awaits []*manifest.Tool, covered ...[]byte) string {
	sum, caller := sha256.New(), s.caller
	role := ""
	if s.team != nil {
		role = s.team.Role
	}
	sum.Write(fmt.Appendf(nil, "%q\n", [][]string{
		{caller.Login, caller.ID, role, tool}, slices.Sorted(slices.Values(caller.Groups)),
		slices.Sorted(slices.Values(caller.Programs)), slices.Sorted(slices.Values(caller.Units)),
	}))
	if len(caller.Attributes) > 0 {
		sum.Write(fmt.Appendf(nil, "%q\n", caller.Attributes))
	}
	if approvers := policy.Approvers(awaits); approvers != nil {
		sum.Write(fmt.Appendf(nil, "approvers %q\n", approvers))
	}
	for _, part := range covered {
		sum.Write(append(part, '\n'))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// fingerprints returns those that approve a change. The first is the one that a new approval gets.
func (c *call) fingerprints(request string, ch *journal.Change) (all []string) {
	rows := [][]byte{write.Fingerprint(ch)}
	if ch.Op != journal.OpBatch && (!ch.Op.IsBulk() || ch.Op == journal.OpImport) {
		rows = append(rows, write.WholeRowFingerprint(ch))
	}
	for _, sum := range rows {
		all = append(all, c.session.fingerprintOf(c.ToolName, c.Awaits, []byte(request), sum, []byte(ch.Op), c.session.placeOf(c.Tool)))
	}
	return all
}

// fingerprint stands for a custom tool's call: its arguments as they will run, and what they run in.
func (g *Grant) fingerprint(plan *custom.Call, awaits []*manifest.Tool) (string, error) {
	s := g.session
	arguments, err := plan.JSON(true)
	if err != nil {
		return "", err
	}
	handler, err := json.Marshal(s.m.Handlers[g.tool.Handler])
	return s.fingerprintOf(g.tool.ID, awaits, []byte(write.Digest(s.team)), arguments, []byte(g.tool.Handler), handler, s.placeOf(g.tool)), err
}

// placeOf names a tool's database, without the account: an approver may start Postern with another --db.
// An undo has no tool, and needs none, since its change is in one database only.
func (s *Session) placeOf(tool *manifest.Tool) []byte {
	if tool == nil {
		return nil
	}
	address := s.m.DSNs[tool.Database]
	if path := dsn.SQLitePath(address); path != "" {
		resolved, _ := filepath.EvalSymlinks(path) // if that fails, so does the write
		return []byte(resolved)
	}
	if server, err := dsn.Parse(address); err == nil {
		return []byte(server.Place())
	}
	return []byte(address)
}
