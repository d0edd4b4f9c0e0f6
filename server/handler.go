package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/refusal"
)

// Handler is the Go function behind a custom tool. It runs once the call has passed every gate and is
// recorded, and should return when ctx ends. Its result is marshaled as JSON and masked by the tool's
// entity. A *Refusal goes to the agent; of any other error, or a panic, the agent learns nothing.
type Handler func(ctx context.Context, req Request) (any, error)

// Request is one call to a custom tool.
type Request struct {
	Tool   string
	Caller Caller
	// Arguments is an object with every param, checked against its type; one that was left out is null.
	// An integer is a number with all its digits, a decimal a string, and a blob base64.
	Arguments json.RawMessage
}

// Refusal is an error that the agent may read, and repeat to its user.
type Refusal struct {
	// Message names the cause and the next step. Nothing masks it.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func (h Handler) run(ctx context.Context, g *gateway.Grant, arguments []byte) (out []byte, err error) {
	result, err := h(ctx, Request{Tool: g.Tool().ID, Caller: Caller{User: g.Caller().Login, Client: g.Client()}, Arguments: arguments})
	if r, ok := errors.AsType[*Refusal](err); ok {
		return nil, &refusal.Error{Code: refusal.Failed, Message: r.Message}
	}
	if err == nil {
		out, err = json.Marshal(result)
	}
	if err != nil {
		// Not wrapped: a protocol error inside it would reach the agent, and ErrUnknownTool would mislead.
		return nil, fmt.Errorf("the handler %q: %s", g.Tool().Handler, err.Error())
	}
	return out, nil
}
