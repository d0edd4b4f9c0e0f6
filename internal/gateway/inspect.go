package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Inspection is what each part of a caller's scope, and each rule, says of one row. It has none of the row's values.
type Inspection struct {
	// Team is the one in which the row was tested, or nil.
	Team   *policy.Team
	Bypass bool
	// Outside, unless "", says why the row is out of scope. If a clause of a read_if does so, that is FailedRead,
	// and Outside says which parent's.
	Outside    string
	FailedRead *manifest.Clause
	// Failed are the other clauses that the row fails. OnNew are those that only an update's values decide.
	Failed, OnNew []*manifest.Clause
}

// Inspect tests the row with a key, which is its value or a JSON object. It tells of rows out of the caller's scope,
// so it is for the operator, who holds the database's credentials anyway. Nothing that an agent can call may lead here.
func (s *Session) Inspect(ctx context.Context, e *manifest.Entity, key, team string) (found *Inspection, err error) {
	if team != "" && s.caller.Team(team) == nil {
		return nil, refusal.NotFound.Errorf("The user is in no team %q.", team)
	}
	err = s.connect(ctx, e.Connection, nil, snapshot, func(c *call) error {
		row, err := c.findAnyones(e, key)
		if err != nil {
			return err
		}
		c.Team = s.caller.Team(team)
		if team == "" {
			c.Team, err = c.teamOf(e, row)
		}
		if c.Team != nil {
			c.Teams = []string{c.Team.ID}
		}
		if err != nil {
			return err
		}
		v, err := c.OpenUnaudited(e)
		if err != nil {
			return err
		}
		found = &Inspection{Team: c.Team, Bypass: v.Bypass}
		if err := c.inspectScope(found, v, row); err != nil {
			return err
		}
		return c.inspectRules(found, v, row)
	})
	return found, err
}

// findAnyones returns a row, whoever's it is.
func (c *call) findAnyones(e *manifest.Entity, key string) (schema.Row, error) {
	t, err := c.Schema.Usable(e)
	if err != nil {
		return nil, err
	}
	if len(t.Identity) == 0 {
		return nil, refusal.Invalid.Errorf("%s has no key, so none of its rows can be named.", e.Slug)
	}
	parts := map[string]json.RawMessage{}
	if (json.Unmarshal([]byte(key), &parts) != nil || len(parts) == 0) && len(t.Identity) == 1 {
		parts = map[string]json.RawMessage{t.Identity[0].Name: value.AppendString(nil, key)}
	}
	v, tests := c.Whole(t), make([]expr.Expr, len(t.Identity))
	for name, raw := range parts {
		if at := slices.Index(t.Identity, t.Named(name)); at >= 0 {
			tests[at] = scope.OneOf(v.Ref(t.Identity[at]), []string{value.Literal(raw)})
		}
	}
	if len(parts) != len(tests) || slices.ContainsFunc(tests, func(test expr.Expr) bool { return test == nil }) {
		var columns []string
		for _, column := range t.Identity {
			columns = append(columns, column.Name)
		}
		return nil, refusal.Invalid.Errorf("Give the key of %s as a JSON object of exactly these columns: %s.", e.Slug, strings.Join(columns, ", "))
	}
	rows, err := c.Rows(&expr.Select{Columns: v.Refs(v.Columns), From: v.Range, Where: expr.All(tests...), Limit: 1})
	if err == nil && len(rows) == 0 {
		err = refusal.NotFound.Errorf("%s has no row with that key.", e.Slug)
	}
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// teamOf returns the one of the caller's teams that a row belongs to, or nil.
func (c *call) teamOf(e *manifest.Entity, row schema.Row) (*policy.Team, error) {
	for i, team := range c.Caller.Teams {
		c.Teams = []string{team.ID}
		v, err := c.OpenUnaudited(e)
		if err == nil {
			v, err = v.TeamOnly()
		}
		c.Teams = nil
		if err != nil || !v.InTeam() {
			return nil, err
		}
		if found, err := c.Exists(v, v.InScope(), v.Among(v.Identity, schema.Pick(row, v.Identity))); err != nil || found {
			return &c.Caller.Teams[i], err
		}
	}
	return nil, nil
}

// inspectScope finds the first part of the rule that a row fails, on itself or up its parents.
func (c *call) inspectScope(found *Inspection, v *scope.View, row schema.Row) error {
	parts := v.Parts()
	flags := make([]expr.Expr, len(parts))
	for i, part := range parts {
		flags[i] = expr.Flag{Test: part.Test}
	}
	key := schema.Pick(row, v.Identity)
	results, err := c.Find(query.Lookup{View: v, By: v.Identity, Select: flags}, [][]value.Value{key})
	if at := slices.Index(results.First(key), value.Int(0)); at >= 0 {
		found.Outside, found.FailedRead = parts[at].Failure, parts[at].Clause
	}
	return err
}

func (c *call) inspectRules(found *Inspection, v *scope.View, row schema.Row) error {
	for clause := range v.Entity.Clauses() {
		if !slices.Contains([]string{"read_if", "update_if", "delete_if", "write_if", "unmask_if"}, clause.Key) {
			continue
		}
		p := v.Probe(true)
		test := p.Test(clause)
		if _, decided := test.(expr.Bool); !decided && len(p.NewColumns) > 0 {
			found.OnNew = append(found.OnNew, clause)
			continue
		}
		passes, err := c.Passes(p, []schema.Row{row}, []schema.Row{row}, test)
		if err != nil {
			return fmt.Errorf("testing %s: %w", clause.Path, err)
		}
		if !passes[0] {
			found.Failed = append(found.Failed, clause)
		}
	}
	return nil
}
