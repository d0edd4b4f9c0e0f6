package db

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// The most digits of a DECIMAL, in all and after the point.
const (
	mysqlPrecision = 65
	mysqlScale     = 30
)

func (*mysqlDialect) Read(x Operand) string {
	if t := mysqlTypeOf(x.Column); t.name == "bit" && t.class == mysqlExact {
		return "(" + x.Expr + " + 0)"
	}
	return x.Expr
}

func (d *mysqlDialect) Sortable(x Operand) string {
	switch t := mysqlTypeOf(x.Column); {
	case t.name == "enum", t.name == "set", t.name == "json":
		return "CONCAT(" + x.Expr + ")" // as text, not by a member's place
	case t.name == "year":
		return "(" + x.Expr + " + 0)" // or 24 would mean 2024
	case t.name == "bit" && t.class == mysqlBinary:
		return "CAST(" + x.Expr + " AS BINARY)"
	}
	return d.Read(x)
}

// Param gives a value the column's own type. The server compares any two unlike types as doubles,
// which rounds long numbers and makes '3abc' equal 3.
func (*mysqlDialect) Param(s *SQL, x Operand, stored value.Value) {
	switch t := mysqlTypeOf(x.Column); {
	case stored.IsNull():
		s.Bind(stored)
	case t.class == mysqlExact && stored.Class() != value.ClassInt:
		number, ok := value.ParseDecimal(stored.String())
		if !ok {
			s.Add("NULL")
			return
		}
		scale := min(max(-int(number.Exponent), 0), max(t.scale, mysqlScale))
		s.Add("CAST(").BindText(stored.String()).Add(" AS DECIMAL(65, ", strconv.Itoa(scale), "))")
	case t.name == "float" && stored.Class() == value.ClassReal && widen(float32(stored.Real())) == stored.Real():
		s.Bind(value.Real(float64(float32(stored.Real()))))
	case t.class == mysqlClock:
		s.Add("CAST(").BindText(stored.String()).Add(" AS TIME(", strconv.Itoa(t.scale), "))")
	case t.class == mysqlText, t.class == mysqlBinary && stored.Class() != value.ClassBytes:
		s.BindText(stored.String())
	default:
		s.Bind(stored)
	}
}

func (*mysqlDialect) Sum(x Operand) Operand {
	sum := mysqlType{class: mysqlExact, name: "decimal", scale: mysqlTypeOf(x.Column).scale}
	switch {
	case mysqlTypeOf(x.Column).class == mysqlExact:
	case x.Type.Kind == value.Float:
		sum = mysqlType{class: mysqlFloat, name: "double", scale: -1}
	default:
		if sum.scale = min(x.Type.Scale, mysqlScale); x.Type.Kind == value.Decimal && x.Type.Precision == 0 {
			sum.scale = mysqlScale
		}
		x.Expr = fmt.Sprintf("CAST(%s AS DECIMAL(65, %d))", x.Expr, sum.scale)
	}
	return Operand{Expr: "SUM(" + x.Expr + ")", Column: &catalog.Column{Native: &sum}, Type: x.Type}
}

func (*mysqlDialect) Bucket(x Operand, length int) string {
	return "LEFT(" + x.Expr + ", " + strconv.Itoa(length) + ")"
}

func (d *mysqlDialect) Where(s *SQL, x Operand, op expr.Op, decoded []value.Value) {
	switch {
	case op == expr.IsNull && mysqlTypeOf(x.Column).class == mysqlCalendar:
		s.Add(x.Expr, " <=> NULL") // IS NULL may match a zero date
	case op == expr.IsNull || op == expr.NotNull:
		compare(s, x.Expr, op, nil, nil)
	case op.IsPattern():
		like(s, "LOWER(CONVERT("+d.Read(x)+" USING utf8mb4)) COLLATE utf8mb4_bin", op, decoded[0])
	case op == expr.Between:
		d.whereBeyond(s.Add("("), x, expr.Ge, decoded[0])
		d.whereBeyond(s.Add(" AND "), x, expr.Le, decoded[1])
		s.Add(")")
	case op == expr.Eq || op == expr.In || op == expr.Ne || op == expr.NotIn:
		d.whereAmong(s, x, op == expr.Eq || op == expr.In, decoded)
	default:
		d.whereBeyond(s, x, op, decoded[0])
	}
}

// whereBeyond appends one of < <= > and >=.
func (d *mysqlDialect) whereBeyond(s *SQL, x Operand, op expr.Op, decoded value.Value) {
	if mysqlTypeOf(x.Column).class == mysqlText && x.Type.Kind.IsNumber() {
		x = Operand{Expr: "CAST(" + x.Expr + " AS DECIMAL(65, 30))", Column: &catalog.Column{Native: &mysqlType{class: mysqlExact, scale: mysqlScale}}}
	}
	floor, exact := mysqlFloor(x, decoded)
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
func (d *mysqlDialect) whereAmong(s *SQL, x Operand, among bool, decoded []value.Value) {
	t := mysqlTypeOf(x.Column)
	var stored []value.Value
	for _, v := range decoded {
		if floor, exact := mysqlFloor(x, v); exact && t.canSpell(v.String()) {
			stored = append(stored, floor)
		}
	}
	op := expr.In
	switch {
	case len(stored) == 0 && among:
		s.Add("1 = 0")
		return
	case len(stored) == 0:
		compare(s, x.Expr, expr.NotNull, nil, nil)
		return
	case !among:
		op = expr.NotIn
	case len(stored) == 1:
		op = expr.Eq
	}
	if t.class != mysqlText || x.Type.Kind == value.UUID {
		compare(s, d.Sortable(x), op, stored, func(v value.Value) { d.Param(s, x, v) })
		return
	}
	// Text is equal byte for byte, or "ann" would own the rows of "Änn ". The test by the column's
	// collation is there for its index.
	s.Add("(")
	if among && t.charset != "" && t.members == nil {
		compare(s, x.Expr, op, stored, func(v value.Value) { s.Bind(v) })
		s.Add(" AND ")
	}
	compare(s, "CAST(CONVERT("+x.Expr+" USING utf8mb4) AS BINARY)", op, stored, func(v value.Value) { s.Bind(v) })
	s.Add(")")
}

// mysqlFloor returns a decoded value in the column's terms. Unless that is exact, the value lies between
// it and the next that the column can hold; or it is NULL, for a value of another kind altogether.
func mysqlFloor(x Operand, v value.Value) (floor value.Value, exact bool) {
	switch t := mysqlTypeOf(x.Column); t.class {
	case mysqlText:
		return value.String(v.String()), true
	case mysqlExact:
		return floorDecimal(v, t.scale)
	case mysqlFloat:
		number, err := strconv.ParseFloat(v.String(), 64)
		if err != nil || math.IsNaN(number) {
			return value.Value{}, false
		}
		return value.Real(min(max(number, -math.MaxFloat64), math.MaxFloat64)), !math.IsInf(number, 0)
	case mysqlCalendar:
		return floorCalendar(x, v)
	case mysqlClock:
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
	rounding := apd.BaseContext.WithPrecision(mysqlPrecision)
	rounding.Rounding = apd.RoundFloor
	var rounded apd.Decimal
	if _, err := rounding.Quantize(&rounded, number, -int32(scale)); err != nil { // beyond every DECIMAL
		rounded.SetFinite(1, int32(mysqlPrecision-scale))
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

func floorCalendar(x Operand, v value.Value) (floor value.Value, exact bool) {
	t := mysqlTypeOf(x.Column)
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
	if floor, exact = floorSeconds(text, t.scale); t.name == "timestamp" {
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
