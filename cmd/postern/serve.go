package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/demo"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/metrics"
	"github.com/postern/postern/internal/protocol"
	"github.com/postern/postern/remote"
)

func newServe(s *globalFlags) *cobra.Command {
	var sample bool
	var dir, marker, addr, metricsAddr, format string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the manifest's tools over MCP",
		Long: `Serve speaks MCP on stdin and stdout, and logs to stderr. An edit to the manifest applies at once.
With no manifest, it serves the developer tools alone.

With --http it serves every user of the manifest, each of whom sends a bearer token.`,
		Example: `  postern serve
  postern serve --manifest /srv/shop/mcp.config.json --user ana
  postern serve --http 8080
  postern serve --http 8080 --metrics 9090 --log-format json
  postern serve --demo`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !sample {
				format = cmp.Or(format, strings.TrimSpace(os.Getenv("POSTERN_LOG_FORMAT")))
			}
			if err := s.observe(cmd, logFormat(format), metricsAddr); err != nil {
				return err
			}
			s.queueStderr()
			if err := enterDirWith(cmd, marker); err != nil {
				return err
			}
			path, err := s.manifestToServe(cmd, sample, dir)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("http") {
				return s.serveHTTP(cmd, path, addr, metricsAddr)
			}
			a, err := s.openAt(path)
			if err != nil {
				return err
			}
			defer a.Close()
			if err := a.CheckFiles(); err != nil {
				return err
			}
			stopMetrics, err := serveMetrics(cmd, a, metricsAddr)
			if err != nil {
				return err
			}
			defer stopMetrics()
			if path == "" {
				a.Log.Warn("no manifest found, so only the developer tools are served; `postern init` writes one")
			}
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop() // a lookup still under way ends before its connections close
			cmd.SetContext(ctx)
			a.ReportFindings()
			warnOfNoCaller(cmd, a)
			a.OnReload(func() { warnOfNoCaller(cmd, a) })
			in, restore := nonblockingStdin()
			defer restore()
			return protocol.ServeStdio(cmd.Context(), a, in, os.Stdout, s.logFormat != "", oneCoreUntilSlow, onWorker)
		},
	}
	cmd.Flags().BoolVar(&sample, "demo", false, "serve the sample shop, and ignore POSTERN_* variables")
	cmd.Flags().StringVar(&dir, "dir", "", "start in this `folder`, for a client that starts servers elsewhere")
	cmd.Flags().StringVar(&marker, "dir-with", "", "start in the nearest folder that has this `file`, from here up to the top of the git checkout")
	cmd.Flags().StringVar(&addr, "http", "", "serve HTTP on this `address`: host:port, or a bare port on 127.0.0.1")
	cmd.Flags().StringVar(&metricsAddr, "metrics", "", "serve Prometheus metrics at /metrics on this `address`: host:port, or a bare port on 127.0.0.1")
	cmd.Flags().StringVar(&format, "log-format", "", "the log's `format`: text or json (else POSTERN_LOG_FORMAT). On stdio, either also logs each call")
	cmd.MarkFlagsMutuallyExclusive("demo", "dir", "dir-with")
	return cmd
}

// observe checks the flags for the log and the metrics, and applies them to the App that is opened next.
func (s *globalFlags) observe(cmd *cobra.Command, format logFormat, metricsAddr string) error {
	switch {
	case format != "" && format != logText && format != logJSON:
		return usageError("--log-format or POSTERN_LOG_FORMAT is %q, and must be text or json", format)
	case metricsAddr != "":
		s.metrics = metrics.New()
	case cmd.Flags().Changed("metrics"):
		return usageError("--metrics is empty")
	}
	s.logFormat = format
	return nil
}

func serveMetrics(cmd *cobra.Command, a *app.App, addr string) (stop func(), err error) {
	if addr == "" {
		return func() {}, nil
	}
	return remote.ServeMetrics(cmd.Context(), a, addr)
}

// serveHTTP gives the process no caller of its own, and no developer tools.
func (s *globalFlags) serveHTTP(cmd *cobra.Command, path, addr, metricsAddr string) error {
	switch {
	case addr == "":
		return usageError("--http is empty")
	case cmd.Flags().Changed("user"):
		return usageError("over HTTP each request's token names its user, so --http takes no --user")
	case path == "":
		return manifest.ErrNotFound
	}
	a, err := app.Open(app.Options{Path: path, Manifest: manifest.Options{DB: s.db}, Log: s.logger(), Metrics: s.metrics})
	if err != nil {
		return err
	}
	defer a.Close()
	if err := a.CheckFiles(); err != nil {
		return err
	}
	stopMetrics, err := serveMetrics(cmd, a, metricsAddr)
	if err != nil {
		return err
	}
	defer stopMetrics()
	a.ReportFindings()
	return remote.Serve(cmd.Context(), a, addr, onWorker)
}

// manifestToServe returns the manifest's path, or "" if there is none.
func (s *globalFlags) manifestToServe(cmd *cobra.Command, sample bool, dir string) (string, error) {
	if sample {
		if err := s.isolateDemo(cmd); err != nil {
			return "", err
		}
		return demo.Ensure("")
	}
	if cmd.Flags().Changed("dir") {
		if dir == "" {
			return "", usageError("--dir is empty")
		}
		if err := os.Chdir(dir); err != nil {
			return "", err
		}
	}
	path, err := manifest.Find(s.manifest)
	if errors.Is(err, manifest.ErrNotFound) {
		return "", nil
	}
	return path, err
}

// isolateDemo leaves --user as the only flag or variable that steers the sample shop.
func (s *globalFlags) isolateDemo(cmd *cobra.Command) error {
	for _, name := range []string{"manifest", "db"} {
		if cmd.Flags().Changed(name) {
			return usageError("the demo has its own shop, so --demo takes no --%s", name)
		}
	}
	s.manifest, s.db = "", ""
	if !cmd.Flags().Changed("user") {
		s.user = ""
	}
	return demo.ClearVariables()
}

// warnOfNoCaller says on stderr why a client will see no tools.
func warnOfNoCaller(cmd *cobra.Command, a *app.App) {
	warn := func() {
		session, err := a.Session(cmd.Context(), "")
		if err != nil { // which is in the log already
			return
		}
		if err := a.CallerProblem(session); err != nil {
			a.Log.Warn("serving no tools: " + err.Error())
		}
	}
	if a.Manifest().Identity.User != "" {
		go warn() // serving never waits for a database
	} else {
		warn()
	}
}
