package console

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/postern/postern/internal/auth"
)

// tickets hold what the console remembers between requests: state.Tickets when it is hosted, and memory on loopback,
// where nothing may outlive the process.
type tickets[Body any] interface {
	Put(ctx context.Context, id, holder string, body Body, life time.Duration) error
	Add(ctx context.Context, id, holder string, body Body, life time.Duration) (isNew bool, err error)
	Get(ctx context.Context, id string) (*Body, error)
	Take(ctx context.Context, id string) (*Body, error)
}

// stores are all the tickets of a console.
type stores struct {
	links, sessions tickets[auth.Visitor]
	// forms holds each form that has been sent, and whether it is done. outcomes holds what it came to, sealed.
	forms    tickets[bool]
	outcomes tickets[[]byte]
}

func storesInMemory() stores {
	return stores{newMemory[auth.Visitor](), newMemory[auth.Visitor](), newMemory[bool](), newMemory[[]byte]()}
}

type memory[Body any] struct {
	mu   sync.Mutex
	byID map[string]remembered[Body]
}

type remembered[Body any] struct {
	body    *Body
	expires time.Time
}

func newMemory[Body any]() *memory[Body] { return &memory[Body]{byID: map[string]remembered[Body]{}} }

// lock leaves only what has not expired.
func (m *memory[Body]) lock() (unlock func()) {
	m.mu.Lock()
	maps.DeleteFunc(m.byID, func(_ string, r remembered[Body]) bool { return !time.Now().Before(r.expires) })
	return m.mu.Unlock
}

func (m *memory[Body]) Put(_ context.Context, id, _ string, body Body, life time.Duration) error {
	defer m.lock()()
	m.byID[id] = remembered[Body]{&body, time.Now().Add(life)}
	return nil
}

func (m *memory[Body]) Add(_ context.Context, id, _ string, body Body, life time.Duration) (bool, error) {
	defer m.lock()()
	if m.byID[id].body != nil {
		return false, nil
	}
	m.byID[id] = remembered[Body]{&body, time.Now().Add(life)}
	return true, nil
}

func (m *memory[Body]) Get(_ context.Context, id string) (*Body, error) {
	defer m.lock()()
	return m.byID[id].body, nil
}

func (m *memory[Body]) Take(_ context.Context, id string) (*Body, error) {
	defer m.lock()()
	defer delete(m.byID, id)
	return m.byID[id].body, nil
}
