// Bench times built MCP servers on the same work, in interleaved rounds, and checks every reply.
// docs/performance.md has the method.
//
//	go run ./internal/bench [-baseline BINARY] [-toolbox COMMAND] [-dbhub COMMAND] [-postgres DSN] [-pgbouncer HOST:PORT] [-scenes LIST]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
)

// options are the flags. A command is its words, with spaces between them; no shell reads it.
type options struct {
	postern, toolbox, dbhub string
	baseline, postgres      string
	scenes, pgbouncer       string
	rounds, rows            int
	effort                  float64
}

func main() {
	var o options
	flag.StringVar(&o.postern, "postern", "", "Postern's `binary`; by default it is built from this module")
	flag.StringVar(&o.baseline, "baseline", "", "another build's `binary`, such as the last release, to compare Postern with")
	flag.StringVar(&o.toolbox, "toolbox", "", "the `command` that starts Google's MCP Toolbox, without its flags")
	flag.StringVar(&o.dbhub, "dbhub", "", "the `command` that starts DBHub, without its flags")
	flag.StringVar(&o.postgres, "postgres", "", "the `DSN` of a PostgreSQL server on which to make, and then drop, databases")
	flag.StringVar(&o.pgbouncer, "pgbouncer", "", "the `address` of a PgBouncer in transaction mode, which leads to every database of that server")
	flag.StringVar(&o.scenes, "scenes", "sqlite", "a `list`, with commas, of "+sceneNames)
	flag.IntVar(&o.rounds, "rounds", 7, "how many rounds to run")
	flag.IntVar(&o.rows, "rows", 100_000, "the rows in the table, a multiple of 50 from 2,000 up")
	flag.Float64Var(&o.effort, "effort", 1, "a `factor` on the number of calls in a round")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	if o.rounds < 1 || o.effort <= 0 || o.rows < 2000 || o.rows%perCustomer != 0 {
		return errors.New("-rounds and -effort must be positive, and -rows a multiple of 50 from 2,000 up")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var chosen []scene
	for name := range strings.SplitSeq(o.scenes, ",") {
		s, err := sceneOf(ctx, name, o)
		if err != nil {
			return err
		}
		chosen = append(chosen, s)
	}
	dir, err := os.MkdirTemp("", "postern-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.postern == "" {
		o.postern = filepath.Join(dir, "postern.exe")
		build := exec.CommandContext(ctx, "go", "build", "-o", o.postern, "github.com/postern/postern/cmd/postern")
		build.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release
		if text, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building Postern: %w\n%s", err, text)
		}
	}
	for _, s := range chosen {
		if err := s.play(ctx, o, dir, out); err != nil {
			return fmt.Errorf("%s: %w", s.title, err)
		}
	}
	return nil
}
