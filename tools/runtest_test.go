package tools

import (
	"testing"
	"time"
)

func TestOnlyClientsThatGiveUpAreAnsweredEarly(t *testing.T) {
	for name, early := range map[string]bool{"Zed": true, "codex-mcp-client": true, "claude-code": false, "": false} {
		wait := Client{Name: name}.longestWait()
		if early && wait+10*time.Second > time.Minute || !early && wait <= maxTestSeconds*time.Second {
			t.Errorf("%q waits %v", name, wait)
		}
	}
}
