package gateway

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/gateway/internal/custom"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

// Arguments are a call's, as the agent gave them. They are read only once the tool is permitted.
type Arguments interface {
	// Team returns the slug of the team that the call names, or "".
	Team() (string, error)
	// Decode reads the rest.
	Decode(*manifest.Tool) (Request, error)
}

// Request is what an agent asks of a tool. Exactly one field is set.
type Request struct {
	Read   query.Request
	SQL    *query.SQL
	Write  write.Request
	Batch  *Batch
	Custom *custom.Request
}

// ErrNotPermitted means that the caller does not have the tool. To an agent it must read as if there were none.
var ErrNotPermitted = errors.New("the caller may not use the tool")

// Call is the whole way of a call to one of the manifest's tools:
//
//	caller → permit → decode → plan → render → execute + journal → mask → encode
//
// It returns the result's JSON. An error is ErrNotPermitted, a *refusal.Error, an *Unapproved or an internal fault.
func (s *Session) Call(ctx context.Context, tool *manifest.Tool, args Arguments) (result []byte, err error) {
	// Permit: the tool, and then the team.
	grant, err := s.permit(ctx, tool, args)
	if err != nil {
		return nil, err
	}
	// Decode.
	request, err := args.Decode(tool)
	if err != nil {
		return nil, err
	}
	mode := reading
	switch {
	case request.Custom != nil:
		return grant.runCustom(ctx, *request.Custom)
	case request.Batch != nil: // whose steps each take this way, inside one commit
		return grant.runBatch(ctx, request.Batch)
	case request.SQL != nil:
		mode = snapshot
	case request.Write != nil:
		mode = writing
		if err := checkControls(request.Write.Controls(), policy.NeedsConfirm(s.m, tool)); err != nil {
			return nil, err
		}
	}
	err = grant.session.connect(ctx, tool.Database, tool, mode, func(c *call) error {
		run := func(plan query.Plan, err error) error {
			if err == nil {
				err = c.CheckTimes()
			}
			if err == nil {
				result, err = plan.Run(c.Call)
			}
			return err
		}
		if request.SQL != nil { // which binds the rule of each table that it names
			return run(request.SQL.Plan(c.Access))
		}
		// Bind the caller's row rule to the schema.
		view, err := c.open()
		if err != nil {
			return err
		}
		// Plan, with no database. Then render, execute, mask and encode.
		if mode == reading {
			return run(request.Read.Plan(view))
		}
		plan, err := request.Write.Plan(view)
		if err == nil {
			result, err = c.commit(task{
				Control: request.Write.Controls(), view: view, waits: policy.WaitsBySetting(s.m, tool),
				digest: func() string { return request.Write.Digest(c.Team) },
				apply:  func(tx *write.Tx) (*journal.Change, error) { return applyChecked(tx, plan) },
			})
		}
		return err
	})
	return result, err
}

// Grant is the right to make one call to one tool. Only Session.Call makes one, and it has no way to a row that
// another package could take.
type Grant struct {
	session *Session
	tool    *manifest.Tool
}

// Tool returns the tool that is granted.
func (g *Grant) Tool() *manifest.Tool { return g.tool }

// Caller returns who acts.
func (g *Grant) Caller() *policy.Caller { return g.session.caller }

// Client returns the name of the assistant through which they do.
func (g *Grant) Client() string { return g.session.client }

var errTeamNotFound = refusal.NotFound.Errorf("Team not found. Call list_teams to see the slugs of the teams that you belong to.")

// permit returns the grant for a tool, in the team that the arguments name. One in no team reaches no team's rows.
// It audits a denial.
func (s *Session) permit(ctx context.Context, tool *manifest.Tool, args Arguments) (*Grant, error) {
	if denial := policy.Permit(s.m, s.caller, tool); denial != nil {
		s.Deny(ctx, tool.ID, tool.Table, denial)
		return nil, ErrNotPermitted
	}
	slug, err := args.Team()
	switch {
	case err != nil:
		return nil, err
	case slug == "" && policy.NeedsTeam(s.m, tool):
		return nil, scope.ErrNoTeam
	case slug == "":
		return &Grant{session: s, tool: tool}, nil
	}
	inside := *s
	inside.team = s.caller.Team(slug)
	if inside.team == nil {
		s.Deny(ctx, tool.ID, tool.Table, &policy.Denial{Reason: policy.NoTeam, Detail: "the caller is in no team " + names.Quote(slug)})
		return nil, errTeamNotFound
	}
	if denial := s.caller.Admit(inside.team, tool); denial != nil {
		s.Deny(ctx, tool.ID, tool.Table, denial)
		return nil, refusal.Denied.Errorf("%s", denial.Detail)
	}
	return &Grant{session: &inside, tool: tool}, nil
}
