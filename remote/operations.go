package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/postern/postern/internal/app"
)

const routeMetrics = "/metrics"

// serveReady says nothing of which database failed, or why: anyone may ask.
func (s *server) serveReady(x *exchange) {
	ctx, cancel := context.WithCancel(x.request.Context())
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()
	switch ready := s.stopping.Err() == nil && s.app.Ready(ctx); {
	case s.stopping.Err() != nil:
		x.sendJSON(http.StatusServiceUnavailable, []byte(`{"status":"stopping"}`))
	case !ready:
		x.sendJSON(http.StatusServiceUnavailable, []byte(`{"status":"unavailable"}`))
	default:
		x.sendJSON(http.StatusOK, []byte(`{"status":"ok"}`))
	}
}

// ServeMetrics serves the metrics of an App that has them, on an address as Serve takes it, until stop is called.
func ServeMetrics(ctx context.Context, a *app.App, addr string) (stop func(), err error) {
	listener, err := listen(ctx, addr, true) // it gives out no URL
	if err != nil {
		return nil, fmt.Errorf("serving metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+routeMetrics, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_ = a.Metrics.Write(w, a.Gauges(r.Context())) // a scraper that has left cannot be told
	})
	web := &http.Server{
		Handler: routes, MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelError),
		ReadHeaderTimeout: headerPatience, ReadTimeout: readPatience, WriteTimeout: writePatience, IdleTimeout: idlePatience,
	}
	a.Log.Info("serving metrics", "url", "http://"+listener.Addr().String()+routeMetrics)
	go func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.Log.Error("no longer serving metrics", "error", err)
		}
	}()
	return func() { _ = web.Close() }, nil
}
