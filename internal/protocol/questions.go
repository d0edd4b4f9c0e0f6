package protocol

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/state"
)

// One user's open questions are bounded well below what a transport runs at once, so that calls which
// wait for a person never keep others from being served.
const maxQuestions, maxBlockedBytes = 16, 2 << 20

// question is a preview that a person has been asked to approve.
type question struct {
	token       string // random, and all that the client is given
	call        [sha256.Size]byte
	write       state.Brief
	fingerprint string
	expires     time.Time
	blocking    bool // a request of size bytes waits for the answer
	size        int
}

// questions holds the open ones, by login. They end with the process.
type questions struct {
	mu     sync.Mutex
	byUser map[string][]*question
}

// open gives q its token, or reports that the user has no room for it. A question that no request waits
// on may have been abandoned, so the oldest of those makes room.
func (all *questions) open(login string, q *question, lifetime time.Duration) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byUser == nil {
		all.byUser = map[string][]*question{}
	}
	own, blockedBytes := all.byUser[login], q.size
	for _, other := range own {
		if other.blocking {
			blockedBytes += other.size
		}
	}
	if q.blocking && blockedBytes > maxBlockedBytes {
		return false
	}
	if len(own) >= maxQuestions {
		at := slices.IndexFunc(own, func(other *question) bool { return !other.blocking })
		if at < 0 {
			return false
		}
		own = slices.Delete(own, at, at+1)
	}
	q.token, q.expires = rand.Text(), time.Now().Add(lifetime)
	all.byUser[login] = append(own, q)
	return true
}

// take closes one of the user's questions, and returns it unless it has expired.
func (all *questions) take(login, token string) *question {
	all.mu.Lock()
	defer all.mu.Unlock()
	own := all.byUser[login]
	at := slices.IndexFunc(own, func(q *question) bool { return q.token == token })
	if at < 0 {
		return nil
	}
	q := own[at]
	all.byUser[login] = slices.Delete(own, at, at+1)
	if len(own) == 1 {
		delete(all.byUser, login)
	}
	if time.Now().After(q.expires) {
		return nil
	}
	return q
}

// digestOf stands for a call, whatever order and spacing a client gives its arguments when it repeats it.
func digestOf(params *mcp.CallToolParamsRaw) [sha256.Size]byte {
	var arguments any
	decoder := json.NewDecoder(bytes.NewReader(params.Arguments))
	decoder.UseNumber()
	_ = decoder.Decode(&arguments) // they are JSON, or absent
	text, _ := json.Marshal([]any{params.Name, arguments})
	return sha256.Sum256(text)
}
