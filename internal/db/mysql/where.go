package mysql

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// The most digits of a DECIMAL, in all and after the point.
const (
	maxPrecision = 65
	maxScale     = 30
)

// Param gives a value the column's own type. The server compares any two unlike types as doubles,
// which rounds long numbers and makes '3abc' equal 3.
func (*dialect) Param(s *db.SQL, x db.Operand, stored value.Value) {
	switch t := typeOf(x.Column); {
	case stored.IsNull():
		s.Bind(stored)
	case t.class == classExact && stored.Class() != value.ClassInt:
		number, ok := value.ParseDecimal(stored.String())
		if !ok {
			s.Add("NULL")
			return
		}
		scale := min(max(-int(number.Exponent), 0), max(t.scale, maxScale))
		s.Add("CAST(").BindText(stored.String()).Add(" AS DECIMAL(65, ", strconv.Itoa(scale), "))")
	case t.name == "float" && stored.Class() == value.ClassReal && widen(float32(stored.Real())) == stored.Real():
		s.Bind(value.Real(float64(float32(stored.Real()))))
	case t.class == classDateTime:
		s.BindTo(x.Column, stored)
	case t.class == classTime:
		s.Add("CAST(").BindText(stored.String()).Add(" AS TIME(", strconv.Itoa(t.scale), "))")
	case t.class == classText, t.class == classBinary && stored.Class() != value.ClassBytes:
		s.BindText(stored.String())
	default:
		s.Bind(stored)
	}
}

func (d *dialect) Where(s *db.SQL, x db.Operand, op expr.Op, decoded []value.Value) {
	switch {
	case op == expr.IsNull && typeOf(x.Column).class == classDateTime:
		s.Add(x.Expr, " <=> NULL") // IS NULL may match a zero date
	case op == expr.IsNull || op == expr.NotNull:
		db.Compare(s, x.Expr, op, nil, nil)
	case op.IsPattern():
		db.Like(s, "LOWER(CONVERT("+d.Read(x)+" USING utf8mb4)) COLLATE utf8mb4_bin", op, decoded[0])
	case op == expr.Between:
		d.whereOrdered(s.Add("("), x, expr.Ge, decoded[0])
		d.whereOrdered(s.Add(" AND "), x, expr.Le, decoded[1])
		s.Add(")")
	case op == expr.Eq || op == expr.In || op == expr.Ne || op == expr.NotIn:
		d.whereAmong(s, x, op == expr.Eq || op == expr.In, decoded)
	default:
		d.whereOrdered(s, x, op, decoded[0])
	}
}

// whereOrdered appends one of < <= > and >=.
func (d *dialect) whereOrdered(s *db.SQL, x db.Operand, op expr.Op, decoded value.Value) {
	if typeOf(x.Column).class == classText && x.Type.Kind.IsNumber() {
		x = db.Operand{Expr: "CAST(" + x.Expr + " AS DECIMAL(65, 30))", Column: &catalog.Column{Native: &columnType{class: classExact, scale: maxScale}}}
	}
	floor, exact := floorOf(x, decoded)
	switch {
	case exact:
	case op == expr.Lt:
		op = expr.Le
	case op == expr.Ge:
		op = expr.Gt
	}
	d.Param(s.Add(d.Sortable(x), " ", string(op), " "), x, floor)
}

