package gateway

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// Question is a write whose preview a client shows to its user. While it is open only the client holds it, sealed: so any
// process that shares the state database can take the answer, and one that is abandoned leaves nothing behind.
type Question struct {
	ID, Fingerprint string
	Write           state.Brief
	Expires         time.Time
	// Pending, unless nil, is the result of a call whose write waits. The client was only asked to open its link, so no
	// answer approves anything.
	Pending json.RawMessage `json:",omitempty"`
}

// answerMemory is how long past its expiry a question is known to be answered, since the replicas' clocks may differ.
const answerMemory = time.Hour

var errNoQuestion = &refusal.Error{Code: refusal.Denied, Message: "This requestState is unknown, used, expired or from another call. Nothing was written by this call; repeat it without requestState to ask again."}

// QuestionOn returns a new question about a write.
func (s *Session) QuestionOn(u *Unapproved) Question {
	return Question{ID: rand.Text(), Write: u.Brief(), Fingerprint: u.Fingerprint, Expires: time.Now().Add(s.ApprovalLifetime())}
}

// SealQuestion encrypts a question for this caller, their credential, and the call that digest stands for.
func (s *Session) SealQuestion(ctx context.Context, q Question, digest []byte) (string, error) {
	limited, cancel := context.WithTimeout(ctx, s.m.Settings.QueryTimeout())
	defer cancel()
	box, err := s.questionCipher(limited)
	if err != nil {
		return "", s.questionFault(ctx, err)
	}
	text, err := json.Marshal(q)
	return base64.RawURLEncoding.EncodeToString(box.Seal(nil, nil, text, s.questionBinding(digest))), err
}

// TakeQuestion opens what SealQuestion made. Of all the calls that bring it, to whichever process, only the first gets it.
func (s *Session) TakeQuestion(ctx context.Context, sealed string, digest []byte) (Question, error) {
	limited, cancel := context.WithTimeout(ctx, s.m.Settings.QueryTimeout())
	defer cancel()
	box, err := s.questionCipher(limited)
	if err != nil {
		return Question{}, s.questionFault(ctx, err)
	}
	text, err := base64.RawURLEncoding.Strict().DecodeString(sealed)
	if err == nil {
		text, err = box.Open(nil, nil, text, s.questionBinding(digest))
	}
	var q Question
	now := time.Now()
	if err != nil || json.Unmarshal(text, &q) != nil || !now.Before(q.Expires) {
		return Question{}, errNoQuestion
	}
	if err := s.state.SweepCounters(limited, now); err != nil {
		return Question{}, s.questionFault(ctx, err)
	}
	answers, _, err := s.state.Count(limited, "question "+q.ID, now, q.Expires.Sub(now)+answerMemory)
	if err != nil {
		return Question{}, s.questionFault(ctx, err)
	}
	if answers > 1 {
		return Question{}, errNoQuestion
	}
	return q, nil
}

func (s *Session) questionCipher(ctx context.Context) (cipher.AEAD, error) {
	return s.state.Cipher(ctx, "approval question")
}

// questionBinding leaves out when a provider's token was issued, since a client may refresh it while its user thinks.
func (s *Session) questionBinding(digest []byte) []byte {
	credential, _, _ := strings.Cut(s.origin, "@")
	return fmt.Appendf(nil, "%q %q %q %x", s.caller.Login, s.caller.ID, credential, digest)
}

func (s *Session) questionFault(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.log.Error("the state database did not serve a question about a write", "error", err)
	return refusal.Setup.Errorf("This needs a person's approval, which could not be tracked. Nothing was written; tell the user to check Postern's state database.")
}
