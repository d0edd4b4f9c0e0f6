package app

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAProbeAsksOnceForACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p probe[int32]
		var asked atomic.Int32
		ask := func(ctx context.Context) int32 {
			select {
			case <-ctx.Done():
				return -1
			case <-time.After(probePatience / 2):
				return asked.Add(1)
			}
		}
		left, leave := context.WithCancel(t.Context())
		leave()
		if got := p.get(left, ask); got != 0 {
			t.Errorf("one who left got %d", got)
		}
		for want := range int32(3) {
			var crowd sync.WaitGroup
			for range 100 {
				crowd.Go(func() {
					if first, again := p.get(t.Context(), ask), p.get(t.Context(), ask); first != want+1 || again != first {
						t.Errorf("got the answers %d and %d, want %d", first, again, want+1)
					}
				})
			}
			crowd.Wait()
			time.Sleep(probeLife)
		}
	})
}
