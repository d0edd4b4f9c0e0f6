package binder

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
)

var windowFunctions = []string{"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead", "first_value", "last_value", "nth_value"}

// The bits of a window's FrameOptions.
const (
	frameGiven          = 1 << 0
	frameRows           = 1 << 2
	frameGroups         = 1 << 3
	frameFromFirst      = 1 << 5
	frameToLast         = 1 << 8
	frameStartPreceding = 1 << 11
	frameEndPreceding   = 1 << 12
	frameExclusion      = 7 << 15
)

// definition returns a window with what it takes from one that WINDOW names.
func (b *binder) definition(w *ast.WindowDef, named []*ast.Node) *ast.WindowDef {
	name := cmp.Or(w.Refname, w.Name)
	if name == "" {
		return w
	}
	at := slices.IndexFunc(named, func(n *ast.Node) bool { return n.GetWindowDef().Name == name })
	if at < 0 {
		b.fail(w.Location, "There is no window %s.", names.Quote(name))
		return &ast.WindowDef{}
	}
	base := proto.CloneOf(named[at].GetWindowDef())
	base.Name = ""
	base = b.definition(base, named[:at])
	if w.OrderClause != nil {
		base.OrderClause = w.OrderClause
	}
	if w.FrameOptions&frameGiven != 0 {
		base.FrameOptions, base.StartOffset, base.EndOffset = w.FrameOptions, w.StartOffset, w.EndOffset
	}
	return base
}

// window binds an OVER. If its frame counts rows, no two of them sort alike.
func (b *binder) window(over *ast.WindowDef) (w expr.Window) {
	f := b.top()
	if !f.takesWindows {
		b.fail(over.Location, "A window can only stand in SELECT or ORDER BY, and in no other window or aggregate. To test its value, use an outer query.")
		return w
	}
	f.hasWindow, f.takesWindows = true, false
	defer func() { f.takesWindows = true }()
	defer b.repeat(b.size, 2)
	def := b.definition(over, f.windows)
	for _, n := range def.PartitionClause {
		if x := b.value(n); !isConstant(x) {
			w.PartitionBy = append(w.PartitionBy, b.keysOf(x, locationOf(n))...)
		}
	}
	w.OrderBy, w.Frame = b.sortBy(def.OrderClause), b.frameOf(def)
	if w.Frame != nil && !w.Frame.Peers {
		w = b.untied(w)
	}
	if w.OrderBy == nil && w.Frame != nil && w.Frame.Peers { // all the rows are peers
		w.Frame = nil
	}
	return w
}

func (b *binder) untied(w expr.Window) expr.Window {
	if w.Frame == nil && w.OrderBy == nil {
		w.Frame = &expr.Frame{Start: -expr.Unbounded, End: expr.Unbounded}
	}
	w.OrderBy = withTies(w.OrderBy, b.tiesOf(b.top()))
	return w
}

func (b *binder) frameOf(w *ast.WindowDef) *expr.Frame {
	has := func(bits int32) bool { return w.FrameOptions&bits != 0 }
	if !has(frameGiven) {
		return nil
	}
	if has(frameGroups|frameExclusion) || !has(frameRows) && (w.StartOffset != nil || w.EndOffset != nil) {
		b.fail(w.Location, "GROUPS, EXCLUDE and RANGE with a distance are not supported. Use ROWS, or join the table to itself.")
	}
	distance := func(n *ast.Node, before bool, otherwise int) int {
		switch {
		case n == nil:
			return otherwise
		case before:
			return -b.number(b.value(n), n, "A frame")
		}
		return b.number(b.value(n), n, "A frame")
	}
	frame := &expr.Frame{Peers: !has(frameRows)}
	if has(frameFromFirst) {
		frame.Start = -expr.Unbounded
	}
	if has(frameToLast) {
		frame.End = expr.Unbounded
	}
	frame.Start, frame.End = distance(w.StartOffset, has(frameStartPreceding), frame.Start), distance(w.EndOffset, has(frameEndPreceding), frame.End)
	if frame.Start > frame.End {
		b.fail(w.Location, "The frame ends before it starts.")
	}
	return frame
}

