// Package metrics counts what a server does, and writes that in Prometheus's text format.
//
// It uses Prometheus's data model and encoder, but not client_golang, which builds its default collectors
// at the start of every process, whether or not that serves metrics.
package metrics

import (
	"cmp"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/postern/postern/internal/outcome"
	"github.com/postern/postern/internal/version"
)

// UnknownTool is the label of every name that is no tool's. No tool can have it.
const UnknownTool = "(unknown)"

// bounds are those of the latency's buckets, in seconds.
var bounds = [...]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}

// Registry is safe for concurrent use. A nil one counts nothing.
type Registry struct {
	started time.Time

	mu              sync.Mutex
	calls, requests map[series]uint64
	latencies       map[string]*latency // by tool
	reloads         map[outcome.Outcome]uint64
	stale           bool // the last reload failed
}

type series struct {
	name    string // of a tool or a route
	outcome outcome.Outcome
}

type latency struct {
	within [len(bounds)]uint64
	count  uint64
	sum    time.Duration
}

// New returns a registry that has counted nothing.
func New() *Registry {
	return &Registry{
		started: time.Now(), calls: map[series]uint64{}, requests: map[series]uint64{},
		latencies: map[string]*latency{}, reloads: map[outcome.Outcome]uint64{},
	}
}

func (r *Registry) update(change func()) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		change()
	}
}

// Call counts a call of a tool that exists, or of UnknownTool.
func (r *Registry) Call(tool string, o outcome.Outcome, took time.Duration) {
	r.update(func() {
		r.calls[series{tool, o}]++
		if r.latencies[tool] == nil {
			r.latencies[tool] = &latency{}
		}
		l := r.latencies[tool]
		l.count++
		l.sum += took
		for i, bound := range bounds {
			if took.Seconds() <= bound {
				l.within[i]++
			}
		}
	})
}

// Request counts an HTTP request to one of the server's routes, or to none for "".
func (r *Registry) Request(route string, o outcome.Outcome) {
	r.update(func() { r.requests[series{cmp.Or(route, "(none)"), o}]++ })
}

// Reload counts an edit of the manifest.
func (r *Registry) Reload(applied bool) {
	r.update(func() {
		r.stale = !applied
		if applied {
			r.reloads[outcome.OK]++
		} else {
			r.reloads[outcome.Error]++
		}
	})
}

// Gauges are what is read at the time of a scrape.
type Gauges struct {
	Pools []Pool
	// Approvals is how many writes wait for a person, or nil if the state database did not say.
	Approvals *int
}

// Pool is the connections to one database, and the work that waits for one.
type Pool struct {
	Name                       string
	Size, InUse, Idle, Waiting int
}

// Write writes every metric.
func (r *Registry) Write(w io.Writer, g Gauges) error {
	for _, f := range slices.Concat(r.counted(), g.families(), r.process()) {
		if len(f.Metric) == 0 {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(w, f.MetricFamily); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) counted() []family {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := newFamily(dto.MetricType_COUNTER, "postern_tool_calls_total", "Tool calls that have ended.").addEach("tool", r.calls)
	requests := newFamily(dto.MetricType_COUNTER, "postern_http_requests_total", "HTTP requests that have ended.").addEach("route", r.requests)
	latencies := newFamily(dto.MetricType_HISTOGRAM, "postern_tool_call_duration_seconds", "How long tool calls took.")
	for _, tool := range slices.Sorted(maps.Keys(r.latencies)) {
		l := r.latencies[tool]
		h := &dto.Histogram{SampleCount: new(l.count), SampleSum: new(l.sum.Seconds())}
		for i, bound := range bounds {
			h.Bucket = append(h.Bucket, &dto.Bucket{UpperBound: new(bound), CumulativeCount: new(l.within[i])})
		}
		latencies.Metric = append(latencies.Metric, &dto.Metric{Label: labels("tool", tool), Histogram: h})
	}
	reloads := newFamily(dto.MetricType_COUNTER, "postern_reloads_total", "Edits of the manifest, applied or not.")
	for _, o := range []outcome.Outcome{outcome.OK, outcome.Error} {
		reloads.add(float64(r.reloads[o]), "outcome", string(o))
	}
	var stale float64
	if r.stale {
		stale = 1
	}
	return []family{calls, latencies, requests, reloads, newGauge("postern_manifest_stale", "1 while the manifest's file is broken, and the last good one is served.").add(stale)}
}

func (g Gauges) families() []family {
	size := newGauge("postern_pool_size", "The most connections that a pool may have.")
	open := newGauge("postern_pool_connections", "Connections to a database.")
	waiting := newGauge("postern_pool_waiting", "Work that waits for a connection.")
	for _, p := range g.Pools {
		size.add(float64(p.Size), "connection", p.Name)
		open.add(float64(p.Idle), "connection", p.Name, "state", "idle").add(float64(p.InUse), "connection", p.Name, "state", "in_use")
		waiting.add(float64(p.Waiting), "connection", p.Name)
	}
	approvals := newGauge("postern_approvals_waiting", "Writes in the state database that wait for a person.")
	if g.Approvals != nil {
		approvals.add(float64(*g.Approvals))
	}
	return []family{size, open, waiting, approvals}
}

func (r *Registry) process() []family {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return []family{
		newGauge("postern_build_info", "Always 1.").add(1, "version", version.String()),
		newGauge("process_start_time_seconds", "When the server started, in Unix time.").add(float64(r.started.Unix())),
		newGauge("go_goroutines", "Goroutines that exist.").add(float64(runtime.NumGoroutine())),
		newGauge("go_memstats_heap_inuse_bytes", "Bytes of Go's heap that are in use.").add(float64(memory.HeapInuse)),
	}
}

type family struct{ *dto.MetricFamily }

func newFamily(kind dto.MetricType, name, help string) family {
	return family{&dto.MetricFamily{Type: &kind, Name: &name, Help: &help}}
}

func newGauge(name, help string) family { return newFamily(dto.MetricType_GAUGE, name, help) }

// add gives a counter or a gauge one more series. Each label is a name and then a value.
func (f family) add(value float64, pairs ...string) family {
	m := &dto.Metric{Label: labels(pairs...)}
	if f.GetType() == dto.MetricType_COUNTER {
		m.Counter = &dto.Counter{Value: &value}
	} else {
		m.Gauge = &dto.Gauge{Value: &value}
	}
	f.Metric = append(f.Metric, m)
	return f
}

func (f family) addEach(label string, counts map[series]uint64) family {
	inOrder := func(a, b series) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.outcome, b.outcome)) }
	for _, s := range slices.SortedFunc(maps.Keys(counts), inOrder) {
		f.add(float64(counts[s]), "outcome", string(s.outcome), label, s.name)
	}
	return f
}

func labels(pairs ...string) (all []*dto.LabelPair) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, &dto.LabelPair{Name: &pair[0], Value: &pair[1]})
	}
	return all
}
