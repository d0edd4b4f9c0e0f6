package oauth

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	refreshAge = 5 * time.Minute // older keys are used while new ones are fetched
	maxAge     = time.Hour       // older keys are not used, since the provider may have withdrawn them

	// Anyone can send an unknown key id, so fetches are rationed.
	fetchBurst = 3
	fetchEvery = 10 * time.Second

	fetchTimeout = 10 * time.Second
)

// keyCache holds the provider's keys, and runs one fetch at a time.
type keyCache struct {
	fetch  func(context.Context) ([]key, error)
	ration *rate.Limiter

	mu       sync.Mutex
	keys     []key
	fetched  time.Time     // when keys arrived
	err      error         // of the last fetch
	fetching chan struct{} // closed when the fetch ends; nil if none runs
}

func newKeyCache(fetch func(context.Context) ([]key, error)) *keyCache {
	return &keyCache{fetch: fetch, ration: rate.NewLimiter(rate.Every(fetchEvery), fetchBurst)}
}

// find returns the keys with this id, or all of them for "". It waits for the provider only when it has none.
// No keys and no error means that the provider had no such key when it was last asked.
func (c *keyCache) find(ctx context.Context, id string) ([]key, error) {
	c.mu.Lock()
	keys := c.usable(id)
	if (len(keys) == 0 || time.Since(c.fetched) >= refreshAge) && c.fetching == nil && c.ration.Allow() {
		c.fetching = make(chan struct{})
		go c.refresh(context.WithoutCancel(ctx)) // others wait for it too
	}
	done := c.fetching
	c.mu.Unlock()
	if len(keys) > 0 {
		return keys, nil
	}
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for the OAuth provider's keys: %w", ctx.Err())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	keys = c.usable(id)
	if len(keys) == 0 && c.err != nil {
		return nil, fmt.Errorf("fetching the OAuth provider's keys: %w", c.err)
	}
	return keys, nil
}

// usable needs c.mu held.
func (c *keyCache) usable(id string) []key {
	if time.Since(c.fetched) >= maxAge {
		return nil
	}
	var keys []key
	for _, k := range c.keys {
		if id == "" || k.id == id {
			keys = append(keys, k)
		}
	}
	return keys
}

func (c *keyCache) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	keys, err := c.fetch(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = err
	if err == nil {
		c.keys, c.fetched = keys, time.Now()
	}
	close(c.fetching)
	c.fetching = nil
}
