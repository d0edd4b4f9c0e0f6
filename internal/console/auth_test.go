package console

import (
	"testing"
	"time"
)

func TestLinkAndSessionExpire(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	clock := func() time.Time { return now }
	late, prompt := newBrowserAuth("127.0.0.1:1", clock), newBrowserAuth("127.0.0.1:1", clock)
	now = now.Add(linkLifetime - time.Second)
	if prompt.isOpen() || !prompt.redeem(prompt.code) {
		t.Fatal("the gate must be shut until its link is used in time")
	}
	now = now.Add(sessionLifetime - time.Second)
	if late.redeem(late.code) || late.isOpen() {
		t.Error("an old link let someone in")
	}
	if !prompt.isOpen() {
		t.Error("the session ended early")
	}
	if now = now.Add(time.Second); prompt.isOpen() {
		t.Error("the session outlived its lifetime")
	}
}
