package oauth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// countedCache is that of a provider to which each token that starts with "good" is active, until fault is set.
func countedCache(fault *error) (*answerCache, *atomic.Int64) {
	var asked atomic.Int64
	return newAnswerCache(func(_ context.Context, bearer string) (jwt.MapClaims, error) {
		asked.Add(1)
		if !strings.HasPrefix(bearer, "good") {
			return nil, ErrInactive
		}
		return jwt.MapClaims{}, *fault
	}), &asked
}

func TestAnAnswerIsKeptBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fault error
		c, asked := countedCache(&fault)
		want := func(wantErr error, wantAsked int64) {
			t.Helper()
			var all sync.WaitGroup
			for range 20 {
				all.Go(func() {
					if _, err := c.find(t.Context(), "good"); !errors.Is(err, wantErr) {
						t.Errorf("got %v, want %v", err, wantErr)
					}
				})
			}
			all.Wait()
			if asked.Load() != wantAsked {
				t.Errorf("asked %d times, want %d", asked.Load(), wantAsked)
			}
		}
		want(nil, 1)
		fault = errors.New("down")
		time.Sleep(activeAge - time.Second)
		want(nil, 1)
		time.Sleep(time.Second)
		want(fault, 2)
		fault = ErrInactive
		time.Sleep(otherAge)
		want(ErrInactive, 3)
	})
}

func TestStrangersCannotFloodTheProviderOrPutUsersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, asked := countedCache(new(error))
		from := func(source int) context.Context { return WithSource(t.Context(), fmt.Sprint(source)) }
		start := time.Now()
		for i := range 2 * totalBurst {
			if _, err := c.find(from(0), fmt.Sprint("good", i)); err != nil || time.Since(start) > 0 {
				t.Fatalf("user %d of one address waited %v: %v", i, time.Since(start), err)
			}
		}
		time.Sleep(activeAge)
		flood := func(sources int, most int64) {
			asked.Store(0)
			for i := range 2000 {
				c.answerTo(from(i%sources), fmt.Sprint("guess", sources, i))
			}
			synctest.Wait()
			if _, err := c.find(from(0), fmt.Sprint("good", sources)); err != nil || asked.Load() > most+1 {
				t.Errorf("%d sources: asked %d times, and a user got %v", sources, asked.Load(), err)
			}
		}
		flood(1, sourceBurst)
		if _, err := c.find(from(1), "good and new"); err != nil {
			t.Errorf("from another address: %v", err)
		}
		flood(100, totalBurst)
		time.Sleep(time.Minute)
	})
}

func TestRecentIsBounded(t *testing.T) {
	var r recent[int, bool]
	for i := range 3 * generation {
		r.put(i, true)
	}
	if r.get(0) || !r.get(2*generation) || len(r.young)+len(r.old) > 2*generation {
		t.Errorf("it holds %d and %d", len(r.young), len(r.old))
	}
}
