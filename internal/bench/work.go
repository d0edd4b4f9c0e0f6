package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// A line is one figure of the report.
type line struct {
	label   string
	calls   int
	measure func(ctx context.Context, c *contender, calls int) (float64, error)
	rate    bool // more is better
	recent  bool // the first release cannot do it
}

// lines are measured in this order: the first leaves a server running for the others.
var lines = []line{
	{label: "Start to tool list, ms", calls: 3, measure: start},
	{label: "Ping, which runs no tool, µs", calls: 2000, measure: pings},
	{label: "Read one row, µs", calls: 2000, measure: latency(readOne)},
	{label: "List 50, µs", calls: 500, measure: latency(listCustomer)},
	{label: "List 1,000, µs", calls: 50, measure: latency(listAfter)},
	{label: "List 1,000 with no total, µs", calls: 50, measure: latency(listUncounted), recent: true},
	{label: "Reads a second, 16 in flight", calls: 8000, measure: throughput, rate: true},
	{label: "Insert, µs", calls: 1000, measure: inserts},
	{label: "Memory after load, MiB", measure: memory},
	{label: "SQL: three tables joined, µs", calls: 500, measure: latency(joinThree), recent: true},
}

type work int

const (
	readOne work = iota
	listCustomer
	listAfter
	insertOne
	listUncounted
	joinThree
)

// A question is one call. Its key is the id to read, the customer to list, or the id to list after.
type question struct {
	work
	key int
}

// questions spreads n calls over a table.
func questions(w work, n, rows int) []question {
	const stride = 7919
	keys := [...]int{
		readOne: rows, listCustomer: rows / perCustomer, listAfter: rows - longList, insertOne: rows, listUncounted: rows - longList, joinThree: rows / perCustomer,
	}[w]
	list := make([]question, n)
	for i := range list {
		list[i] = question{w, 1 + i*stride%keys}
	}
	return list
}

func start(ctx context.Context, c *contender, calls int) (float64, error) {
	var times []float64
	for range calls {
		c.stop()
		began := time.Now()
		if err := c.start(ctx); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began).Seconds()*1e3)
	}
	return median(times), nil
}

// pings measures what any call costs: the transport, the protocol and, over HTTP, the credential.
func pings(_ context.Context, c *contender, calls int) (float64, error) {
	requests := make([][]byte, warmUp(calls)+calls)
	for i := range requests {
		requests[i] = request(i, "ping", "{}")
	}
	t, err := c.running.exchange(requests, 1)
	if err != nil {
		return 0, err
	}
	for _, text := range t.replies {
		if r := (reply{}); json.Unmarshal(text, &r) != nil || r.Result == nil {
			return 0, fmt.Errorf("a wrong reply: %.400s", text)
		}
	}
	return median(t.each[warmUp(calls):]), nil
}

// latency measures the median round trip, one call at a time.
func latency(w work) func(context.Context, *contender, int) (float64, error) {
	return func(_ context.Context, c *contender, calls int) (float64, error) {
		t, err := c.ask(w, calls, 1)
		return median(t.each), err
	}
}

func throughput(_ context.Context, c *contender, calls int) (float64, error) {
	t, err := c.ask(readOne, calls, 16)
	return float64(calls) / t.all.Seconds(), err
}

// inserts also checks that the database kept every row and, for Postern, its journal entry.
func inserts(ctx context.Context, c *contender, calls int) (float64, error) {
	t, err := c.ask(insertOne, calls, 1)
	if err != nil {
		return 0, err
	}
	c.db.inserted += calls + warmUp(calls)
	return median(t.each), c.db.checkInserted(ctx, !c.rival)
}

// memory is the resident set. It is 0 where there is no /proc.
func memory(_ context.Context, c *contender, _ int) (float64, error) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.running.cmd.Process.Pid))
	_, rest, found := strings.Cut(string(status), "VmRSS:")
	if !found {
		return 0, nil
	}
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	return kib / 1024, err
}

// warmUp is how many untimed calls come first, for caches and for Node's compiler.
func warmUp(calls int) int { return calls / 2 }

// ask makes the calls, and checks their replies once the clock has stopped.
func (c *contender) ask(w work, calls, inFlight int) (t timed, err error) {
	asked := questions(w, warmUp(calls)+calls, c.rows)
	for _, part := range [][]question{asked[:warmUp(calls)], asked[warmUp(calls):]} {
		requests := make([][]byte, len(part))
		for i, q := range part {
			tool, arguments := c.call(q)
			requests[i] = request(i, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
		}
		t, err = c.running.exchange(requests, inFlight)
		if err != nil {
			return t, err
		}
		if err := c.check(part, t.replies); err != nil {
			return t, err
		}
	}
	return t, nil
}
