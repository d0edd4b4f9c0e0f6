package expr

import (
	"github.com/postern/postern/internal/value"
)

//revive:disable:exported The methods are Expr's.

func (Member) Type() value.Type        { return boolean }
func (Readable) Type() value.Type      { return boolean }
func (Bool) Type() value.Type          { return boolean }
func (And) Type() value.Type           { return boolean }
func (Or) Type() value.Type            { return boolean }
func (Not) Type() value.Type           { return boolean }
func (Compare) Type() value.Type       { return boolean }
func (CompareStored) Type() value.Type { return boolean }
func (Likely) Type() value.Type        { return boolean }
func (Identical) Type() value.Type     { return boolean }
func (Among) Type() value.Type         { return boolean }
func (Equal) Type() value.Type         { return boolean }
func (Exists) Type() value.Type        { return boolean }
func (Verbatim) Type() value.Type      { return boolean }
func (Flag) Type() value.Type          { return integer }
func (Bucket) Type() value.Type        { return value.Type{} }
func (x *Column) Type() value.Type     { return x.As }
func (x SortKey) Type() value.Type     { return x.X.Type() }
func (Piece) Type() value.Type         { return value.Type{Kind: value.Text} }
func (x Clip) Type() value.Type        { return x.X.Type() }

func (x Output) Type() value.Type {
	if selected := x.Selected(); selected != nil {
		return selected.Type()
	}
	return integer
}

// Selected returns what its query selects for it, or nil for a place among Values.
func (x Output) Selected() Expr {
	switch source := x.Range.Source.(type) {
	case *Select:
		return source.Columns[x.Index]
	case Recursion:
		return source.Query.Columns[x.Index]
	}
	return nil
}

func (x Aggregate) Type() value.Type {
	switch {
	case x.X == nil || x.Fn == Count || x.Fn == CountDistinct:
		return integer
	case x.Fn == Avg:
		return value.Type{Kind: value.Float}
	}
	t := x.X.Type()
	t.NullAs = nil // which it has passed over, and which a sum may come to
	return t
}

func (x Collect) Type() value.Type {
	if x.Array {
		return value.Type{Kind: value.Array, Elem: x.X.Type().Kind}
	}
	return value.Type{}
}

// Type is that of no value: a Select is an Expr only so that Walk can meet it.
func (*Select) Type() value.Type { return value.Type{} }

func (Random) Type() value.Type     { return value.Type{Kind: value.Float} }
func (ReadIf) Type() value.Type     { return boolean }
func (Comparison) Type() value.Type { return boolean }
func (IsTrue) Type() value.Type     { return boolean }
func (InQuery) Type() value.Type    { return boolean }
func (x Const) Type() value.Type    { return x.As }
func (x Subquery) Type() value.Type { return plain(x.Query.Columns[0]) }
func (x Case) Type() value.Type     { return plain(x.Else) }
func (x Coalesce) Type() value.Type { return plain(x[0]) }
func (x Call) Type() value.Type     { return value.Type{Kind: x.Fn.Result} }
func (x Plain) Type() value.Type    { return plain(x.X) }

func plain(x Expr) value.Type {
	t := x.Type()
	return value.Type{Kind: t.Kind, Elem: t.Elem}
}
