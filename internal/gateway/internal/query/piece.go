package query

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// piecePlan reads as much of one long text as a result holds.
type piecePlan struct {
	key    *Key
	field  *scope.Field
	offset int // in characters
}

// planPiece takes FIELD:OFFSET, or a field alone for its start.
func planPiece(v *scope.View, key []scope.Arg, piece string) (Plan, error) {
	sel, p := newSelection(v), &piecePlan{}
	path, number, hasOffset := strings.Cut(piece, ":")
	offset, err := strconv.Atoi(strings.TrimSpace(number))
	if hasOffset && (err != nil || offset < 0 || offset >= math.MaxInt32) {
		sel.faults.Add(`"piece" must be a field and how many of its characters to skip, such as "body:0".`)
	}
	p.offset = offset
	p.field, err = sel.field(v, strings.TrimSpace(path))
	switch {
	case !sel.faults.OK(err):
	case !p.field.Clear && p.field.UnmaskIf == nil:
		sel.faults.OK(p.errMasked())
	case !comesInPieces(p.field):
		sel.faults.Add("%s holds %s, and only a text or JSON comes in pieces. Read it with columns.", names.Quote(p.field.Name), p.field.Type.Kind)
	default:
		p.field.AuditRead()
	}
	p.key = sel.key(key)
	return p, sel.faults.Err()
}

func comesInPieces(f *scope.Field) bool {
	return slices.Contains([]value.Kind{value.Text, value.JSON, value.Array}, f.Type.Kind)
}

func (p *piecePlan) errMasked() error {
	return refusal.Denied.Errorf("%q is masked, so you cannot read it in pieces.", p.field.Name)
}

// columns selects more characters than can fit, so a piece that comes whole is the last.
func (p *piecePlan) columns() []expr.Expr {
	columns := []expr.Expr{expr.Piece{X: p.field.X, Skip: p.offset, Length: p.key.view.Access.Manifest.Settings.MaxResultBytes}}
	if !p.field.Clear {
		columns = append(columns, expr.Flag{Test: p.field.UnmaskIf})
	}
	return columns
}

func (p *piecePlan) Statements() (statements []expr.Statement) {
	for _, s := range p.key.Selects(p.columns(), expr.NoLock) {
		statements = append(statements, s)
	}
	return statements
}

func (p *piecePlan) Run(c *Call) ([]byte, error) {
	cells, err := p.key.Find(c, p.columns(), expr.NoLock)
	switch {
	case err != nil:
		return nil, err
	case !p.field.Clear && cells[1].Int() != 1:
		return nil, p.errMasked()
	case !p.field.Clear:
		p.field = p.field.Unmasked()
	}
	if cells[0].Class() == value.ClassBytes || !utf8.ValidString(cells[0].String()) {
		return nil, refusal.Invalid.Errorf("In this row, %q holds bytes that are no text, so it does not come in pieces.", p.field.Name)
	}
	text := cells[0].String()
	result := func(end int) []byte {
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		o := value.NewObject(end+128).Text("field", p.field.Name).Int("offset", p.offset)
		if cells[0].IsNull() {
			o.Raw("text", []byte("null"))
		} else {
			o.Text("text", text[:end])
		}
		if end < len(text) {
			o.Text("next_piece", pieceAt(p.field, p.offset+utf8.RuneCountInString(text[:end])))
		}
		return o.TextIfAny("note", strings.Join(c.Notes, " ")).JSON()
	}
	room := c.Manifest.Settings.MaxResultBytes
	if whole := result(len(text)); len(whole) <= room {
		return whole, nil
	}
	end := sort.Search(min(len(text), room), func(end int) bool { return len(result(end)) > room }) - 1
	if end < utf8.UTFMax {
		return nil, ErrTooWide
	}
	return result(end), nil
}

func pieceAt(f *scope.Field, offset int) string { return f.Name + ":" + strconv.Itoa(offset) }

const pieceNote = `To read on in a text that is cut, call again with "piece": %q.`

// pieceNoteRoom returns the most bytes that noteOnPieces takes in a result.
func pieceNoteRoom(p Projection) (room int) {
	for _, f := range p.Fields {
		room = max(room, len(f.Name))
	}
	return room + len(pieceNote) + len(`,"note_99":" \"\":2147483647"`)
}

// noteOnPieces says where the first cut text of an encoded row goes on, or returns "".
func noteOnPieces(p Projection, row []byte) string {
	var cells map[string]json.RawMessage
	_ = json.Unmarshal(row, &cells) // it was just encoded
	for _, f := range p.Fields {
		if raw := cells[f.Name]; raw != nil && comesInPieces(f) {
			if start, isCut := value.CutStart(value.Literal(raw)); isCut {
				return fmt.Sprintf(pieceNote, pieceAt(f, utf8.RuneCountInString(start)))
			}
		}
	}
	return ""
}
