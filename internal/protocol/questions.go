package protocol

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// One user's requests that wait for an answer are bounded well below what a transport runs at once, so that
// they never keep others from being served.
const maxQuestions, maxBlockedBytes = 16, 2 << 20

// questions counts the requests that wait for a person, by login. From protocol 2026-07-28 on, none does.
type questions struct {
	mu     sync.Mutex
	byUser map[string]blocked
}

type blocked struct{ requests, bytes int }

// open counts a request of size bytes until close, or reports that the user has no room for it.
func (all *questions) open(login string, size int) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	own := all.byUser[login]
	if own.requests >= maxQuestions || own.bytes+size > maxBlockedBytes {
		return false
	}
	if all.byUser == nil {
		all.byUser = map[string]blocked{}
	}
	all.byUser[login] = blocked{own.requests + 1, own.bytes + size}
	return true
}

func (all *questions) close(login string, size int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	own := all.byUser[login]
	all.byUser[login] = blocked{own.requests - 1, own.bytes - size}
	if own.requests == 1 {
		delete(all.byUser, login)
	}
}

// digestOf stands for a call, whatever order and spacing a client gives its arguments when it repeats it.
func digestOf(params *mcp.CallToolParamsRaw) []byte {
	var arguments any
	decoder := json.NewDecoder(bytes.NewReader(params.Arguments))
	decoder.UseNumber()
	_ = decoder.Decode(&arguments) // they are JSON, or absent
	text, _ := json.Marshal([]any{params.Name, arguments})
	sum := sha256.Sum256(text)
	return sum[:]
}