// whereAmong tests whether x is one of the values, or none of them.
func (d *dialect) whereAmong(s *db.SQL, x db.Operand, among bool, decoded []value.Value) {
	t := typeOf(x.Column)
	var stored []value.Value
	for _, v := range decoded {
		if floor, exact := floorOf(x, v); exact && t.canEncode(v.String()) {
			stored = append(stored, floor)
		}
	}
	op := expr.In
	switch {
	case len(stored) == 0:
		db.Never(s, x.Expr, !among)
		return
	case !among:
		op = expr.NotIn
	case len(stored) == 1:
		op = expr.Eq
	}
	if t.class != classText || x.Type.Kind == value.UUID {
		db.Compare(s, d.Sortable(x), op, stored, func(v value.Value) { d.Param(s, x, v) })
		return
	}
	// Text is equal byte for byte, or "ann" would own the rows of "Änn ". The test by the column's
	// collation is there for its index.
	s.Add("(")
	if among && t.charset != "" && t.name != "set" {
		db.Compare(s, x.Expr, op, stored, func(v value.Value) { s.Bind(v) })
		s.Add(" AND ")
	}
	db.Compare(s, "CAST(CONVERT("+x.Expr+" USING utf8mb4) AS BINARY)", op, stored, func(v value.Value) { s.Bind(v) })
	s.Add(")")
}

// floorOf returns a decoded value in the column's terms. Unless that is exact, the value lies between
// it and the next that the column can hold; or it is NULL, for a value of another kind altogether.
func floorOf(x db.Operand, v value.Value) (floor value.Value, exact bool) {
	switch t := typeOf(x.Column); t.class {
	case classText:
		return value.String(v.String()), true
	case classExact:
		return floorDecimal(v, t.scale)
	case classFloat:
		number, err := strconv.ParseFloat(v.String(), 64)
		if err != nil || math.IsNaN(number) {
			return value.Value{}, false
		}
		return value.Real(min(max(number, -math.MaxFloat64), math.MaxFloat64)), !math.IsInf(number, 0)
	case classDateTime:
		return floorCalendar(x, v)
	case classTime:
		clock, err := (value.Type{Kind: value.Time}).Parse(v.String())
		if err != nil {
			return value.Value{}, false
		}
		return floorSeconds(clock.String(), t.scale)
	default:
		return v, true
	}
}

func floorDecimal(v value.Value, scale int) (floor value.Value, exact bool) {
	if v.Class() == value.ClassInt {
		return v, true
	}
	number, ok := value.ParseDecimal(v.String())
	if !ok {
		return value.Value{}, false
	}
	rounding := apd.BaseContext.WithPrecision(maxPrecision)
	rounding.Rounding = apd.RoundFloor
	var rounded apd.Decimal
	if _, err := rounding.Quantize(&rounded, number, -int32(scale)); err != nil { // beyond every DECIMAL
		rounded.SetFinite(1, int32(maxPrecision-scale))
		_, _ = rounding.Sub(&rounded, &rounded, apd.New(1, -int32(scale)))
		rounded.Negative = number.Negative
	} else if rounded.Cmp(number) > 0 { // Quantize takes a tiny negative number to zero
		_, _ = rounding.Sub(&rounded, &rounded, apd.New(1, -int32(scale)))
	}
	exact = rounded.Cmp(number) == 0
	if whole, err := rounded.Int64(); err == nil && scale == 0 {
		return value.Int(whole), exact
	}
	return value.String(rounded.Text('f')), exact
}

func floorCalendar(x db.Operand, v value.Value) (floor value.Value, exact bool) {
	t := typeOf(x.Column)
	at, ok := value.StoredTime(v.String())
	switch {
	case !ok:
		return value.Value{}, false
	case t.name != "timestamp" && x.Type.Kind == value.Instant:
		at = at.In(cmp.Or(x.Type.Zone, time.UTC))
	}
	text := at.Format("2006-01-02 15:04:05.999999999")
	if t.name == "date" {
		return value.String(text[:len(time.DateOnly)]), strings.HasSuffix(text, " 00:00:00")
	}
	floor, exact = floorSeconds(text, t.scale)
	if t.name == "timestamp" {
		floor = value.UTC(floor.String())
	}
	return floor, exact
}

func floorSeconds(text string, scale int) (floor value.Value, exact bool) {
	point := strings.IndexByte(text, '.')
	if point < 0 || len(text) <= point+1+scale {
		return value.String(text), true
	}
	return value.String(trimFraction([]byte(text[:point+1+scale]))), false
}
