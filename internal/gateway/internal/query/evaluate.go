package query

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// maxValuesRows keeps a UNION within what every database takes.
const maxValuesRows = 200

// ErrIncomputable is the refusal for SQL of the manifest that fails on some row.
var ErrIncomputable = refusal.Setup.Errorf("A rule or a value in the manifest could not be worked out: a subquery gave several rows, " +
	"or a number was divided by zero or left its range. Nothing was written; tell the user.")

// OnValues returns what some expressions over a range come to for each row of values. Outside a write, a row
// whose columns can no longer hold its cells gets nil.
func (c *Call) OnValues(rows *expr.Range, values expr.Values, xs ...expr.Expr) ([][]value.Value, error) {
	results := make([][]value.Value, len(values.Rows))
	var ask func(from, to int) error
	ask = func(from, to int) error {
		batch := values
		batch.Rows = values.Rows[from:to]
		rows.Source = batch
		err := c.Each(&expr.Select{Columns: append([]expr.Expr{expr.Output{Range: rows}}, xs...), From: rows}, func(row []value.Value) error {
			results[from+int(row[0].Int())] = slices.Clone(row[1:])
			return nil
		})
		switch half := (from + to) / 2; {
		case !db.Is(err, db.BadValue):
			return err
		case c.Writing:
			return ErrIncomputable
		case half == from:
			return nil
		default:
			if err := ask(from, half); err != nil {
				return err
			}
			return ask(half, to)
		}
	}
	for from := 0; from < len(values.Rows); from += maxValuesRows {
		if err := ask(from, min(from+maxValuesRows, len(values.Rows))); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Evaluate returns what a probe's expressions come to for each row, and for what an update makes of it if the probe
// is Changed. It gives nil for a row that is nil, or whose cells the journal has only in short. It asks the database
// once for rows that are alike, and not at all for constants.
func (c *Call) Evaluate(p *scope.Probe, rows, changed []schema.Row, xs ...expr.Expr) ([][]value.Value, error) {
	if p.Err != nil {
		return nil, p.Err
	}
	values := expr.Values{Like: p.View.Table.Table, Columns: p.Columns, New: p.NewColumns}
	places, placeOf := make([]int, len(rows)), map[string]int{}
	for i, row := range rows {
		cells := schema.Pick(row, p.Columns)
		if p.Changed {
			cells = append(cells, schema.Pick(changed[i], p.NewColumns)...)
		}
		text := value.ExactText(cells)
		if row == nil || slices.ContainsFunc(cells, func(v value.Value) bool { return v.Class() == value.ClassDigest }) {
			continue
		}
		if placeOf[text] == 0 {
			values.Rows = append(values.Rows, cells)
			placeOf[text] = len(values.Rows)
		}
		places[i] = placeOf[text]
	}
	constants, known := constantsOf(xs)
	answers := slices.Repeat([][]value.Value{constants}, len(values.Rows))
	if !known {
		var err error
		answers, err = c.OnValues(p.Rows, values, xs...)
		if err != nil {
			return nil, err
		}
	}
	results := make([][]value.Value, len(rows))
	for i, place := range places {
		if place > 0 {
			results[i] = answers[place-1]
		}
	}
	return results, nil
}

func constantsOf(xs []expr.Expr) (constants []value.Value, all bool) {
	for _, x := range xs {
		if flag, ok := x.(expr.Flag); ok {
			x = flag.Test
		}
		switch x := x.(type) {
		case expr.Const:
			constants = append(constants, x.Value)
		case expr.Bool:
			constants = append(constants, value.Bool(bool(x)))
		default:
			return nil, false
		}
	}
	return constants, true
}

// Passes is Evaluate for one test.
func (c *Call) Passes(p *scope.Probe, rows, changed []schema.Row, test expr.Expr) ([]bool, error) {
	flags, err := c.Evaluate(p, rows, changed, expr.Flag{Test: test})
	passes := make([]bool, len(rows))
	for i, flag := range flags {
		passes[i] = flag != nil && flag[0].Int() == 1
	}
	return passes, err
}
