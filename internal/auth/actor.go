package auth

import (
	"context"

	"github.com/postern/postern/internal/state"
)

type actorKey struct{}

// WithActor returns a context in which the audit says that a user did what is done to another's credentials.
func WithActor(ctx context.Context, login string) context.Context {
	return context.WithValue(ctx, actorKey{}, login)
}

// record stores an event, whose User is the one whose credential it is.
func (r Registry) record(ctx context.Context, e state.Event) error {
	if actor, ok := ctx.Value(actorKey{}).(string); ok && actor != e.User {
		e.Detail = "done by " + actor + ": " + e.Detail
	}
	return r.Store.Record(ctx, e)
}