func windowed(fn expr.Function, x expr.Expr, w expr.Window) expr.Windowed {
	if x != nil && fn != expr.Count {
		x = expr.Plain{X: x}
	}
	return expr.Windowed{Aggregate: expr.Aggregate{Fn: fn, X: x}, Over: w}
}

// windowCall binds a function that only a window has.
func (b *binder) windowCall(call *ast.FuncCall, name string) expr.Expr {
	at, fn := call.Location, expr.Function(name)
	counts := map[expr.Function][2]int{expr.Ntile: {1, 1}, expr.Lag: {1, 3}, expr.Lead: {1, 3}, expr.FirstValue: {1, 1}, expr.LastValue: {1, 1}, expr.NthValue: {2, 2}}[fn]
	if call.Over == nil || call.AggFilter != nil || call.AggDistinct || len(call.Args) < counts[0] || len(call.Args) > counts[1] {
		return b.fail(at, "%s() takes from %d to %d values, and then OVER (…).", name, counts[0], counts[1])
	}
	ranks := strings.Contains(name, "rank") || name == "cume_dist"
	w := b.window(call.Over)
	asked := len(w.OrderBy)
	if !ranks {
		w = b.untied(w)
	}
	switch frame := cmp.Or(w.Frame, &expr.Frame{Peers: true, Start: -expr.Unbounded}); {
	case !strings.HasSuffix(name, "_value"):
		w.Frame = nil
	case frame.Peers && len(w.OrderBy) > asked && (frame.Start == 0 || frame.End == 0 && fn != expr.FirstValue): // settling the ties would change the frame
		return b.fail(at, "Where rows can tie, %s() needs a frame of ROWS, such as ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING.", name)
	}
	if w.OrderBy == nil && fn != expr.RowNumber {
		return b.fail(at, "%s() needs an ORDER BY in its OVER.", name)
	}
	f := b.top()
	defer func(before bool) { f.takesWindows = before }(f.takesWindows)
	f.takesWindows = false
	args := make([]expr.Expr, len(call.Args))
	for i, arg := range call.Args {
		args[i] = b.repeated(arg, 2)
	}
	nth := func(x expr.Expr, n int) expr.Expr {
		return b.eachPart(x, func(part expr.Expr) expr.Expr {
			if part != nil {
				part = b.convert(part, part.Type().Kind, at)
			}
			call := windowed(fn, part, w)
			call.N = n
			return call
		})
	}
	positive := func(i int) int {
		n := b.number(args[i], call.Args[i], name+"()")
		if n == 0 {
			b.fail(at, "%s() takes a number above 0.", name)
		}
		return n
	}
	all := windowed(expr.Count, nil, expr.Window{PartitionBy: w.PartitionBy})
	switch fn {
	case "percent_rank":
		return b.expand("($1 - 1)::float8 / greatest($2 - 1, 1)", at, windowed(expr.Rank, nil, w), all)
	case "cume_dist":
		return b.expand("$1::float8 / $2", at, windowed(expr.Count, nil, w), all)
	case expr.Ntile:
		return nth(nil, positive(0))
	case expr.NthValue:
		return nth(args[0], positive(1))
	case expr.FirstValue, expr.LastValue:
		return nth(args[0], 0)
	case expr.Lag, expr.Lead:
		n := 1
		if len(args) > 1 {
			n = positive(1)
		}
		if len(args) < 3 {
			return nth(args[0], n)
		}
		return b.choose([]expr.Expr{b.isNull(nth(integer(1), n))}, []expr.Expr{args[2], nth(args[0], n)}, at) // MariaDB takes no default
	default:
		return nth(nil, 0)
	}
}
