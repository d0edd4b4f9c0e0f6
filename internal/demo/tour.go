package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/names"
)

// An action is what a step does. Its String is shown as the step's command line.
type action interface {
	fmt.Stringer
	// do returns an error only if there is no outcome to show. A refusal is an outcome.
	do(context.Context, *driver) (outcome, error)
}

type outcome struct {
	text    string
	refused bool
}

// Run makes the shop in dir as Ensure does, shows the tour with the postern binary at executable,
// and says how to connect a client. The tour has a fresh copy of the shop to itself, so it goes the
// same way every time and disturbs no client.
func Run(ctx context.Context, w io.Writer, executable, dir string) error {
	kept, err := Ensure(dir)
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "An MCP client calls `postern serve` over stdio, on a fresh copy of a sample shop.")
	if err := play(ctx, w, executable, tour); err != nil {
		return err
	}
	return printConnect(ctx, w, executable, kept, dir == "")
}

func play(ctx context.Context, w io.Writer, executable string, steps []step) (err error) {
	scratch, err := os.MkdirTemp("", "postern-tour-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	d := &driver{executable: executable, sessions: map[string]*mcp.ClientSession{}}
	d.manifest, err = Ensure(scratch)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	for _, s := range steps {
		if s.say != "" {
			fmt.Fprintf(w, "\n%s\n", s.say)
		}
		fmt.Fprintf(w, "  %s\n", s.action)
		got, err := s.action.do(ctx, d)
		if err == nil {
			got.print(w)
			err = s.check(got)
		}
		if err != nil {
			return fmt.Errorf("the demo failed at `%s`: %w", s.action, err)
		}
	}
	return nil
}

func (s step) check(got outcome) error {
	switch {
	case got.refused && !s.refused:
		return errors.New("it was refused")
	case !got.refused && s.refused:
		return errors.New("it should have been refused")
	}
	for _, part := range s.has {
		if !strings.Contains(got.text, part) {
			return fmt.Errorf("the result lacks %s", part)
		}
	}
	for _, part := range slices.Concat(s.lacks, neverShown) {
		if strings.Contains(got.text, part) {
			return fmt.Errorf("the result should not contain %s", part)
		}
	}
	return nil
}

// rowBreaks gives each row of a result a line of its own.
var rowBreaks = strings.NewReplacer(`[{`, "[\n  {", `},{`, "},\n  {", `,"row":`, ",\n \"row\":", `},"after"`, `},"after"`, `},"`, "},\n \"", `[[`, "[\n  [", `],[`, "],\n  [")

func (o outcome) print(w io.Writer) {
	text := rowBreaks.Replace(o.text)
	if o.refused {
		text = "refused: " + text
	}
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintf(w, "    %s\n", names.Printable(line))
	}
}
