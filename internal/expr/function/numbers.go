package function

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/value"
)

var (
	errOutOfRange = errors.New("a number is out of range")
	errZero       = errors.New("division by zero")
)

// MaxPlaces is the most digits after the point that every engine keeps.
const MaxPlaces = 30

// maxPrecision is more digits than two decimals have.
const maxPrecision = 5000

func numbers() []*Function {
	const integer, decimal, float = value.Integer, value.Decimal, value.Float
	ofIntegers := func(name, id string, op func(z, x, y *big.Int) *big.Int) *Function {
		return &Function{name, id + "_integer", kinds{integer, integer}, integer, func(a values) (value.Value, error) {
			if a[1].Int() == 0 && (name == "/" || name == "%") {
				return value.Value{}, errZero
			}
			result := op(new(big.Int), big.NewInt(a[0].Int()), big.NewInt(a[1].Int()))
			if !result.IsInt64() {
				return value.Value{}, errOutOfRange
			}
			return value.Int(result.Int64()), nil
		}}
	}
	ofDecimals := func(name, id string, op func(z, x, y *apd.Decimal) (apd.Condition, error)) *Function {
		return &Function{name, id + "_decimal", kinds{decimal, decimal}, decimal, func(a values) (value.Value, error) {
			return onDecimal(a[0], func(x *apd.Decimal) (err error) {
				y, ok := value.ParseDecimal(a[1].String())
				if !ok {
					return errOutOfRange
				}
				_, err = op(x, x, y)
				return err
			})
		}}
	}
	whole := func(name string, op func(z, x *apd.Decimal) (apd.Condition, error)) *Function {
		return &Function{name, name, kinds{decimal}, decimal, func(a values) (value.Value, error) {
			return onDecimal(a[0], func(x *apd.Decimal) error {
				_, err := op(x, x)
				return err
			})
		}}
	}
	toFloat := func(v value.Value) (value.Value, error) { return value.Real(floatOf(v)), nil }
	digits := func(v value.Value) (value.Value, error) { return value.String(v.String()), nil }
	return []*Function{
		ofIntegers("+", "add", (*big.Int).Add), ofIntegers("-", "subtract", (*big.Int).Sub), ofIntegers("*", "multiply", (*big.Int).Mul),
		ofIntegers("/", "divide", (*big.Int).Quo), ofIntegers("%", "modulo", (*big.Int).Rem),
		ofDecimals("+", "add", apd.BaseContext.Add), ofDecimals("-", "subtract", apd.BaseContext.Sub), ofDecimals("*", "multiply", apd.BaseContext.Mul),
		ofDecimals("/", "divide", divide), ofDecimals("%", "modulo", apd.BaseContext.WithPrecision(maxPrecision).Rem),
		{"abs", "abs_integer", kinds{integer}, integer, func(a values) (value.Value, error) {
			if a[0].Int() == math.MinInt64 {
				return value.Value{}, errOutOfRange
			}
			return value.Int(max(a[0].Int(), -a[0].Int())), nil
		}},
		{"abs", "abs_decimal", kinds{decimal}, decimal, func(a values) (value.Value, error) {
			return onDecimal(a[0], func(x *apd.Decimal) error {
				x.Negative = false
				return nil
			})
		}},
		whole("floor", apd.BaseContext.Floor), whole("ceil", apd.BaseContext.Ceil),
		newCast(value.Boolean, integer, func(v value.Value) (value.Value, error) { return v, nil }),
		{"round", "round", kinds{decimal}, decimal, func(a values) (value.Value, error) { return round(a[0], 0, apd.RoundHalfUp) }},
		{"round", "round_to", kinds{decimal, integer}, decimal, func(a values) (value.Value, error) { return round(a[0], a[1].Int(), apd.RoundHalfUp) }},
		{"trunc", "trunc_to", kinds{decimal, integer}, decimal, func(a values) (value.Value, error) { return round(a[0], a[1].Int(), apd.RoundDown) }},
		{"#digits", "digits", kinds{decimal, integer}, value.Text, func(a values) (value.Value, error) {
			if a[1].Int() < 0 || a[1].Int() > MaxPlaces {
				return value.Value{}, errOutOfRange
			}
			return WithPlaces(a[0], int(a[1].Int())), nil
		}},
		newCast(value.Text, decimal, func(v value.Value) (value.Value, error) {
			return onDecimal(value.String(strings.Trim(v.String(), " ")), func(*apd.Decimal) error { return nil })
		}),
		newCast(integer, decimal, digits), newCast(integer, value.Text, digits), newCast(integer, float, toFloat), newCast(decimal, float, toFloat),
		newCast(decimal, integer, func(v value.Value) (value.Value, error) {
			rounded, err := round(v, 0, apd.RoundHalfUp)
			if err != nil {
				return rounded, err
			}
			n, err := strconv.ParseInt(rounded.String(), 10, 64)
			if err != nil {
				return value.Value{}, errOutOfRange
			}
			return value.Int(n), nil
		}),
	}
}

func floatOf(v value.Value) float64 {
	if v.Class() == value.ClassReal {
		return v.Real()
	}
	f, _ := strconv.ParseFloat(v.String(), 64) // it is a number of some kind
	return f
}

func onDecimal(v value.Value, change func(*apd.Decimal) error) (value.Value, error) {
	x, ok := value.ParseDecimal(v.String())
	if !ok || change(x) != nil {
		return value.Value{}, errOutOfRange
	}
	x.Negative = x.Negative && !x.IsZero()
	return value.String(x.Text('f')), nil
}

// WithPlaces returns a decimal's digits with zeros at their end only as far as some places after the point.
func WithPlaces(v value.Value, places int) value.Value {
	x, ok := value.ParseDecimal(v.String())
	if !ok {
		return v
	}
	x.Reduce(x)
	x.Negative = x.Negative && !x.IsZero()
	whole, fraction, _ := strings.Cut(x.Text('f'), ".")
	return value.String(strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(places-len(fraction), 0)), "."))
}

func round(v value.Value, places int64, rounding apd.Rounder) (value.Value, error) {
	return onDecimal(v, func(x *apd.Decimal) error {
		if places < -MaxPlaces || places > MaxPlaces {
			return errOutOfRange
		}
		context := apd.BaseContext.WithPrecision(uint32(x.NumDigits()) + uint32(max(x.Exponent, 0)) + 2*MaxPlaces)
		context.Rounding = rounding
		_, err := context.Quantize(x, x, -int32(places))
		if x.IsZero() {
			x.Exponent = min(x.Exponent, 0)
		}
		return err
	})
}

// QuotientPlaces is how many digits after the point a division of decimals keeps. PostgreSQL's own number of them
// depends on the operands, and no other engine has it.
const QuotientPlaces = 16

func divide(z, x, y *apd.Decimal) (apd.Condition, error) {
	digits := x.NumDigits() + y.NumDigits() + int64(max(x.Exponent-y.Exponent, 0)) + 2*QuotientPlaces
	context := apd.BaseContext.WithPrecision(uint32(digits))
	context.Rounding = apd.RoundDown
	if condition, err := context.Quo(z, x, y); err != nil {
		return condition, err
	}
	context.Rounding = apd.RoundHalfUp
	return context.Quantize(z, z, -QuotientPlaces)
}
