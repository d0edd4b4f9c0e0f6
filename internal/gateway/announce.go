package gateway

import (
	"context"
	"encoding/json"
	"time"

	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/state"
)

// announcePatience is how long settings.approval_command may run.
const announcePatience = 10 * time.Second

// announcement is what the command reads. It holds no value of a row.
type announcement struct {
	ID        string   `json:"id"`
	Tool      string   `json:"tool"`
	User      string   `json:"user"`
	Link      string   `json:"link,omitempty"`
	Approvers []string `json:"approver_programs,omitempty"`
	ExpiresAt string   `json:"expires_at"`
}

// announce tells settings.approval_command of a write that has begun to wait, and does not wait for it.
func (g *Gateway) announce(entry state.Approval) {
	argv := g.m.Settings.ApprovalCommand
	if len(argv) == 0 {
		return
	}
	input, _ := json.Marshal(announcement{ // it is only text
		ID: entry.ID, Tool: entry.Brief.Tool, User: entry.User, Link: g.ApprovalLink(entry.ID), Approvers: entry.Brief.Approvers, ExpiresAt: entry.ExpiresAt,
	})
	g.background.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), announcePatience)
		defer cancel()
		var stderr firstBytes
		cmd := process.Command{Argv: argv, Dir: g.m.Dir, Env: process.Environment(g.m.Variables(), nil), Stdin: append(input, '\n'), Stderr: &stderr}
		if code, err := cmd.Run(ctx); code != 0 || err != nil {
			g.log.Warn("approval_command failed, and the write still waits", "id", entry.ID, "status", code, "error", err, "stderr", string(stderr))
		}
	})
}

// firstBytes keeps as much of a program's output as suits a log line.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const most = 2000
	*b = append(*b, p[:min(len(p), most-len(*b))]...)
	return len(p), nil
}
