package main

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestRunsWithoutRivals(t *testing.T) {
	for _, scene := range []string{"sqlite", "http", "growth", "postgres", "delay", "pgbouncer"} {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			o := options{postern: testkit.Binary(t), scenes: scene, rounds: 1, rows: 2000, effort: 0.01, postgres: os.Getenv("POSTERN_TEST_POSTGRES")}
			testkit.Need(t, scene != "postgres" && scene != "delay" || o.postgres != "", "POSTERN_TEST_POSTGRES does not name a PostgreSQL server")
			if scene == "pgbouncer" {
				pooler, _ := url.Parse(testkit.NewProject(t).Database("postgres").PgBouncer(4).DSN)
				o.pgbouncer = pooler.Host
			}
			var out strings.Builder
			if err := run(t.Context(), o, &out); err != nil {
				t.Fatal(err)
			}
			if !regexp.MustCompile(`\| Insert, µs \| [\d,.]+ \| [\d,.]+ \|`).MatchString(out.String()) || strings.Contains(out.String(), "Lead") {
				t.Errorf("the report is\n%s", &out)
			}
		})
	}
}

func TestBaselineRunsTheOtherBuild(t *testing.T) {
	o := options{postern: testkit.Binary(t), baseline: testkit.Binary(t), scenes: "sqlite", rounds: 1, rows: 2000, effort: 0.01}
	var out strings.Builder
	if err := run(t.Context(), o, &out); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?s)\| Baseline \| Lead over baseline \|.*\| Insert, µs( \| [\d,.]+){3} \| [\d.]+×`).MatchString(out.String()) {
		t.Errorf("the report is\n%s", &out)
	}
	o.baseline += "-absent"
	if err := run(t.Context(), o, &out); err == nil || !strings.Contains(err.Error(), "Baseline") {
		t.Errorf("a baseline that does not exist gave %v", err)
	}
}

func TestWrongRepliesFail(t *testing.T) {
	const row = `{"id":1,"customer_id":1,"status":"paid","total":"35.71","note":"Order 1: ring twice, then wait",` +
		`"email":"buyer1@***","created_at":"2023-11-14T22:17:20Z"}`
	right := fmt.Sprintf(`{"id":0,"result":{"content":[{"text":%q}]}}`, row)
	c, asked := &contender{product: postern{}, rows: 2000}, []question{{readOne, 1}, {readOne, 1}}
	if err := c.check(asked, [][]byte{[]byte(right)}); err != nil {
		t.Fatal(err)
	}
	for name, replies := range map[string][]string{
		"unmasked":     {strings.Replace(right, "***", domain, 1)},
		"inexact":      {strings.Replace(right, "35.71", "35.710001", 1)},
		"another id":   {strings.Replace(right, `"id":0`, `"id":2`, 1)},
		"a refusal":    {strings.Replace(right, `"content"`, `"isError":true,"content"`, 1)},
		"structured":   {strings.Replace(right, `"content"`, `"structuredContent":{},"content"`, 1)},
		"an error":     {`{"id":0,"error":{"code":-32602}}`},
		"said twice":   {right, right},
		"no JSON text": {`{"id":0,"result":{"content":[]}}`},
	} {
		var raw [][]byte
		for _, reply := range replies {
			raw = append(raw, []byte(reply))
		}
		if c.check(asked, raw) == nil {
			t.Errorf("%s: the reply passed", name)
		}
	}
}

func TestLeadIsOverTheBetterRivalOfEachRound(t *testing.T) {
	ours, rivals := []float64{10, 20}, [][]float64{{20, 100}, {40, 80}}
	if diff := cmp.Diff([]float64{2, 4}, leads(ours, rivals, false)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]float64{0.25, 0.2}, leads(ours, rivals, true)); diff != "" {
		t.Error(diff)
	}
}
