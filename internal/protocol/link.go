package protocol

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

// linkPatience is how long a call waits for a client to say whether it opened a link. Some give up on a call at a minute.
const linkPatience = 45 * time.Second

// leaveWaiting stores a write for a person, and asks a client that can open a URL to show them its page. The write
// waits whatever the client answers.
func (h *Handler) leaveWaiting(ctx context.Context, req *mcp.CallToolRequest, session *gateway.Session, u *gateway.Unapproved) ([]byte, error) {
	params, login := req.Params, session.Caller().Login
	pending, err := tools.For(h.app, session).QueueForApproval(ctx, params.Name, params.Arguments, u)
	if err != nil {
		return nil, err
	}
	link := session.ApprovalLink(tools.ApprovalID(pending))
	if link == "" || !h.canOpenURL(ctx, req) {
		return pending, nil
	}
	q := session.QuestionOn(u)
	q.Fingerprint, q.Pending = "", pending
	ask := &mcp.ElicitParams{Mode: "url", URL: link, Message: fmt.Sprintf(
		"A call of %s waits for the approval of %s. Nothing is written yet. This page shows the write.", u.Tool, gateway.Who(u.Approvers))}
	if protocolOf(req).stateless {
		if sealed, err := session.SealQuestion(ctx, q, digestOf(params)); err == nil {
			return nil, &inputRequired{ResultType: "input_required", InputRequests: mcp.InputRequestMap{questionKey: ask}, RequestState: sealed}
		}
		return pending, nil
	}
	if !h.questions.open(login, len(params.Arguments)) {
		return pending, nil
	}
	ask.ElicitationID = q.ID // which only 2025-11-25 has
	waiting, stop := context.WithTimeout(ctx, linkPatience)
	_, _ = req.Session.Elicit(waiting, ask) // the result has the link too
	stop()
	h.questions.close(login, len(params.Arguments))
	session, err = h.session(ctx, req)
	if err != nil {
		return nil, err
	}
	return tools.For(h.app, session).Settled(ctx, pending)
}

func (h *Handler) canOpenURL(ctx context.Context, req *mcp.CallToolRequest) bool {
	has := req.ClientCapabilities()
	if has == nil || has.Elicitation == nil || has.Elicitation.URL == nil {
		return false
	}
	return h.canAsk(ctx, req) && (protocolOf(req).stateless || req.ProtocolVersion() != "2025-06-18")
}
