package watch

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAChangeToAPathIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, told := t.TempDir(), make(chan struct{}, 100)
		paths := []string{filepath.Join(dir, "file"), filepath.Join(dir, "folder")}
		write := func(name, text string) func() error {
			return func() error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go Run(ctx, Target{Every: time.Second, Paths: func() []string { return paths }, Changed: func() { told <- struct{}{} }})
		for _, step := range []struct {
			name string
			do   func() error
			want int
		}{
			{"the start", func() error { return nil }, 1},
			{"nothing", func() error { return nil }, 0},
			{"a new file", write("file", "a"), 1},
			{"an edit", write("file", "ab"), 1},
			{"a database beside it", write("app.db", "rows"), 0},
			{"a new folder", func() error { return os.Mkdir(paths[1], 0o700) }, 1},
			{"a removal", func() error { return os.Remove(paths[0]) }, 1},
		} {
			if err := step.do(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			synctest.Wait()
			if len(told) != step.want {
				t.Fatalf("after %s: told %d times, want %d", step.name, len(told), step.want)
			}
			for range step.want {
				<-told
			}
		}
	})
}
