package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/value"
)

// Control is the arguments that every write takes.
type Control struct {
	Confirm, DryRun bool
	IdempotencyKey  string
}

// Write is what an agent asks of a create, update or delete tool.
type Write struct {
	Control
	Key    []Arg
	Values []Arg
	Clear  []string
	// Controls are the tool's other arguments, in case a field's name is a misspelling of one.
	Controls []string
}

var errNoConfirm = refuse("This call needs confirm: true. Nothing was written; tell the user what it will do, and repeat it with confirm once they agree.")

// writeRow is write for a tool that names one row.
func (g *Grant) writeRow(ctx context.Context, w Write, apply func(*draft) (*change, error)) (Written, error) {
	request := func() string {
		var cleared []Arg
		for _, name := range slices.Sorted(slices.Values(w.Clear)) {
			cleared = append(cleared, Arg{Name: name})
		}
		return g.digest(w.Key, w.Values, cleared)
	}
	echo := func(c *call) {
		advice := ""
		if g.Tool.Verb == manifest.VerbUpdate {
			advice = clearAdvice
		}
		c.present(w.Values, advice)
	}
	return g.write(ctx, task{Control: w.Control, request: request, echo: echo}, func(src *source) (*change, error) {
		d, err := src.newDraft()
		if err != nil {
			return nil, err
		}
		return apply(d)
	})
}

// write makes a change through one of the manifest's tools.
func (g *Grant) write(ctx context.Context, t task, apply func(*source) (*change, error)) (out Written, err error) {
	t.apply, t.guarded = apply, policy.NeedsConfirm(g.m, g.Tool)
	if len(t.IdempotencyKey) > maxIdempotencyKey {
		return out, refuse(`"idempotency_key" takes at most %d bytes.`, maxIdempotencyKey)
	}
	if t.guarded && !t.Confirm && !t.DryRun {
		return out, errNoConfirm
	}
	err = g.run(ctx, writing, func(c *call, src *source) error {
		t.src = src
		out, err = c.perform(t)
		return err
	})
	return out, err
}

// task is a write that is ready to be made.
type task struct {
	Control
	src     *source
	guarded bool          // it needs a person's approval, where the manifest asks for that
	request func() string // returns a digest of its arguments
	echo    func(*call)   // makes, for a replay, the notes on its arguments that apply would
	apply   func(*source) (*change, error)
}

// perform is the path of every change to rows, inside its transaction: replay, change, check, show, journal.
// A dry run, and a change that awaits approval, are made in full and then taken back.
func (c *call) perform(t task) (Written, error) {
	id := serial.New()
	if err := c.spend(id); err != nil {
		return Written{}, err
	}
	keyed := t.IdempotencyKey != "" && !t.DryRun && !c.rehearsal
	if keyed {
		if first, err := c.claim(t.IdempotencyKey, t.request(), id); err != nil {
			return Written{}, err
		} else if first != id {
			if t.echo != nil {
				t.echo(c)
			}
			return t.src.replay(first)
		}
	}
	ch, err := t.apply(t.src)
	if err != nil {
		return Written{}, err
	}
	if err := ch.checkKept(); err != nil {
		return Written{}, err
	}
	var fingerprint string
	if !t.DryRun && c.needsPerson(t.guarded) {
		fingerprint = c.fingerprint(t.request(), ch)
	}
	if awaited := fingerprint != "" && fingerprint != c.approved; t.DryRun || awaited || c.rehearsal {
		if err := c.conn.CheckDeferred(c.ctx); err != nil {
			return Written{}, err
		}
		if awaited {
			return Written{}, c.unapproved(ch, fingerprint)
		}
		out, err := ch.written(t.DryRun)
		if err != nil {
			return out, err
		}
		return out, errTakeBack
	}
	out, err := ch.written(false)
	if err != nil {
		return out, err
	}
	// An id is taken while the rows are locked, so that a row's entries sort as its changes happened.
	switch {
	case !keyed:
		ch.id = serial.New()
	case ch.rows[0].op == OpCreate:
		ch.id = id
	default:
		ch.id = serial.New()
		if err := c.forward(id, ch.id); err != nil {
			return Written{}, err
		}
	}
	out.ChangeID, err = c.journal(ch, keyed || ch.undoes != "")
	out.Notes = c.notes
	return out, err
}

// digest returns a hash of lists of arguments, and of the team. A value counts the same with or without
// quotes and spaces, and one that is null counts as absent, as they do in the write.
func (s *Session) digest(lists ...[]Arg) string {
	sum := sha256.New()
	var text []byte
	if s.team != nil {
		sum.Write(value.AppendString(nil, s.team.ID))
	}
	for _, args := range lists {
		text = append(text[:0], '\n')
		for _, arg := range args {
			if string(arg.Raw) == "null" {
				continue
			}
			var compact bytes.Buffer
			_ = json.Compact(&compact, arg.Raw) // it is valid JSON, or empty
			text = value.AppendString(value.AppendString(text, arg.Name), value.Literal(compact.Bytes()))
		}
		sum.Write(text)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func pickCells(row []value.Value, columns []*catalog.Column) []value.Value {
	cells := make([]value.Value, len(columns))
	for i, column := range columns {
		cells[i] = row[column.Index]
	}
	return cells
}
