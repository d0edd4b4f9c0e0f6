package query

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Functions lists what a Metric can compute.
var Functions = []string{"count", "count_distinct", "sum", "avg", "min", "max"}

// Metric is a function of a field. Only count may have no field.
type Metric struct{ Fn, Field string }

// Aggregate is what an agent asks of an aggregate tool.
type Aggregate struct {
	Criteria
	Listing
	Metrics []Metric // count, if there are none
	GroupBy []string
	Having  []Condition // on the columns of the result
}

// Limits on an aggregate.
const (
	maxMetrics = 20
	maxGroups  = 8
)

// bucketLengths holds how much of YYYY-MM-DD each date bucket keeps.
var bucketLengths = map[string]int{"year": 4, "month": 7, "day": 10}

// aggregatePlan is two statements in one. The inner names the value of each input, so that the outer groups by
// plain columns, as every database allows.
type aggregatePlan struct {
	*selection
	inner           *expr.Select
	from            *expr.Range
	groups, metrics []figure
	having          expr.Expr // nil if there is no condition on the result
	terms           []expr.Term
	limit           int
	table           bool
}

// figure is a column of the result: a group or a metric.
type figure struct {
	*scope.Field
	sort expr.Expr
	// divisor, unless nil, counts the values of a mean, whose own cell is their sum.
	divisor expr.Expr
}

// Plan plans counts and sums, by group.
func (a Aggregate) Plan(v *scope.View) (Plan, error) {
	if len(a.Metrics) > maxMetrics || len(a.GroupBy) > maxGroups {
		return nil, refusal.TooLarge.Errorf("An aggregate takes at most %d metrics and %d groups.", maxMetrics, maxGroups)
	}
	if len(a.Metrics) == 0 {
		a.Metrics = []Metric{{Fn: "count"}}
	}
	p := &aggregatePlan{selection: newSelection(v), inner: &expr.Select{}, table: a.Table}
	p.from = &expr.Range{Source: p.inner}
	if err := checkCount(a.count() + len(a.Having)); err != nil {
		return nil, err
	}
	p.narrow(a.Criteria)
	for _, entry := range a.GroupBy {
		f, err := p.group(entry)
		if p.faults.OK(err) && !p.has(f.Name) {
			p.groups = append(p.groups, f)
		}
	}
	for _, metric := range a.Metrics {
		f, err := p.metric(metric)
		if p.faults.OK(err) && !slices.ContainsFunc(p.metrics, func(other figure) bool { return other.sort == f.sort }) {
			f.Name = names.Unique(f.Name, 1<<10, p.has)
			p.metrics = append(p.metrics, f)
		}
	}
	if len(p.faults) == 0 {
		p.keepGroups(a.Having)
	}
	if err := p.faults.Err(); err != nil {
		return nil, err
	}
	rows := p.statement()
	p.inner.From, p.inner.Joins, p.inner.Where, p.limit = rows.From, rows.Joins, rows.Where, limit(v.Access, a.Limit)
	return p, p.orderBy(a.Order)
}

// input returns the outer statement's name for a value of the inner.
func (p *aggregatePlan) input(x expr.Expr) expr.Expr {
	at := slices.Index(p.inner.Columns, x)
	if at < 0 {
		at, p.inner.Columns = len(p.inner.Columns), append(p.inner.Columns, x)
	}
	return expr.Output{Range: p.from, Index: at}
}

func (p *aggregatePlan) figures() []figure { return slices.Concat(p.groups, p.metrics) }

func (p *aggregatePlan) has(name string) bool {
	return slices.ContainsFunc(p.figures(), func(f figure) bool { return f.Name == name })
}

// newFigure returns a figure whose values are those of a column, or of none.
func newFigure(name string, x expr.Expr, column *catalog.Column) figure {
	f := figure{Field: scope.Figure(name, x, x.Type()), sort: x}
	f.Column = column
	return f
}

func (p *aggregatePlan) group(entry string) (figure, error) {
	path, bucket, bucketed := strings.Cut(entry, ":")
	f, err := p.field(p.root, path)
	if err == nil {
		err = f.Allow("group", false)
	}
	switch length := bucketLengths[strings.ToLower(bucket)]; {
	case err != nil:
		return figure{}, err
	case !bucketed:
		return newFigure(entry, p.input(expr.SortKey{X: f.X}), f.Column), nil
	case length == 0:
		return figure{}, refusal.Invalid.Errorf("%s has an unknown bucket. Use :day, :month or :year.", names.Quote(entry))
	case !f.Type.Kind.IsCalendar():
		return figure{}, refusal.Invalid.Errorf("%q holds %s, and only a date or a time has a %s.", path, f.Type.Kind, bucket)
	default:
		f.NoteTimed()
		return newFigure(entry, p.input(expr.Bucket{X: f.X, Length: length}), nil), nil
	}
}

