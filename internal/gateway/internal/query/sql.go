package query

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/gateway/internal/render"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

// SQL is what an agent asks of a sql tool.
type SQL struct {
	Text   string
	Params []json.RawMessage
	Limit  int
}

// Limits on the statement that an agent's SQL comes to, which every database takes.
const (
	maxStatementBytes  = 1 << 20
	maxStatementParams = 30_000
	maxBoundBytes      = 4 << 20
)

// sqlPlan is one SELECT.
type sqlPlan struct {
	*binder.Statement
	access *scope.Access
	fields map[*binder.Field]*scope.Field
	views  map[*expr.Range]*scope.View
	// scanned are those of views that no index leads into.
	scanned []*scope.View
	tables  []string
	// dropped holds the DroppedNote of each of the tables that has one.
	dropped []string
	limit   int
}

// Plan is parse → bind → apply policy. Each table is bound to the caller's view of it, so the tree has no other row.
func (s SQL) Plan(a *scope.Access) (Plan, error) {
	text, err := sqlparse.ParseQuery(s.Text)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	p := &sqlPlan{access: a, fields: map[*binder.Field]*scope.Field{}, views: map[*expr.Range]*scope.View{}}
	p.Statement, err = binder.Query(text, s.Params, p.database())
	a.AuditSQL(p.tables, text.WithoutLiterals(err == nil))
	if fault, ok := errors.AsType[*sqlparse.Error](err); ok {
		return nil, refusal.Invalid.Errorf("%s", strings.Join(append([]string{fault.Error()}, p.dropped...), "\n"))
	} else if err != nil {
		return nil, err
	}
	for bound, f := range p.fields {
		if bound.Used {
			f.AuditRead()
		}
	}
	p.noteTimed()
	p.limit = limit(a, cmp.Or(s.Limit, a.Manifest.Settings.MaxLimit))
	for _, output := range p.Outputs {
		p.Select.Columns = append(p.Select.Columns, output.X, output.Months)
	}
	scope.Isolate(p.Select, p.views, a.Dialect.Traits())
	p.scanned = scope.Scanned(p.Select, p.views, a.Dialect.Traits())
	return p, nil
}

// noteTimed finds the fields that the query computes with, or compares with a value.
func (p *sqlPlan) noteTimed() {
	fields := map[expr.Expr]*scope.Field{}
	for bound, f := range p.fields {
		if bound.Used && f.Type.Kind.IsCalendar() {
			fields[f.X] = f
		}
	}
	whole := *p.Select
	for _, output := range p.Outputs {
		whole.Columns = append(slices.Clip(whole.Columns), output.X)
	}
	note := func(xs ...expr.Expr) {
		for _, x := range xs {
			if f := fields[binder.ColumnBehind(x)]; f != nil {
				f.NoteTimed()
			}
		}
	}
	expr.Walk(&whole, func(x expr.Expr) bool {
		switch x := x.(type) {
		case expr.Compare:
			if len(x.Values) > 0 {
				note(x.X)
			}
		case expr.Comparison:
			note(x.Left, x.Right)
		case expr.Call:
			note(x.Args...)
		case expr.Coalesce:
			note(x...)
		case expr.Plain:
			note(x.X)
		}
		return len(fields) > 0
	})
}

func (p *sqlPlan) database() binder.Database {
	entities := p.access.Listable()
	in := binder.Database{Features: p.access.Dialect.Traits().Features, Now: p.access.Now()}
	in.IsOdd = func(x *expr.Column, text string) bool {
		return p.access.Dialect.IsOdd(db.Operand{Column: x.Column, Type: x.As}, text)
	}
	for _, e := range entities {
		in.Names = append(in.Names, []string{e.Slug, e.Table})
	}
	in.Open = func(place int) (*binder.Resource, error) {
		v, err := p.access.OpenListed(entities[place])
		if err != nil {
			return nil, err
		}
		if !slices.Contains(p.tables, v.Entity.Table) {
			p.tables = append(p.tables, v.Entity.Table)
			if note := v.DroppedNote(); note != "" {
				p.dropped = append(p.dropped, note)
				v.NoteDropped()
			}
		}
		return p.resource(v), nil
	}
	return in
}

