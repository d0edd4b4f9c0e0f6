package lint

import (
	"os"
	"slices"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

func (l *linter) checkApprovals() {
	m := l.m
	if argv := m.Settings.ApprovalCommand; len(argv) > 0 {
		if _, err := (process.Command{Argv: argv, Dir: m.Dir, Env: os.Environ()}).Find(); err != nil {
			l.fail("settings.approval_command", "", "Nobody would be told of a write that waits. %v", err)
		}
	}
	for _, tool := range m.Tools {
		if !tool.Waits() || tool.Closed != "" {
			continue
		}
		l.checkApprovers(tool)
		if tool.Kind == manifest.KindCRUD {
			l.checkWaysRound(tool)
			continue
		}
		for _, clause := range tool.ApprovalIf {
			l.checkRowlessClause(tool, clause)
		}
	}
}

func (l *linter) checkApprovalClause(c binder.Checked) {
	if expr.Is(c.X, false) {
		l.warn(c.Path, "", "The rule is always false, so no call waits.")
	}
}

// checkRowlessClause is for a custom or a batch tool.
func (l *linter) checkRowlessClause(tool *manifest.Tool, clause *manifest.Clause) {
	bound, err := binder.Test(clause, binder.Env{})
	if err != nil {
		l.fail(clause.Path, "", "%v Until it is mended, every call of %s waits.", err, names.Quote(tool.ID))
		return
	}
	for _, mention := range bound.Mentions {
		l.checkMention(clause, mention)
	}
	if _, decided := binder.Decided(manifest.Rule{clause}, new(policy.Caller).In(nil)); !decided {
		l.warn(clause.Path, "Test only the caller, or move the rule to a crud tool.", "A %s tool has no row to test, so a call waits unless the caller alone makes the rule false.", tool.Kind)
	}
}

// checkApprovers warns of a write that nobody could approve, where the manifest lists everyone.
func (l *linter) checkApprovers(tool *manifest.Tool) {
	m, path := l.m, tool.Path()+".approver_program"
	if tool.ApproverProgram == "" || m.Identity != (manifest.Identity{}) {
		return
	}
	if !m.HasUsers() {
		l.warn(path, `Add "users".`, "The manifest has no users, so there is no second person to approve a call of %s.", names.Quote(tool.ID))
		return
	}
	var holders, seeing int
	for login := range m.Users {
		if c := policy.Static(m, login); c.Holds(tool.ApproverProgram) {
			holders++
			if policy.Permit(m, c, tool) == nil || tool.Kind == manifest.KindBatch || tool.Kind == manifest.KindCRUD && len(policy.Readers(m, c, tool.Entity)) > 0 {
				seeing++
			}
		}
	}
	if holders > 0 && seeing == 0 {
		l.warn(path, "Give them the tool or, for a crud tool, one that reads its table.", "Nobody who holds %s can see a call of %s, and so none can be approved.",
			names.Quote(tool.ApproverProgram), names.Quote(tool.ID))
	}
}

// checkWaysRound warns of another tool, under the same program, that makes the same write and does not wait, or
// not for a second person.
func (l *linter) checkWaysRound(tool *manifest.Tool) {
	at := slices.IndexFunc(tool.Entity.Tools, func(other *manifest.Tool) bool {
		// A row that was created small can be made large.
		alike := other.Verb.Does(tool.Verb) || tool.ApprovalIf != nil && tool.Verb.Creates() && other.Verb.Updates()
		laxer := !other.Waits() || tool.ApproverProgram != "" && other.ApproverProgram == ""
		return alike && laxer && other.Closed == "" && other.Program == tool.Program
	})
	if at >= 0 {
		other := tool.Entity.Tools[at]
		l.warn(other.Path(), "Give it the same approval keys, or another program.", "Tool %s can bring about what %s needs an approval for.", names.Quote(other.ID), names.Quote(tool.ID))
	}
}