func (p *aggregatePlan) metric(m Metric) (figure, error) {
	fn := expr.Function(m.Fn)
	switch {
	case !slices.Contains(Functions, m.Fn):
		return figure{}, refusal.Invalid.Errorf("There is no fn %s.%s Use one of %s.", names.Quote(m.Fn), names.Hint(m.Fn, Functions), strings.Join(Functions, ", "))
	case fn == expr.Count && (m.Field == "" || m.Field == "*"):
		return newFigure("count", expr.Aggregate{Fn: fn}, nil), nil
	case m.Field == "":
		return figure{}, refusal.Invalid.Errorf("The fn %s needs a field.", m.Fn)
	}
	f, err := p.field(p.root, m.Field)
	if err == nil {
		err = f.Allow("aggregate", fn == expr.Count && f.Clear)
	}
	if err != nil {
		return figure{}, err
	}
	name, x, kind := m.Fn+"_"+m.Field, p.input(f.X), f.Type.Kind
	switch {
	case fn == expr.Count || fn == expr.CountDistinct:
		return newFigure(name, expr.Aggregate{Fn: fn, X: x}, nil), nil
	case (fn == expr.Min || fn == expr.Max) && kind != value.Boolean && kind != value.UUID:
		return newFigure(name, expr.Aggregate{Fn: fn, X: x}, f.Column), nil
	case !kind.IsNumber():
		return figure{}, refusal.Invalid.Errorf("%q holds %s, which has no %s.", m.Field, kind, m.Fn)
	}
	total := newFigure(name, expr.Aggregate{Fn: expr.Sum, X: x}, nil)
	if fn == expr.Avg {
		total.sort, total.divisor = expr.Aggregate{Fn: fn, X: x}, expr.Aggregate{Fn: expr.Count, X: x}
	}
	if fn == expr.Avg && kind == value.Integer {
		total.Type.Kind = value.Float
	}
	return total, nil
}

// figure returns the column of the result that an argument names.
func (p *aggregatePlan) figure(argument, name string) (figure, error) {
	known := p.projection().names()
	at := slices.Index(known, name)
	if at < 0 {
		at = slices.IndexFunc(known, func(column string) bool {
			path, _, _ := strings.Cut(column, ":")
			return path == name || strings.EqualFold(column, name)
		})
	}
	if at < 0 {
		return figure{}, refusal.Invalid.Errorf("%s names %s, which is not a column of the result. Use %s.", argument, names.Quote(name), names.QuoteAll(known))
	}
	return p.figures()[at], nil
}

// orderBy reads an order of the result's own columns, and ends it with the groups.
func (p *aggregatePlan) orderBy(text string) error {
	sorts, err := manifest.ParseOrder(text)
	if err != nil {
		return refusal.Invalid.Errorf("The order cannot be read: %v.", err)
	}
	add := func(f figure, desc bool) {
		if len(p.groups) > 0 && !slices.ContainsFunc(p.terms, func(t expr.Term) bool { return t.X == f.sort }) {
			p.terms = append(p.terms, expr.Term{X: f.sort, Desc: desc, Nullable: true})
		}
	}
	for _, sort := range sorts {
		f, err := p.figure("The order", sort.Name)
		if err != nil {
			return err
		}
		add(f, sort.Desc)
	}
	for _, f := range p.groups {
		add(f, false)
	}
	return nil
}

func (p *aggregatePlan) projection() Projection {
	projection := Projection{table: p.table}
	for _, f := range p.figures() {
		projection.Fields = append(projection.Fields, f.Field)
	}
	return projection
}

func (p *aggregatePlan) outer(projection Projection, limit int) *expr.Select {
	s := &expr.Select{Columns: projection.columns(), From: p.from, Having: p.having, OrderBy: p.terms, Limit: limit + 1}
	for _, f := range p.metrics {
		if f.divisor != nil {
			s.Columns = append(s.Columns, f.divisor)
		}
	}
	for _, f := range p.groups {
		s.GroupBy = append(s.GroupBy, f.X)
	}
	return s
}

func (p *aggregatePlan) Statements() []expr.Statement {
	return []expr.Statement{p.outer(firstClipping(p.root.Access, p.limit).apply(p.projection()), p.limit)}
}

func (p *aggregatePlan) Run(c *Call) ([]byte, error) {
	if err := p.start(c, fewToCount); err != nil {
		return nil, err
	}
	figures := p.figures()
	page, err := c.fill(p.projection(), p.limit, c.Budget(), func(page *Page) error {
		return c.Each(p.outer(page.projection, page.limit), func(row []value.Value) error {
			divisors := row[len(figures):]
			for i, f := range figures {
				if f.divisor != nil {
					row[i], divisors = f.X.Type().Mean(row[i], divisors[0].Int()), divisors[1:]
				}
			}
			return page.Add(row)
		})
	})
	if err != nil {
		return nil, err
	}
	if page.more {
		page.truncated = true
		c.Note("There are more groups. Raise limit, or narrow the question.")
	}
	return page.result(value.NewObject(len(page.rows)+64), "", c.Notes), nil
}
