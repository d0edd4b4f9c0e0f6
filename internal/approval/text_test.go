package approval

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/gateway"
)

func TestPreviewText(t *testing.T) {
	for name, c := range map[string]struct {
		op               gateway.Op
		resource, change string
		want             []string
	}{
		"one row shows what changes": {
			gateway.OpUpdate, "note", `{"dry_run":true,"updated":false,"id":1,"before":{"n":1},"after":{"n":2,"body":"a"},"changed":["n"]}`,
			[]string{"Update a row of note, with tool.", "\tid: 1", "\tbefore.n: 1", "\tafter.n: 2"},
		},
		"many rows": {
			gateway.OpUpdateMany, "note", `{"updated":0,"count":148,"tables":{"note":{"updated":148}},"sample":[{"id":1,"before":{"n":1},"after":{"n":2}}]}`,
			[]string{"Update 148 rows of note, with tool.", "\tcount: 148", "\trows of note: 148 updated", `	sample 1: id 1, before {"n":1}, after {"n":2}`},
		},
		"a row cannot start a line or a link": {
			gateway.OpDeleteMany, "note", `{"count":1,"sample":[{"id":1,"before":{"body":"\n[a](b)"},"after":null}]}`,
			[]string{"Delete 1 row of note, with tool.", "\tcount: 1", `	sample 1: id 1, before {"body":"\n[a]\u0028b)"}`},
		},
		"a batch": {
			gateway.OpBatch, "", `{"count":4,"tables":{"line":{"created":2,"deleted":1},"orders":{"created":1}},` +
				`"results":[{"tool":"create_orders","after":{"id":7}},{"tool":"upsert_line","count":3}]}`,
			[]string{
				"Change 4 rows of line and orders, with tool.", "\tcount: 4", "\trows of line: 2 created, 1 deleted", "\trows of orders: 1 created",
				"\tstep 1: create_orders", "\t\tafter.id: 7", "\tstep 2: upsert_line", "\t\tcount: 3",
			},
		},
		"nothing unknown or misshapen is left out": {
			gateway.OpUpsert, "note", `{"count":2,"novel":true,"sample":3,"tables":[4],"before":5}`,
			[]string{"Create or update 2 rows of note, with tool.", "\tcount: 2", "\tnovel: true", "\tsample: 3", "\ttables: [4]", "\tbefore: 5"},
		},
	} {
		p := Preview{Op: c.op, Tool: "tool", Resource: c.resource, Change: []byte(c.change)}
		want := strings.ReplaceAll(strings.Join(c.want, "\n"), "\t", indent) + "\n"
		if diff := cmp.Diff(want, p.Text()); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
