package auth

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/state"
)

// maxClockLead is how far ahead of this clock a provider's may be for its times of issue to move a line.
const maxClockLead = 5 * time.Minute

// Client is an entry of a listing.
type Client struct {
	state.Client
	// Name is what the audit calls it.
	Name string `json:"name"`
	// Status, for a provider's client, is revoked until a token gets in after the revocation, or someone allows it.
	Status Status `json:"status"`
	// Granted is set if its tokens are Postern's own, by its user's consent. Only such a one has the rest.
	Granted  bool   `json:"granted,omitempty"`
	ReadOnly bool   `json:"read_only,omitempty"`
	UserID   string `json:"-"`
}

func clientOf(c state.Client) Client {
	listed := Client{Client: c, Name: ClientName(c.ID), Status: Active}
	if !c.RevokedAt.IsZero() && c.AllowedAt.IsZero() && !c.NewestToken.After(c.RevokedAt) {
		listed.Status = Revoked
	}
	return listed
}

// isLater reports whether a token's time is surely after a line. A claim has whole seconds, so one in
// the line's own second may be from before it.
func isLater(claim, line time.Time) bool { return claim.Truncate(time.Second).After(line) }

// checkClient decides on an OAuth token, given what is known of its client.
func checkClient(client *state.Client, c *Credential) error {
	switch {
	case client == nil || client.RevokedAt.IsZero():
		return nil
	case c.IssuedAt.IsZero():
		return EndedCredential("the client has been revoked, and the token has no iat to show that it is newer")
	case !isLater(c.IssuedAt, client.RevokedAt):
		return EndedCredential("the token was issued before its client was revoked")
	case !client.AllowedAt.IsZero(), isLater(c.AuthTime, client.RevokedAt):
		return nil
	case !client.ConfirmedAt.IsZero() && isLater(c.IssuedAt, client.ConfirmedAt): // until then, a refresh still worked
		return nil
	}
	return EndedCredential("the client has been revoked, and the user has not signed in since")
}

// CheckClient decides on the credential of an OAuth token whose signature and claims are good, and notes
// its client. One that cannot be noted is refused, since nobody could revoke it.
func (r Registry) CheckClient(ctx context.Context, c *Credential) error {
	key, now := state.KeyOf(c.Login, c.OAuthClient), time.Now()
	if !now.Before(c.Expires) {
		return errExpired
	}
	client, err := r.Store.Client(ctx, key)
	if err == nil && client == nil {
		client, err = &state.Client{}, r.Store.AddClient(ctx, c.Login, c.OAuthClient, now)
	}
	if err != nil {
		return r.fault(err)
	}
	if err := checkClient(client, c); err != nil {
		return err
	}
	issued := c.IssuedAt.Truncate(time.Second)
	if issued.After(now.Add(maxClockLead)) {
		return BadCredential("the token's iat is in the future")
	}
	if issued.After(client.NewestToken) || now.Sub(client.LastUsed) >= useInterval {
		return r.fault(r.Store.TouchClient(ctx, key, now, issued))
	}
	return nil
}

// Clients lists the OAuth clients that have acted for a user, or for anyone if user is "".
func (r Registry) Clients(ctx context.Context, user string) ([]Client, error) {
	all, err := r.Store.Clients(ctx)
	listed := []Client{}
	for _, client := range all {
		if user == "" || client.User == user {
			listed = append(listed, clientOf(client))
		}
	}
	if err != nil {
		return nil, r.fault(err)
	}
	grants, err := r.Store.Grants(ctx, user)
	return append(listed, grantedClients(grants, time.Now())...), r.fault(err)
}

// RevokeClient ends a user's grants to a client, by its id or its name. If it has none, it blocks the provider's client
// with that id, and tells the provider if the manifest has a command for that. It reports whether no token of the client
// is left to refresh. After ErrProvider the block holds all the same.
func (r Registry) RevokeClient(ctx context.Context, user, id string) (final bool, err error) {
	granted, _, err := r.revokeGrants(ctx, user, func(g *state.Grant) bool { return g.Client == id || g.Name == id })
	if err != nil {
		return false, err
	}
	final, err = r.blockClient(ctx, user, id)
	if granted > 0 && errors.Is(err, ErrNoMatch) {
		return true, nil
	}
	return final, err
}

func (r Registry) blockClient(ctx context.Context, user, id string) (confirmed bool, err error) {
	key := state.KeyOf(user, id)
	var line time.Time
	for moved := false; !moved; { // again, if another revocation came between
		client, err := r.find(ctx, user, id)
		if err != nil {
			return false, err
		}
		// The provider's clock may be ahead, so the line also covers every token that has been seen.
		line = slices.MaxFunc([]time.Time{time.Now(), client.NewestToken, client.RevokedAt.Add(time.Microsecond)}, time.Time.Compare)
		moved, err = r.Store.RevokeClient(ctx, key, line)
		if err != nil {
			return false, r.fault(err)
		}
	}
	r.audit(ctx, clientEvent(state.ClientRevoked, user, id))
	confirmed, err = r.notifyProvider(ctx, user, id)
	if !confirmed {
		return false, err
	}
	_, err = r.Store.ConfirmRevocation(ctx, key, line, time.Now())
	return err == nil, r.fault(err)
}

// AllowClient lets in a revoked client's later tokens. Those issued before the revocation stay dead.
func (r Registry) AllowClient(ctx context.Context, user, id string) error {
	if _, err := r.find(ctx, user, id); err != nil {
		return err
	}
	if lifted, err := r.Store.AllowClient(ctx, state.KeyOf(user, id), time.Now()); err != nil {
		return r.fault(err)
	} else if !lifted {
		return r.noMatch("block on the client %s of the user %s", names.Quote(id), names.Quote(user))
	}
	r.audit(ctx, clientEvent(state.ClientAllowed, user, id))
	return nil
}

func (r Registry) find(ctx context.Context, user, id string) (*state.Client, error) {
	client, err := r.Store.Client(ctx, state.KeyOf(user, id))
	if err == nil && client == nil {
		return nil, r.noMatch("client %s of the user %s; `postern clients list` shows each client's whole id", names.Quote(id), names.Quote(user))
	}
	return client, r.fault(err)
}

func clientEvent(kind state.EventKind, user, id string) state.Event {
	return state.Event{Kind: kind, User: user, Client: ClientName(id), Tool: "clients", Detail: "the client " + id}
}
