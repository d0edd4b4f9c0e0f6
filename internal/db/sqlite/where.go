package sqlite

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// maxTimeRanges is the most times in a list that are each sought by themselves. For more, all that lies between them is read.
const maxTimeRanges = 50

func (*dialect) Param(s *db.SQL, x db.Operand, stored value.Value) {
	if sortsByMeaning(x) && stored.Class() == value.ClassText {
		if at, ok := value.StoredTime(stored.String()); ok {
			stored = value.String(at.Format(sortableTime) + "Z")
		}
	}
	s.Bind(stored)
}

func (d *dialect) Where(s *db.SQL, x db.Operand, op expr.Op, decoded []value.Value) {
	sql := d.Sortable(x)
	switch kind := x.Type.Kind; {
	case len(decoded) == 0:
	case op.IsPattern():
		// LIKE ignores case by itself, but only in ASCII.
		if !db.IsASCII(decoded[0]) {
			sql = "postern_lower(" + x.Expr + ")"
		}
		db.Like(s, sql, op, decoded[0])
		return
	case kind.IsCalendar() && op == expr.In && len(decoded) > 1 && len(decoded) <= maxTimeRanges:
		s.Add("(")
		for i := range decoded {
			d.whereCalendar(s.Join(i, " OR "), x, expr.Eq, decoded[i:i+1])
		}
		s.Add(")")
		return
	case kind.IsCalendar():
		d.whereCalendar(s, x, op, decoded)
		return
	case kind == value.Time: // which has many spellings too
		sql = d.Plain(x)
	case op == expr.Eq || op == expr.In || op == expr.Ne || op == expr.NotIn:
		if kind == value.Integer && (op == expr.Eq || op == expr.In) {
			sql = x.Expr // the column's own collation, which its index has
		}
		whereAmong(s, sql, x, op == expr.Eq || op == expr.In, decoded)
		return
	case kind == value.Text && affinityOf(x.Column) == affinityNone && !slices.ContainsFunc(decoded, isNoNumeral):
		// Such a column, as one that a view computes, may hold numbers, each of which SQLite takes for less than any text.
		db.Compare(s.Add("CASE WHEN ", x.Expr, " < '' THEN "), sql, op, decoded, func(v value.Value) {
			number, _ := storedNumber(v.String(), false)
			s.Bind(number)
		})
		s.Add(" ELSE ")
		defer s.Add(" END")
	case mayHoldWords(x) && (op == expr.Gt || op == expr.Ge):
		// A text that is no number sorts after them all, and is not greater for that. 9e999 is infinity.
		s.Add("(")
		defer s.Add(" AND (", sql, " <= ", greatest(x), " OR NULL))")
	}
	db.Compare(s, sql, op, decoded, func(v value.Value) {
		if x.Type.Kind == value.Decimal && affinityOf(x.Column) != affinityText {
			v, _ = storedNumber(v.String(), false)
		}
		s.Bind(v)
	})
}

func isNoNumeral(v value.Value) bool { return !value.IsNumeral(v.String()) }

// mayHoldWords reports whether x is a number whose column could hold a text. A rowid cannot.
func mayHoldWords(x db.Operand) bool {
	return x.Type.Kind.IsNumber() && !x.IsComputed() && !x.Column.Auto
}

// greatest returns a number that no other in x's column is above.
func greatest(x db.Operand) string {
	if affinityOf(x.Column) == affinityText {
		return "'9e999'"
	}
	return "9e999"
}

// whereAmong tests whether x is one of the values, or none of them.
func whereAmong(s *db.SQL, sql string, x db.Operand, among bool, decoded []value.Value) {
	stored := make([]value.Value, 0, len(decoded))
	for _, v := range decoded {
		stored = appendSpellings(stored, x, v)
	}
	bind := func(v value.Value) { s.Bind(v) }
	switch {
	case len(stored) == 0:
		db.Never(s, sql, !among)
	case len(stored) == 1 && among:
		db.Compare(s, sql, expr.Eq, stored, bind)
	case among:
		db.Compare(s, sql, expr.In, stored, bind)
	default:
		db.Compare(s, sql, expr.NotIn, stored, bind)
	}
}

// appendSpellings appends each stored value that goes out as v, so that what came out finds its row.
func appendSpellings(stored []value.Value, x db.Operand, v value.Value) []value.Value {
	untyped := affinityOf(x.Column) == affinityNone
	switch kind := x.Type.Kind; {
	case kind == value.Boolean:
		word := strconv.FormatBool(v.Int() == 1)
		return append(stored, v, value.String(word), value.String(strings.ToUpper(word)), value.String(strings.ToUpper(word[:1])+word[1:]),
			value.String(word[:1]), value.String(strings.ToUpper(word[:1])))
	case kind == value.UUID:
		for _, text := range []string{value.CanonicalUUID(v), strings.ToUpper(value.CanonicalUUID(v))} {
			if text != v.String() {
				stored = append(stored, value.String(text))
			}
		}
	case kind == value.Decimal && affinityOf(x.Column) != affinityText:
		if number, exact := storedNumber(v.String(), false); exact {
			stored = append(stored, number)
		}
		if !untyped {
			return stored
		}
	case kind == value.Text && untyped:
		if number, _ := storedNumber(v.String(), false); number.String() == v.String() {
			stored = append(stored, number)
		}
	case kind.IsNumber() && untyped:
		stored = append(stored, value.String(v.String()))
	}
	return append(stored, v)
}

// whereCalendar compares times by what they mean, since applications store one time in many spellings. A range of
// whole days comes first so that an index serves: those that all the spellings start with, and those that a form counts.
func (d *dialect) whereCalendar(s *db.SQL, x db.Operand, op expr.Op, decoded []value.Value) {
	times := make([]time.Time, len(decoded))
	keys := make([]value.Value, len(decoded))
	for i, v := range decoded {
		times[i], _ = value.StoredTime(v.String())
		keys[i] = value.String(times[i].Format(sortableTime))
	}
	// within appends the range, with each end as bound spells it. One that it cannot is left open.
	within := func(bound func(time.Time) value.Value) {
		if from := bound(slices.MinFunc(times, time.Time.Compare).AddDate(0, 0, -1)); op != expr.Lt && op != expr.Le && !from.IsNull() {
			s.Add(x.Expr, " >= ").Bind(from).Add(" AND ")
		}
		if to := bound(slices.MaxFunc(times, time.Time.Compare).AddDate(0, 0, 2)); op != expr.Gt && op != expr.Ge && !to.IsNull() {
			s.Add(x.Expr, " < ").Bind(to).Add(" AND ")
		}
	}
	sql, form := x.Expr, x.Type.Form
	if form != nil {
		sql = d.Unpack(x)
	}
	s.Add("(")
	switch {
	case op == expr.Ne || op == expr.NotIn:
	case form == nil || form.Carrier.Kind == value.Text:
		within(func(at time.Time) value.Value {
			if at.Year() > 9999 {
				return value.Value{}
			}
			return value.String(at.Format(time.DateOnly))
		})
	case affinityOf(x.Column) != affinityText:
		s.Add("(")
		within(func(at time.Time) value.Value {
			count, _ := form.Pack(value.String(at.Format(time.DateOnly)))
			return count
		})
		s.Add(x.Expr, " < '' OR ", x.Expr, " >= '') AND ")
	}
	db.Compare(s, "postern_time("+sql+")", op, keys, func(v value.Value) { s.Bind(v) })
	s.Add(")")
}
