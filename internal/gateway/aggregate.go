package gateway

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// Functions lists what a Metric can compute.
var Functions = []string{"count", "count_distinct", "sum", "avg", "min", "max"}

// Metric is a function of a field. Only count may have no field.
type Metric struct{ Fn, Field string }

// Summary is what an agent asks of an aggregate tool.
type Summary struct {
	Criteria
	Listing
	Metrics []Metric // count, if there are none
	GroupBy []string
}

// Limits on a summary.
const (
	maxMetrics = 20
	maxGroups  = 8
)

// bucketLengths holds how much of YYYY-MM-DD each date bucket keeps.
var bucketLengths = map[string]int{"year": 4, "month": 7, "day": 10}

// figure is a column of a summary: a group or a metric.
type figure struct {
	field            // as it goes out
	sort  db.Operand // what ORDER BY takes
	// divisor counts the values of a mean, whose own cell is their sum.
	divisor string
}

// summary plans an aggregate as two statements in one. The inner names the value of each input, so that
// the outer groups by plain columns, as every database allows.
type summary struct {
	*selection
	inputs          []string
	groups, metrics []*figure
}

// Aggregate counts and adds up rows, by group.
func (g *Grant) Aggregate(ctx context.Context, q Summary) (page Page, err error) {
	if len(q.Metrics) > maxMetrics || len(q.GroupBy) > maxGroups {
		return page, refuse("An aggregate takes at most %d metrics and %d groups.", maxMetrics, maxGroups)
	}
	if len(q.Metrics) == 0 {
		q.Metrics = []Metric{{Fn: "count"}}
	}
	err = g.run(ctx, reading, func(c *call, src *source) error {
		sum := &summary{selection: &selection{source: src}}
		sum.narrow(q.Criteria)
		for _, entry := range q.GroupBy {
			if f, err := sum.group(entry); sum.ok(err) && sum.find(f.name) == nil {
				sum.groups = append(sum.groups, f)
			}
		}
		for _, metric := range q.Metrics {
			if f, err := sum.metric(metric); sum.ok(err) && !slices.ContainsFunc(sum.metrics, func(m *figure) bool { return m.Expr == f.Expr && m.divisor == f.divisor }) {
				f.name = names.Unique(f.name, 1<<10, func(name string) bool { return sum.find(name) != nil })
				sum.metrics = append(sum.metrics, f)
			}
		}
		if err := sum.faults.Err(); err != nil {
			return err
		}
		o, err := sum.order(q.Order)
		if err != nil {
			return err
		}
		page, err = sum.page(o, c.limit(q.Limit), q.Table)
		return err
	})
	return page, err
}

// input returns the outer statement's name for an expression of the inner.
func (sum *summary) input(expr string) string {
	at := slices.Index(sum.inputs, expr)
	if at < 0 {
		at, sum.inputs = len(sum.inputs), append(sum.inputs, expr)
	}
	return "q.c" + strconv.Itoa(at)
}

func (sum *summary) figures() []*figure { return slices.Concat(sum.groups, sum.metrics) }

func (sum *summary) find(name string) *figure {
	all := sum.figures()
	if at := slices.IndexFunc(all, func(f *figure) bool { return f.name == name }); at >= 0 {
		return all[at]
	}
	return nil
}

func newFigure(name string, x db.Operand) *figure {
	return &figure{field: field{Operand: x, Sight: policy.Sight{Visible: true, Clear: true}, spec: &manifest.Field{}, name: name}, sort: x}
}

func (sum *summary) group(entry string) (*figure, error) {
	path, bucket, bucketed := strings.Cut(entry, ":")
	f, err := sum.fieldFrom(sum.source, path)
	if err != nil {
		return nil, err
	}
	if err := f.allow("group", false); err != nil {
		return nil, err
	}
	length := bucketLengths[strings.ToLower(bucket)]
	switch {
	case !bucketed:
		return newFigure(entry, f.Over(sum.input(sum.c.conn.Sortable(f.Operand)))), nil
	case length == 0:
		return nil, refuse("%s has an unknown bucket. Use :day, :month or :year.", names.Quote(entry))
	case !f.Type.Kind.IsCalendar():
		return nil, refuse("%q holds %s, and only a date or a time has a %s.", path, f.Type.Kind, bucket)
	}
	return newFigure(entry, db.Computed(sum.input(sum.c.conn.Bucket(f.Operand, length)), value.Text)), nil
}

