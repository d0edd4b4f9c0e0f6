package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"
)

const (
	activeAge = 30 * time.Second // and so how long a revocation at the provider may go unseen
	otherAge  = 2 * time.Second  // of any other answer, or a failure
	// assumedLife is that of a token whose introspection gives no expiry.
	assumedLife = 24 * time.Hour
	generation  = 10_000

	// Anyone can send a token, so questions about those that turn out not to be active are rationed: by the second, for each
	// source and in all. A token that has been active needs no ration, so strangers cannot put out those who are in.
	sourceBurst, sourceRate = 50, 2
	totalBurst, totalRate   = 200, 20
	rationPatience          = time.Second
)

var errRationed = errors.New("too many unknown tokens have come, so the provider was not asked")

type sourceKey struct{}

// WithSource returns a context in which Verify draws on the ration of one source, such as an address.
func WithSource(ctx context.Context, source string) context.Context {
	return context.WithValue(ctx, sourceKey{}, source)
}

type digest = [sha256.Size]byte

// answer may be read once done is closed.
type answer struct {
	done    chan struct{}
	payload jwt.MapClaims
	err     error
	until   time.Time
}

// answerCache holds what the provider has lately said of tokens, by their hashes, and asks once for all who bring the same.
type answerCache struct {
	ask   func(ctx context.Context, bearer string) (jwt.MapClaims, error)
	total *rate.Limiter

	mu               sync.Mutex
	pending          map[digest]*answer
	known, strangers recent[digest, *answer] // apart, so that guesses push out no user
	sources          recent[string, *rate.Limiter]
}

func newAnswerCache(ask func(context.Context, string) (jwt.MapClaims, error)) *answerCache {
	return &answerCache{ask: ask, total: rate.NewLimiter(totalRate, totalBurst), pending: map[digest]*answer{}}
}

// find returns a payload that others read too.
func (c *answerCache) find(ctx context.Context, bearer string) (jwt.MapClaims, error) {
	a := c.answerTo(ctx, bearer)
	select {
	case <-a.done:
		return a.payload, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the OAuth provider's introspection: %w", ctx.Err())
	}
}

func (c *answerCache) answerTo(ctx context.Context, bearer string) *answer {
	id := sha256.Sum256([]byte(bearer))
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.pending[id]; a != nil {
		return a
	}
	last := c.known.get(id)
	var rations []*rate.Limiter
	if last == nil {
		last, rations = c.strangers.get(id), []*rate.Limiter{c.rationOf(ctx), c.total}
	}
	if last != nil && time.Now().Before(last.until) {
		return last
	}
	a := &answer{done: make(chan struct{})}
	c.pending[id] = a
	go func() {
		payload, err := c.askWithin(context.WithoutCancel(ctx), bearer, rations) // others wait for it too
		if err != nil && !errors.Is(err, ErrInactive) {
			err = fmt.Errorf("asking the OAuth provider about a token: %w", err)
		}
		c.settle(id, a, payload, err)
	}()
	return a
}

// rationOf needs c.mu held.
func (c *answerCache) rationOf(ctx context.Context) *rate.Limiter {
	source, _ := ctx.Value(sourceKey{}).(string)
	ration := c.sources.get(source)
	if ration == nil {
		ration = rate.NewLimiter(sourceRate, sourceBurst)
	}
	c.sources.put(source, ration)
	return ration
}

func (c *answerCache) askWithin(ctx context.Context, bearer string, rations []*rate.Limiter) (jwt.MapClaims, error) {
	waiting, stop := context.WithTimeout(ctx, rationPatience)
	defer stop()
	for _, ration := range rations {
		if ration.Wait(waiting) != nil {
			return nil, errRationed
		}
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	payload, err := c.ask(ctx, bearer)
	if err == nil {
		for _, ration := range rations {
			ration.ReserveN(time.Now(), -1) // given back
		}
	}
	return payload, err
}

func (c *answerCache) settle(id digest, a *answer, payload jwt.MapClaims, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a.payload, a.err, a.until = payload, err, time.Now().Add(otherAge)
	switch {
	case err == nil:
		a.until = time.Now().Add(activeAge)
		c.known.put(id, a)
	case errors.Is(err, errRationed): // which says nothing of the token
	case !errors.Is(err, ErrInactive) && c.known.get(id) != nil:
		c.known.put(id, a)
	default:
		c.known.drop(id)
		c.strangers.put(id, a)
	}
	delete(c.pending, id)
	close(a.done)
}

// recent is a map that keeps at least the last generation of keys that were put, and at most two.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) get(key K) V {
	if v, ok := r.young[key]; ok {
		return v
	}
	return r.old[key]
}

func (r *recent[K, V]) put(key K, v V) {
	if r.young == nil || len(r.young) >= generation {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = v
}

func (r *recent[K, V]) drop(key K) {
	delete(r.young, key)
	delete(r.old, key)
}
