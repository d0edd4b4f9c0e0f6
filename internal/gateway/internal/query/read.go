package query

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Read is what an agent asks of a read tool.
type Read struct {
	Key []scope.Arg
	Show
	// Piece, unless "", asks for a part of one text instead, as FIELD:OFFSET.
	Piece string
}

// Plan plans the read of one row.
func (r Read) Plan(v *scope.View) (Plan, error) {
	if r.Piece != "" {
		return planPiece(v, r.Key, r.Piece)
	}
	sel := newSelection(v)
	p := &readPlan{projection: sel.project(v, r.Show)}
	p.projection.blobs, p.key = true, sel.key(r.Key)
	return p, sel.faults.Err()
}

type readPlan struct {
	key        *Key
	projection Projection
}

func (p *readPlan) Statements() []expr.Statement {
	projection := firstClipping(p.key.view.Access, 1).apply(p.projection)
	return projection.statementsAfter(p.key.Selects(projection.columns(), expr.NoLock)...)
}

func (p *readPlan) Run(c *Call) ([]byte, error) {
	page, err := c.fill(p.projection, 1, c.Manifest.Settings.MaxResultBytes-len(p.note(c)), func(page *Page) error {
		cells, err := p.key.Find(c, page.projection.columns(), expr.NoLock)
		if err != nil {
			return err
		}
		page.noteRoom = pieceNoteRoom(p.projection)
		return page.Add(cells)
	})
	if err != nil {
		return nil, err
	}
	row := page.rows[1:]
	if page.truncated && len(row)+page.noteRoom <= page.room {
		if note := noteOnPieces(p.projection, row); note != "" {
			c.Note("%s", note)
		}
	}
	return slices.Insert(row, len(row)-1, p.note(c)...), nil
}

// note returns the call's notes as a member of the row itself, so a field's name comes first.
func (p *readPlan) note(c *Call) []byte {
	if len(c.Notes) == 0 {
		return nil
	}
	name := names.Unique("note", 64, func(name string) bool {
		return slices.Contains(p.projection.names(), name) || slices.ContainsFunc(p.key.view.Fields, func(f scope.Field) bool { return f.Name == name })
	})
	return value.AppendString([]byte(`,"`+name+`":`), strings.Join(c.Notes, " "))
}

// Key is an agent's name for one row among those that they see.
//
// Where a column may hold anything, a key that came out must find its row again even if it is not of the field's
// type, and of two spellings of one time, the one given. So such a key is first tried as a literal.
type Key struct {
	view *scope.View
	rows expr.Select
	// tries are the tests for the row, in order. invalid, unless nil, is why only the literal is among them.
	tries   []expr.Expr
	invalid error
	given   []string // its parts, for the audit
}

// NewKey reads the arguments that name a row.
func NewKey(v *scope.View, args []scope.Arg) (*Key, error) {
	sel := newSelection(v)
	key := sel.key(args)
	return key, sel.faults.Err()
}

func (sel *selection) key(args []scope.Arg) *Key {
	v := sel.root
	k := &Key{view: v, rows: sel.statement()}
	var literally, byMeaning []expr.Expr
	for _, spec := range v.Entity.Key {
		f, err := v.Field(spec.Wire)
		if !sel.faults.OK(err) {
			continue
		}
		at := slices.IndexFunc(args, func(arg scope.Arg) bool { return arg.Name == f.Name })
		if at < 0 || value.IsAbsent(args[at].Raw) {
			sel.faults.Add("%q is required: it names the row.", f.Name)
			continue
		}
		test, invalid := Filter(f, expr.Eq, args[at].Raw)
		k.given = append(k.given, auditedPart(f, args[at].Raw))
		var given value.Value
		if v.Access.Dialect.Traits().LooseTypes && test.X != nil && (invalid != nil || f.Type.Kind.IsCalendar()) {
			given = literal(args[at].Raw)
		}
		byMeaning = append(byMeaning, test)
		if given.IsNull() {
			sel.faults.OK(invalid)
			literally = append(literally, test)
			continue
		}
		literally = append(literally, expr.Among{Xs: []expr.Expr{f.X}, Rows: [][]value.Value{{given}}}, expr.Identical{X: f.X, Value: given})
		k.invalid = cmp.Or(k.invalid, invalid)
	}
	k.tries = []expr.Expr{expr.All(literally...)}
	if len(literally) > len(byMeaning) && k.invalid == nil {
		k.tries = append(k.tries, expr.All(byMeaning...))
	}
	return k
}

// auditedPart returns a part of a key as an event may hold it, which any admin can read.
func auditedPart(f *scope.Field, raw json.RawMessage) string {
	const most = 40
	if f.Spec.Mask != manifest.MaskNone || len(f.Spec.ReadIf) > 0 {
		return "***"
	}
	return value.Head(value.Literal(raw), most)
}

// literal returns a JSON string or number as it is, and NULL for anything else.
func literal(raw json.RawMessage) value.Value {
	if raw[0] == '"' {
		return value.String(value.Literal(raw))
	}
	if v, err := (value.Type{Kind: value.Integer}).Decode(raw); err == nil {
		return v
	}
	if v, err := (value.Type{Kind: value.Float}).Decode(raw); err == nil && value.SameNumber(v.String(), string(raw)) {
		return v
	}
	return value.Value{}
}

// Selects returns the statements that Find tries.
func (k *Key) Selects(columns []expr.Expr, lock expr.Lock) (selects []*expr.Select) {
	for _, test := range k.tries {
		s := k.rows
		s.Columns, s.Where, s.Limit, s.Lock = columns, expr.All(s.Where, test), 2, lock
		selects = append(selects, &s)
	}
	return selects
}

// Find returns some columns of the row. A row out of scope is refused in the same words as a missing one.
func (k *Key) Find(c *Call, columns []expr.Expr, lock expr.Lock) ([]value.Value, error) {
	for _, s := range k.Selects(columns, lock) {
		switch rows, err := c.Rows(s); {
		case err != nil:
			return nil, err
		case len(rows) == 1:
			return rows[0], nil
		case len(rows) > 1:
			return nil, refusal.Setup.Errorf("More than one row of %s has that key, so it names none. Tell the user that the manifest's pk is not unique.", k.view.Entity.Slug)
		}
	}
	if k.invalid == nil {
		k.view.AuditMiss(strings.Join(k.given, ", "))
	}
	return nil, cmp.Or(k.invalid, refusal.NotFound.Errorf("Row not found: %s has no row with that key. List the rows to find the right one.", k.view.Entity.Slug))
}
