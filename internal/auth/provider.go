package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/dev/process"
)

// ErrProvider means that a client is blocked here, and that its provider has not confirmed.
var ErrProvider = errors.New("auth.oauth.revoke_command failed")

// notifyProvider runs the manifest's revoke_command, and reports whether there is one and it succeeded.
func (r Registry) notifyProvider(ctx context.Context, user, client string) (bool, error) {
	provider := r.Manifest.Auth.OAuth
	if provider == nil || len(provider.RevokeCommand) == 0 {
		return false, nil
	}
	input, err := json.Marshal(map[string]string{"issuer": provider.Issuer, "user": user, "client_id": client})
	if err != nil {
		return false, err
	}
	limit := r.Manifest.Settings.QueryTimeout()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stderr prefixWriter
	code, err := process.Command{
		Argv: provider.RevokeCommand, Dir: r.Manifest.Dir, Env: process.Environment(r.Manifest.Variables(), nil),
		Stdin: append(input, '\n'), Stderr: &stderr,
	}.Run(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return false, fmt.Errorf("%w: it was stopped after %s", ErrProvider, limit)
	case err != nil:
		return false, fmt.Errorf("%w: %w", ErrProvider, err)
	case code != 0:
		return false, fmt.Errorf("%w with status %d: %q", ErrProvider, code, strings.TrimSpace(string(stderr)))
	}
	return true, nil
}

// prefixWriter keeps the start of what is written to it.
type prefixWriter []byte

func (h *prefixWriter) Write(p []byte) (int, error) {
	const most = 1000
	*h = append(*h, p[:min(len(p), most-len(*h))]...)
	return len(p), nil
}
