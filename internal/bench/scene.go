package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
)

// A scene is a table of the report: servers that do the same work in the same rounds.
type scene struct {
	title      string
	contenders []*contender
	lines      []line
	effort     float64
}

// A contender is one server, with a database of its own.
type contender struct {
	name string
	product
	rival    bool
	baseline bool // another build, with the work of the scene's first contender
	overHTTP bool
	postgres string // the server's DSN, or "" for SQLite
	through  string // the address of a pooler or a relay in front of that server, or ""
	pooled   bool
	rows     int

	dir     string
	db      *database
	launch  launch
	running *server
	figures [][]float64 // by line of the report, then by round
}

// A product is what differs between Postern and each rival.
type product interface {
	// install writes the configuration in c.dir.
	install(ctx context.Context, o options, c *contender) (launch, error)
	call(q question) (tool, arguments string)
	// orders returns the rows in a result's text blocks.
	orders(q question, texts []string) ([]order, error)
}

const sceneNames = "sqlite, postgres, delay, pgbouncer, http and growth"

func sceneOf(ctx context.Context, name string, o options) (scene, error) {
	small := postern{tables: 1, users: 2}
	structured := small
	structured.structured = true
	all := []*contender{{name: "Postern", product: small}, {name: "Postern, structured", product: structured}}
	if o.toolbox != "" {
		all = append(all, &contender{name: "Toolbox", product: toolbox{}, rival: true})
	}
	s := scene{contenders: all, lines: lines, effort: o.effort}
	if o.baseline != "" { // which may be too old for them
		s.lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return l.recent })
	}
	switch name {
	case "sqlite":
		s.title = "SQLite over stdio"
		if o.dbhub != "" {
			s.contenders = append(s.contenders, &contender{name: "DBHub", product: dbhub{}, rival: true})
		}
	case "postgres", "delay", "pgbouncer":
		if err := s.onPostgres(ctx, name, o); err != nil {
			return s, err
		}
	case "http":
		s.title = "SQLite over HTTP"
		for _, c := range all {
			c.overHTTP = true
		}
	case "growth":
		base := postern{tables: 30, users: 100}
		s.title, s.contenders = "Growth from 30 tables and 100 users", []*contender{
			{name: "Postern", product: base},
			{name: "Rows ×10", product: base, rows: 10 * o.rows},
			{name: "Tables ×10", product: postern{tables: 10 * base.tables, users: base.users}},
			{name: "Users ×10", product: postern{tables: base.tables, users: 10 * base.users}},
		}
	default:
		return s, fmt.Errorf("there is no scene %q: the scenes are %s", name, sceneNames)
	}
	if o.baseline != "" {
		twin := *s.contenders[0]
		build := twin.product.(postern)
		build.binary = o.baseline
		twin.name, twin.product, twin.baseline = "Baseline", build, true
		s.contenders = append(s.contenders, &twin)
	}
	return s, nil
}

func (s *scene) onPostgres(ctx context.Context, name string, o options) error {
	server, err := url.Parse(o.postgres)
	if err != nil || server.Host == "" {
		return fmt.Errorf("the scene %s needs a URL in -postgres", name)
	}
	s.title = "PostgreSQL over stdio"
	var through string
	switch name {
	case "delay":
		s.title, s.effort = fmt.Sprintf("PostgreSQL, %v away", roundTrip), s.effort/10
		through, err = delayed(ctx, net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "5432")))
	case "pgbouncer":
		s.title, through = "PostgreSQL behind PgBouncer", o.pgbouncer
		if through == "" {
			return errors.New("the scene pgbouncer needs -pgbouncer")
		}
	}
	for _, c := range s.contenders {
		c.postgres, c.through, c.pooled = o.postgres, through, name == "pgbouncer"
	}
	return err
}

func (s scene) play(ctx context.Context, o options, dir string, out io.Writer) (err error) {
	for _, c := range s.contenders {
		c.rows, c.figures = max(c.rows, o.rows), make([][]float64, len(s.lines))
		c.dir, err = os.MkdirTemp(dir, "")
		if err != nil {
			return err
		}
		c.db, err = newDatabase(ctx, c)
		if err != nil {
			return fmt.Errorf("making a database: %w", err)
		}
		defer func() { err = errors.Join(err, c.db.drop()) }()
		c.launch, err = c.install(ctx, o, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	for round := range o.rounds {
		first := round % len(s.contenders) // each takes its turn to go first
		if err := s.playRound(ctx, slices.Concat(s.contenders[first:], s.contenders[:first])); err != nil {
			return err
		}
	}
	s.report(out, o.rounds)
	return nil
}

// playRound takes each figure from one contender after another, so that they meet the same noise.
func (s scene) playRound(ctx context.Context, contenders []*contender) error {
	defer func() {
		for _, c := range contenders {
			c.stop()
		}
	}()
	for i, l := range s.lines {
		for _, c := range contenders {
			figure, err := l.measure(ctx, c, max(1, int(float64(l.calls)*s.effort)))
			if err != nil {
				c.stop()
				return fmt.Errorf("%s, %s: %w\n%s", c.name, strings.ToLower(l.label), err, c.logTail())
			}
			c.figures[i] = append(c.figures[i], figure)
		}
	}
	return nil
}
