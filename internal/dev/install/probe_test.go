//go:build unix

package install

import (
	"strings"
	"testing"
	"time"
)

func TestProofStartsBareAndShowsStderr(t *testing.T) {
	t.Setenv("STRAY", "stray")
	c := &command{
		entry:     entry{Command: "/bin/sh", Args: []string{"-c", `echo "in $(pwd) with $PATH [$STRAY] [$NEEDED]" >&2; exit 3`}},
		variables: map[string]string{"NEEDED": "hunter2"},
	}
	_, err := c.probe(t.Context(), time.Minute)
	if want := "ended with exit status 3. It said:\n  in / with /usr/bin:/bin [] [${NEEDED}]"; err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestProofEndsASilentServer(t *testing.T) {
	c := &command{entry: entry{Command: "/bin/sleep", Args: []string{"600"}}}
	if _, err := c.probe(t.Context(), 50*time.Millisecond); err == nil || !strings.Contains(err.Error(), "did not answer within 50ms") {
		t.Errorf("got %v", err)
	}
}