func (sum *summary) metric(m Metric) (*figure, error) {
	switch {
	case !slices.Contains(Functions, m.Fn):
		return nil, refuse("There is no fn %s.%s Use one of %s.", names.Quote(m.Fn), names.Hint(m.Fn, Functions), strings.Join(Functions, ", "))
	case m.Fn == "count" && (m.Field == "" || m.Field == "*"):
		return newFigure("count", db.Computed("count(*)", value.Integer)), nil
	case m.Field == "":
		return nil, refuse("The fn %s needs a field.", m.Fn)
	}
	f, err := sum.fieldFrom(sum.source, m.Field)
	if err != nil {
		return nil, err
	}
	if err := f.allow("aggregate", m.Fn == "count" && f.Clear); err != nil {
		return nil, err
	}
	d, name, x := sum.c.conn, m.Fn+"_"+m.Field, f.Over(sum.input(f.Expr))
	switch kind := x.Type.Kind; {
	case m.Fn == "count":
		return newFigure(name, db.Computed("count("+x.Expr+")", value.Integer)), nil
	case m.Fn == "count_distinct":
		return newFigure(name, db.Computed("count(DISTINCT "+d.Sortable(x)+")", value.Integer)), nil
	case (m.Fn == "min" || m.Fn == "max") && kind != value.Boolean && kind != value.UUID:
		return newFigure(name, x.Over(m.Fn+"("+d.Sortable(x)+")")), nil
	case !kind.IsNumber():
		return nil, refuse("%q holds %s, which has no %s.", m.Field, kind, m.Fn)
	}
	total := newFigure(name, d.Sum(x))
	if m.Fn == "avg" {
		total.divisor = "count(" + x.Expr + ")"
		// The factor keeps MySQL, which divides to four more places, from tying means that differ.
		total.sort = db.Computed(total.Expr+" * 1.00000000000000 / NULLIF("+total.divisor+", 0)", value.Float)
	}
	return total, nil
}

// order reads an order of the summary's own columns, and ends it with the groups.
func (sum *summary) order(text string) (order, error) {
	var o order
	sorts, err := manifest.ParseOrder(text)
	if err != nil {
		return o, refuse("The order cannot be read: %v.", err)
	}
	all := sum.figures()
	for _, sort := range sorts {
		f := sum.find(sort.Name)
		var known []string
		for _, other := range all {
			if path, _, _ := strings.Cut(other.name, ":"); f == nil && (path == sort.Name || strings.EqualFold(other.name, sort.Name)) {
				f = other
			}
			known = append(known, other.name)
		}
		if f == nil {
			return o, refuse("The order names %s, which is not a column of the result. Use %s.", names.Quote(sort.Name), quoteAll(known))
		}
		o.add(term{Operand: f.sort, desc: sort.Desc, nullable: true})
	}
	for _, f := range sum.groups {
		o.add(term{Operand: f.sort, nullable: true})
	}
	return o, nil
}

func (sum *summary) statement(sh shape, o order) *db.SQL {
	c := sum.c
	s := c.selectList(c.sql("SELECT "), sh.operands())
	for _, f := range sum.metrics {
		if f.divisor != "" {
			s.Add(", ", f.divisor)
		}
	}
	s.Add(" FROM (SELECT 1 AS one")
	for i, expr := range sum.inputs {
		s.Add(", ", expr, " AS c", strconv.Itoa(i))
	}
	sum.fromWhere(s).Add(") q")
	if len(sum.groups) == 0 {
		return s
	}
	s.Add(" GROUP BY ")
	for i, f := range sum.groups {
		s.Join(i, ", ").Add(f.Expr)
	}
	return c.orderBy(s, o.terms)
}

func (sum *summary) page(o order, limit int, table bool) (Page, error) {
	c, figures := sum.c, sum.figures()
	sh := shape{table: table}
	for _, f := range figures {
		out := f.field
		if f.divisor != "" && out.Type.Kind == value.Integer {
			out.Type.Kind = value.Float
		}
		sh.fields = append(sh.fields, &out)
	}
	p, err := c.fill(sh, limit, c.budget(), func(p *pager) error {
		return c.conn.Query(c.ctx, sum.statement(p.shape, o).Limit(p.limit+1, 0), func(row []value.Value) error {
			divisors := row[len(figures):]
			for i, f := range figures {
				if f.divisor != "" {
					row[i], divisors = f.Type.Mean(row[i], divisors[0].Int()), divisors[1:]
				}
			}
			return p.take(row)
		})
	})
	if err != nil {
		return Page{}, err
	}
	if p.Notes = c.notes; p.more {
		p.Truncated, p.Notes = true, append(p.Notes, "There are more groups. Raise limit, or narrow the question.")
	}
	return p.Page, nil
}
