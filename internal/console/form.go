package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/postern/postern/internal/auth"
)

const (
	// outcomeLifetime is how long an outcome, and so a new token, is kept if no page fetches it.
	outcomeLifetime = time.Minute
	// formPatience is how long a form that was sent twice waits for its first sending to be done.
	formPatience = 20 * time.Second
	formPoll     = 50 * time.Millisecond
)

// action is what a form does, and the page that then shows the outcome.
type action struct {
	next string
	do   func(*request) (notice, error)
}

// outcome is what a form came to. Typed holds its fields, if it was refused.
type outcome struct {
	Notice notice
	Typed  url.Values
}

// form acts once on a form, however often it is sent, and returns to the place that it was sent from.
func (c *console) form(w http.ResponseWriter, r *http.Request, name string) {
	v := c.authenticate(w, r, name)
	if v == nil {
		return
	}
	v.ctx, v.input = auth.WithActor(context.WithoutCancel(v.ctx), v.Login), r.PostForm // closing the tab does not cut a write short
	// Each showing of a page gives its forms a field of its own, so only the same click comes to the same id.
	id := auth.Hash(v.secret + name + "?" + v.input.Encode())
	isNew, err := true, error(nil)
	if v.input.Has("once") {
		isNew, err = c.forms.Add(v.ctx, id, v.Login, false, sessionLifetime)
	}
	if err != nil {
		c.renderNoAnswer(w, err)
		return
	}
	back, _ := base64.RawURLEncoding.DecodeString(v.input.Get("back")) // what is not a place names no page
	from, query := placeOf(string(back))
	if from != actions[name].next {
		query = url.Values{}
	}
	if !isNew {
		v.awaitForm(r.Context(), id)
	} else if result := v.act(actions[name]); v.keep(id, result) != nil {
		c.render(w, http.StatusOK, layout{Notices: []notice{result.Notice}, Page: &errorPage{Title: "The console cannot go on", Text: "Its database did not answer. The outcome is above."}})
		return
	}
	query.Set("done", id)
	http.Redirect(w, r, c.folder+actions[name].next+"?"+query.Encode(), http.StatusSeeOther)
}

func (v *request) act(a action) outcome {
	done, err := a.do(v)
	if err != nil {
		return outcome{v.failure(err), v.input}
	}
	return outcome{Notice: done}
}

func (v *request) awaitForm(ctx context.Context, id string) {
	for deadline := time.Now().Add(formPatience); time.Now().Before(deadline); time.Sleep(formPoll) {
		if done, err := v.forms.Get(ctx, id); err != nil || done == nil || *done {
			break
		}
	}
	// The second click may have cut off the very page that took the outcome.
	if sealed, _ := v.outcomes.Take(ctx, v.outcomeID(id+spare)); sealed != nil {
		_ = v.outcomes.Put(ctx, v.outcomeID(id), v.Login, *sealed, outcomeLifetime) // if it fails, the next page says so
	}
}

// spare marks the copy of an outcome that a form's second sending brings back.
const spare = " spare"

func (s *visit) outcomeID(form string) string { return auth.Hash(s.secret + form) }

// sealer keeps an outcome, which may hold a token, from all but the browser that has the session's cookie.
func (s *visit) sealer() cipher.AEAD {
	key := sha256.Sum256([]byte("outcome " + s.secret))
	block, _ := aes.NewCipher(key[:]) // both fail only on a key or a block of the wrong size
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (v *request) keep(id string, result outcome) error {
	text, _ := json.Marshal(result) // it has only texts
	sealed := v.sealer().Seal(nil, nil, text, nil)
	err := errors.Join(
		v.outcomes.Put(v.ctx, v.outcomeID(id), v.Login, sealed, outcomeLifetime),
		v.outcomes.Put(v.ctx, v.outcomeID(id+spare), v.Login, sealed, outcomeLifetime))
	if err == nil {
		err = v.forms.Put(v.ctx, id, v.Login, true, sessionLifetime)
	}
	if err != nil {
		v.failure(err)
	}
	return err
}

// takeOutcome returns, once, what a form of this session came to, or nil.
func (v *request) takeOutcome(id string) (result *outcome, err error) {
	if id == "" {
		return nil, nil
	}
	sealed, err := v.outcomes.Take(v.ctx, v.outcomeID(id))
	if sealed == nil {
		return nil, err
	}
	text, err := v.sealer().Open(nil, nil, *sealed, nil)
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}
