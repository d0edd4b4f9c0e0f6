package protocol

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/resources"
)

// skillsParams are those of skills/list and skills/get.
type skillsParams struct {
	mcp.ParamsBase
	Cursor string `json:"cursor"`
	URI    string `json:"uri"`
}

type skillsResult struct {
	mcp.ResultBase
	mcp.Cacheable
	ResultType string                 `json:"resultType"`
	Skills     []resources.SkillEntry `json:"skills,omitzero"`
	NextCursor string                 `json:"nextCursor,omitempty"`
	Skill      resources.SkillEntry   `json:"skill,omitzero"`
}

const methodListSkills, methodGetSkill = "skills/list", "skills/get"

// acceptSkills has the SDK decode the skills extension's requests, which serveSkills then takes from it.
func (h *Handler) acceptSkills() {
	for _, method := range []string{methodListSkills, methodGetSkill} {
		// It fails only for a method of the protocol's own.
		_ = mcp.AddReceivingCustomMethod(h.sdk, method, func(context.Context, *mcp.ServerSession, *skillsParams) (*skillsResult, error) {
			return nil, errors.ErrUnsupported
		})
	}
}

func (h *Handler) serveSkills(ctx context.Context, method string, req *mcp.ServerRequest[*skillsParams]) (mcp.Result, error) {
	session, err := h.countedSession(ctx, req)
	if err != nil {
		return nil, err
	}
	h.skills.Prime(ctx)
	var params skillsParams
	if req.Params != nil {
		params = *req.Params
	}
	result := &skillsResult{Cacheable: private, ResultType: "complete"}
	if set := resources.For(h.app, session); method == methodListSkills {
		result.Skills, result.NextCursor, err = set.ListSkills(params.Cursor)
	} else {
		result.Skill, err = set.GetSkill(params.URI)
	}
	return result, err
}
