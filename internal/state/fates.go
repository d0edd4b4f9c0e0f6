package state

import (
	"context"
	"encoding/json"
	"time"
)

// Stage is a point that a write which waited has come to.
type Stage string

// The stages.
const (
	StageAsked    Stage = "asked"
	StageApproved Stage = "approved"
	StageRejected Stage = "rejected"
	StageFailed   Stage = "failed"
	StageSpent    Stage = "spent" // it was found to have been made by an earlier try
	StageMade     Stage = "made"
)

// Each stage is a ticket of its own, and the first of these that is there counts. So no writer undoes another's.
var stages = []Stage{StageMade, StageSpent, StageFailed, StageRejected, StageApproved, StageAsked}

// Fate is what has become of a write that waited.
type Fate struct {
	Stage     Stage  `json:"stage"`
	User      string `json:"user"`
	UserID    string `json:"user_id,omitempty"`
	Tool      string `json:"tool"`
	ExpiresAt string `json:"expires_at"`
	// By is who decided. Reason is theirs for a rejection, and Postern's for a failure.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Result is the tool's, with the masks of a requester who had the Rights.
	Result   json.RawMessage `json:"result,omitempty"`
	Rights   string          `json:"rights,omitempty"`
	ChangeID string          `json:"change_id,omitempty"`
}

// fateLifetime is how long a fate is kept after its write would have expired.
const fateLifetime = 24 * time.Hour

func (s *Store) fates() Tickets[Fate] { return Tickets[Fate]{Store: s, Kind: "fate", Most: 1000} }

// NoteFate records that a write has come to a stage.
func (s *Store) NoteFate(ctx context.Context, a *Approval, f Fate) error {
	f.User, f.UserID, f.Tool, f.ExpiresAt = a.User, a.Brief.UserID, a.Brief.Tool, a.ExpiresAt
	expires, err := time.Parse(time.RFC3339, a.ExpiresAt)
	if err != nil {
		return err
	}
	life := time.Until(expires) + fateLifetime
	if err := s.fates().Put(ctx, a.ID+" "+string(f.Stage), a.User, f, life); err != nil || f.Stage != StageRejected {
		return err
	}
	return s.fates().Put(ctx, a.Fingerprint, a.User, f, life)
}

// FateOf returns the furthest stage of a write, or nil.
func (s *Store) FateOf(ctx context.Context, id string) (*Fate, error) {
	for _, stage := range stages {
		if f, err := s.fates().Get(ctx, id+" "+string(stage)); f != nil || err != nil {
			return f, err
		}
	}
	return nil, nil
}

// RejectionOf returns the last rejection of a write with that fingerprint, or nil.
func (s *Store) RejectionOf(ctx context.Context, fingerprint string) (*Fate, error) {
	return s.fates().Get(ctx, fingerprint)
}
