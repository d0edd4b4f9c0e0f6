package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestUnreadLinesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, pipe := io.Pipe()
		w, line := newLogQueue(pipe, logText), strings.Repeat("x", 1023)+"\n"
		const kept = 1 + maxQueued/1024 // the first is on its way
		for range kept + 7 {
			fmt.Fprint(w, line)
			synctest.Wait()
		}
		w.Flush() // which gives up
		go func() {
			w.Flush()
			fmt.Fprintln(w, "last")
			w.Flush()
			pipe.Close()
		}()
		var got strings.Builder
		for n := int64(1); n > 0; time.Sleep(flushTimeout / 2) {
			n, _ = io.CopyN(&got, r, 64<<10)
		}
		rest, whole := strings.CutPrefix(got.String(), strings.Repeat(line, kept))
		if !whole || strings.Count(rest, "\n") != 2 || !strings.HasSuffix(rest, "lines were dropped\" lines=7\nlast\n") {
			t.Errorf("the kept lines are whole: %t; then comes %.200q", whole, rest)
		}
	})
}
