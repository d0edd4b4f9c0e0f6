package function

import (
	"cmp"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/value"
)

func finite(f float64) (value.Value, error) {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return value.Value{}, errOutOfRange
	}
	return value.Real(f), nil
}

func floats() []*Function {
	const float = value.Float
	ofOne := func(name string, op func(float64) float64) *Function {
		return &Function{name, name + "_float", kinds{float}, float, func(a values) (value.Value, error) {
			if x := floatOf(a[0]); math.IsInf(x, 0) || math.IsNaN(x) { // which goes through, as in PostgreSQL
				return value.Real(op(x)), nil
			}
			return finite(op(floatOf(a[0])))
		}}
	}
	ofTwo := func(name, id string, op func(x, y float64) float64) *Function {
		return &Function{name, id + "_float", kinds{float, float}, float, func(a values) (value.Value, error) { return finite(op(floatOf(a[0]), floatOf(a[1]))) }}
	}
	return []*Function{
		ofTwo("+", "add", func(x, y float64) float64 { return x + y }), ofTwo("-", "subtract", func(x, y float64) float64 { return x - y }),
		ofTwo("*", "multiply", func(x, y float64) float64 { return x * y }), ofTwo("/", "divide", func(x, y float64) float64 { return x / y }),
		ofTwo("power", "power", power), ofOne("abs", math.Abs), ofOne("floor", math.Floor), ofOne("ceil", math.Ceil), ofOne("round", math.RoundToEven),
		ofOne("sqrt", math.Sqrt), ofOne("ln", math.Log), ofOne("exp", exp), ofOne("log10", log10),
		newCast(float, value.Decimal, func(v value.Value) (value.Value, error) {
			return onDecimal(value.String(strconv.FormatFloat(floatOf(v), 'g', 15, 64)), func(*apd.Decimal) error { return nil })
		}),
	}
}

// power and exp are out of range where they would be too close to 0, too.
func power(x, y float64) float64 {
	if x == 0 {
		return math.Pow(x, y)
	}
	return cmp.Or(math.Pow(x, y), math.NaN())
}

func exp(x float64) float64 { return cmp.Or(math.Exp(x), math.NaN()) }

// log10 is exact for a power of ten, as Go's is not.
func log10(x float64) float64 {
	if whole := math.Round(math.Log10(x)); x > 0 && math.Pow10(int(whole)) == x {
		return whole
	}
	return math.Log10(x)
}