func (p *sqlPlan) resource(v *scope.View) *binder.Resource {
	r := &binder.Resource{Rows: v.Range}
	p.views[v.Range] = v
	if visible := v.Visible(); !expr.Is(visible, true) {
		r.Rows.Only = visible
	}
	for i := range v.Fields {
		f := &v.Fields[i]
		if f.Column == nil {
			continue
		}
		bound := &binder.Field{Name: f.Name, X: f.X, Masked: !f.Clear, UnmaskIf: f.UnmaskIf}
		r.Fields, p.fields[bound] = append(r.Fields, bound), f
		if f.IsPlain() && slices.Contains(v.Identity, f.Column) {
			r.Key = append(r.Key, bound)
		}
	}
	if len(r.Key) < len(v.Identity) {
		r.Key = nil
	}
	return r
}

func (p *sqlPlan) projection() Projection {
	projection := Projection{table: true}
	for _, output := range p.Outputs {
		f := scope.Figure(output.Name, output.X, output.Type)
		if output.Masked != nil {
			*f = *p.fields[output.Masked]
			f.Name, f.X, f.UnmaskIf = output.Name, output.X, output.UnmaskIf
		}
		f.Column = output.Column
		if f.Column == nil && output.Months == nil { // so that a long value is clipped like a column's
			f.Column = &catalog.Column{Name: "computed", Type: output.Type}
		}
		projection.Fields = append(projection.Fields, f)
	}
	return projection
}

// statement selects one row more than a page has, unless the query's own LIMIT comes first.
func (p *sqlPlan) statement(projection Projection, limit int) *expr.Select {
	s := *p.Select
	s.Columns, s.Limit = projection.columns(), min(cmp.Or(s.Limit, limit+1), limit+1)
	for _, output := range p.Outputs {
		if output.Months != nil {
			s.Columns = append(s.Columns, output.Months)
		}
	}
	return &s
}

func (p *sqlPlan) Statements() []expr.Statement {
	return []expr.Statement{p.statement(firstClipping(p.access, p.expected()).apply(p.projection()), p.limit)}
}

// expected returns the most rows that the result can have.
func (p *sqlPlan) expected() int {
	if p.Select.Aggregated {
		return 1
	}
	return max(min(cmp.Or(p.Select.Limit, p.limit), p.limit), 1)
}

func (p *sqlPlan) Run(c *Call) ([]byte, error) {
	for _, v := range p.scanned {
		if err := c.startFromParents(v, fewToSort); err != nil {
			return nil, err
		}
	}
	page, err := c.fill(p.projection(), p.expected(), c.Budget(), func(page *Page) error {
		sql, bound := render.Statement(c.Dialect, p.statement(page.projection, page.limit)), 0
		for _, v := range sql.Args() {
			bound += v.Size()
		}
		if len(sql.Bytes()) > maxStatementBytes || len(sql.Args()) > maxStatementParams || bound > maxBoundBytes {
			return refusal.TooLarge.Errorf(binder.TooComplex)
		}
		return c.Conn.Query(c.Ctx, sql, func(row []value.Value) error { return page.Add(p.finish(row, page.width)) })
	})
	if err != nil {
		return nil, err
	}
	if page.more {
		page.truncated = true
		c.Note("There are more rows. Narrow the question, or go on with ORDER BY and OFFSET.")
	}
	return page.result(value.NewObject(len(page.rows)+64), "", c.Notes), nil
}

// finish gives computed decimals the same digits on every database, and intervals their text. The months follow the
// first width cells.
func (p *sqlPlan) finish(row []value.Value, width int) []value.Value {
	months := row[width:]
	for i, output := range p.Outputs {
		switch {
		case output.Months != nil:
			row[i], months = value.Interval(months[0].Int(), row[i]), months[1:]
		case output.Column == nil && output.X.Type().Kind == value.Decimal:
			row[i] = function.WithPlaces(row[i], output.Type.Scale)
		}
	}
	return row
}
