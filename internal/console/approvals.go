package console

import (
	"time"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/manifest"
)

const writesShown = 20

type approvalsPage struct {
	Writes []waiting
	Pager  pager
	Human  bool // the manifest makes writes wait
	Listed bool
}

// waiting is a write that waits.
type waiting struct {
	approval.PendingWrite
	Heading, Trouble      string
	Asked, Expires        time.Time
	Shown                 preview
	Sample                []diff
	MayApprove, MayReject bool
}

func (*approvalsPage) place() place { return place{"approvals", "Approvals", "approvals"} }

func (v *request) approver() approval.Approver {
	return approval.Approver{App: v.app, Person: v.session}
}

func showApprovals(v *request) (page, error) {
	writes, err := v.approver().List(v.ctx)
	p := &approvalsPage{Human: v.session.Manifest().Settings.Approval == manifest.ApprovalHuman, Listed: err == nil}
	writes, p.Pager = pageOf(v, "writes", writes, writesShown)
	for _, write := range writes {
		w := waiting{
			PendingWrite: write, Heading: write.Tool, Trouble: sentence(write.Problem), Asked: parseTimestamp(write.RequestedAt), Expires: parseTimestamp(write.ExpiresAt),
			MayApprove: write.Status == approval.Ready || write.Status == approval.Unfinished, MayReject: write.Status != approval.Unfinished,
		}
		if write.Preview != nil {
			w.Heading, w.Shown = write.Preview.Heading(), previewOf(approval.OutlineOf(write.Preview.Change))
			for _, row := range write.Preview.Sample {
				w.Sample = append(w.Sample, diffOf(nil, row, nil))
			}
		}
		p.Writes = append(p.Writes, w)
	}
	return p, err
}

func approve(v *request) (notice, error) {
	// The page has shown the write, and Approve refuses one that has changed since it was asked for.
	_, err := v.approver().Approve(v.ctx, v.input.Get("id"), func(approval.PendingWrite) {})
	return notice{Text: "Approved and done."}, err
}

func reject(v *request) (notice, error) {
	return notice{Text: "Rejected. Nothing was written."}, v.approver().Reject(v.ctx, v.input.Get("id"), v.input.Get("reason"))
}
