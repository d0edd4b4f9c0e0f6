package main

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	// maxQueued is how many bytes may wait before lines are dropped.
	maxQueued = 1 << 20
	// flushTimeout is how long Flush waits for a reader that takes nothing.
	flushTimeout = 2 * time.Second
)

// logFormat is how a log's lines are written. It is "" unless someone has chosen.
type logFormat string

const (
	logText logFormat = "text"
	logJSON logFormat = "json"
)

func (f logFormat) logger(to io.Writer) *slog.Logger {
	if f == logJSON {
		return slog.New(slog.NewJSONHandler(to, nil))
	}
	return slog.New(slog.NewTextHandler(to, nil))
}

// logQueue keeps a log that nobody reads from blocking the work that writes to it. It passes lines on in
// order, one for each Write, and is safe for concurrent use.
type logQueue struct {
	to       io.Writer
	format   logFormat
	progress chan struct{} // gets a value when a line has been written, or draining ends

	mu       sync.Mutex
	queue    []queuedLine
	size     int
	draining bool
}

// queuedLine is a line, and how many were dropped after it.
type queuedLine struct {
	line    []byte
	dropped int
}

func newLogQueue(to io.Writer, format logFormat) *logQueue {
	return &logQueue{to: to, format: format, progress: make(chan struct{}, 1)}
}

// Write never waits, and never fails.
func (w *logQueue) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.size >= maxQueued {
		w.queue[len(w.queue)-1].dropped++
		return len(line), nil
	}
	w.queue = append(w.queue, queuedLine{line: append([]byte(nil), line...)})
	w.size += len(line)
	if !w.draining {
		w.draining = true
		go w.drain()
	}
	return len(line), nil
}

func (w *logQueue) drain() {
	for more := true; more; {
		var next queuedLine
		next, more = w.next()
		if next.dropped > 0 {
			lines := bytes.NewBuffer(next.line)
			w.format.logger(lines).Warn("the log was not read, so lines were dropped", "lines", next.dropped)
			next.line = lines.Bytes()
		}
		if more {
			_, _ = w.to.Write(next.line) // a log has nowhere to report its own failure
		}
		select {
		case w.progress <- struct{}{}:
		default:
		}
	}
}

func (w *logQueue) next() (e queuedLine, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		w.queue, w.draining = nil, false
		return e, false
	}
	e, w.queue[0] = w.queue[0], queuedLine{}
	w.queue = w.queue[1:]
	w.size -= len(e.line)
	return e, true
}

// Flush waits until every line is written, for as long as the reader keeps taking them.
func (w *logQueue) Flush() {
	for w.isDraining() {
		select {
		case <-w.progress:
		case <-time.After(flushTimeout):
			return
		}
	}
}

func (w *logQueue) isDraining() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.draining
}
