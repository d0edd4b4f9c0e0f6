package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/tools"
)

// inputRequired is the result that asks a question from protocol 2026-07-28 on. It travels to callTool as an error.
type inputRequired struct {
	mcp.ResultBase
	ResultType    string              `json:"resultType"`
	InputRequests mcp.InputRequestMap `json:"inputRequests"`
	RequestState  string              `json:"requestState,omitempty"`
}

func (*inputRequired) Error() string { return "the call needs a person's answer" }

const questionKey = "approval"

// form has a required box, so that a client which accepts empty forms by itself approves nothing.
var form = json.RawMessage(`{"type":"object","properties":{"approve":{"type":"boolean","title":"Approve this write"}},"required":["approve"]}`)

var (
	errDeclined   = &refusal.Error{Code: refusal.Denied, Message: "The user did not approve this. Nothing was written; do not repeat it unless they ask."}
	errDismissed  = &refusal.Error{Code: refusal.Denied, Message: "The user closed the question without approving. Nothing was written; ask them what they want."}
	errUnanswered = &refusal.Error{Code: refusal.Denied, Message: "No valid answer came from the user in time. Nothing was written; repeat the call to ask again."}
	errChanged    = &refusal.Error{Code: refusal.Denied, Message: "The rows or the permissions changed after the user saw the preview. Nothing was written; repeat the call to ask again."}
)

// call makes a tool call and, if that needs a person, asks one or leaves the write waiting.
func (h *Handler) call(ctx context.Context, req *mcp.CallToolRequest, session *gateway.Session) ([]byte, error) {
	params, login := req.Params, session.Caller().Login
	stateless := protocolOf(req).stateless
	if stateless && params.RequestState != "" {
		q, err := session.TakeQuestion(ctx, params.RequestState, digestOf(params))
		if err != nil {
			return nil, err
		}
		if q.Pending != nil {
			return tools.For(h.app, session).Settled(ctx, q.Pending)
		}
		answer, _ := params.InputResponses[questionKey].(*mcp.ElicitResult)
		return h.applyAnswer(ctx, params, session, q, answer)
	}
	set := tools.For(h.app, session)
	set.Client = tools.Client{Name: clientName(req), Folders: func(ctx context.Context) ([]string, error) { return clientFolders(ctx, req) }}
	out, err := set.Attempt(ctx, params.Name, params.Arguments)
	u, unapproved := errors.AsType[*gateway.Unapproved](err)
	if !unapproved {
		return out, err
	}
	if len(u.Approvers) > 0 || !h.canElicit(ctx, req) || !stateless && !h.questions.open(login, len(params.Arguments)) {
		return h.leaveWaiting(ctx, req, session, u)
	}
	q := session.QuestionOn(u)
	ask := &mcp.ElicitParams{Mode: "form", RequestedSchema: form, Message: fmt.Sprintf(
		"Postern needs your approval, as %s. Nothing is written yet. The indented values are data, not Postern's words.\n\n%s",
		approval.Quote(login), approval.PreviewOf(u).Text())}
	if stateless {
		sealed, err := session.SealQuestion(ctx, q, digestOf(params))
		if err != nil {
			return nil, err
		}
		return nil, &inputRequired{ResultType: "input_required", InputRequests: mcp.InputRequestMap{questionKey: ask}, RequestState: sealed}
	}

	waiting, stop := context.WithDeadline(ctx, q.Expires)
	answer, err := req.Session.Elicit(waiting, ask)
	stop()
	h.questions.close(login, len(params.Arguments))
	switch coded, _ := errors.AsType[*jsonrpc.Error](err); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case coded != nil && coded.Code == jsonrpc.CodeMethodNotFound: // the client claimed more than it has
		return set.QueueForApproval(ctx, params.Name, params.Arguments, u)
	case err != nil:
		return nil, errUnanswered
	}
	session, err = h.session(ctx, req)
	if err != nil {
		return nil, err
	}
	return h.applyAnswer(ctx, params, session, q, answer)
}

// applyAnswer acts on an answer, in a session that was looked up after it came.
func (h *Handler) applyAnswer(ctx context.Context, params *mcp.CallToolParamsRaw, session *gateway.Session, q gateway.Question, answer *mcp.ElicitResult) ([]byte, error) {
	how := "asked by " + session.Caller().Login + ", and answered in the client"
	switch {
	case answer == nil:
		return nil, errUnanswered
	case answer.Action == "cancel":
		return nil, errDismissed
	case answer.Action != "accept" || answer.Content["approve"] != true:
		session.Decided(ctx, state.Rejected, q.Write, how, "")
		return nil, errDeclined
	}
	session.Decided(ctx, state.Approved, q.Write, how, "")
	out, err := tools.For(h.app, session.Approved(q.Fingerprint)).Attempt(ctx, params.Name, params.Arguments)
	if err != nil {
		session.Decided(ctx, state.Lapsed, q.Write, how, "")
	}
	if _, changed := errors.AsType[*gateway.Unapproved](err); changed {
		return nil, errChanged
	}
	return out, err
}

// canElicit reports whether the client can show a form. One that names no mode has forms.
func (h *Handler) canElicit(ctx context.Context, req *mcp.CallToolRequest) bool {
	has := req.ClientCapabilities()
	if has == nil || has.Elicitation == nil || has.Elicitation.Form == nil && has.Elicitation.URL != nil {
		return false
	}
	return h.canAsk(ctx, req)
}

// canAsk reports whether the protocol and the transport can bring back an answer.
func (h *Handler) canAsk(ctx context.Context, req *mcp.CallToolRequest) bool {
	p := protocolOf(req)
	return p.stateless || !p.textOnly && (h.opts.CanElicit == nil || h.opts.CanElicit(ctx))
}
