package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

type hop struct {
	gateway.Hop
	assumed bool // the soft-delete column may not exist
}

// hops asks the gateway for an entity's filter. Without the database, it goes as far as the manifest tells.
func (b *builder) hops(ctx context.Context, s *gateway.Session, e *manifest.Entity) ([]hop, error) {
	var hops []hop
	if !b.unreachable[e.Connection] {
		bound, err := s.Hops(ctx, e)
		r, refused := errors.AsType[*refusal.Error](err)
		if !refused {
			for _, h := range bound {
				hops = append(hops, hop{Hop: h})
			}
			return hops, err
		}
		b.unreachable[e.Connection] = r.Code == refusal.Unavailable
		if note := "Some row filters come from the manifest alone. " + r.Message; !slices.Contains(b.report.Notes, note) {
			b.report.Notes = append(b.report.Notes, note)
		}
	}
	m := s.Manifest()
	for _, each := range append([]*manifest.Entity{e}, m.Parents(e)...) {
		h := hop{Hop: gateway.Hop{Table: each.Table, ReadIf: cmp.Or(each.Scope, &manifest.Scope{}).ReadIf, Rule: policy.RuleOf(m, s.Caller(), each, nil)}}
		h.SoftDelete, h.assumed = each.SoftDeleteColumn()
		hops = append(hops, h)
	}
	return hops, nil
}

// readable returns the tables on whose scope the rules behind some tools rest. hops are those of the tools' table.
func (b *builder) readable(ctx context.Context, s *gateway.Session, tools []*manifest.Tool, hops []hop) (all []Readable, err error) {
	m, e := s.Manifest(), tools[0].Entity
	pending := readIfs(hops)
	for clause, f := range e.Clauses() {
		if f != nil || clause.Key != "read_if" {
			pending = append(pending, clause)
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		for _, name := range pending[0].Expr.Readable {
			other := m.EntityNamed(e.Connection, name)
			if other == nil || slices.ContainsFunc(all, func(r Readable) bool { return r.Table == other.Table }) {
				continue
			}
			theirs, err := b.hops(ctx, s, other)
			if err != nil {
				return nil, err
			}
			all = append(all, Readable{Table: other.Table, Rows: rowsOf(m, s.Caller(), other, tools, theirs)})
			pending = append(pending, readIfs(theirs)...)
		}
	}
	return all, nil
}

// readIfs returns the clauses that the caller's level does not lift.
func readIfs(hops []hop) (clauses []*manifest.Clause) {
	for _, h := range hops {
		if h.Rule.HasReadIf() {
			clauses = append(clauses, h.ReadIf...)
		}
	}
	return clauses
}

// rowsOf puts an entity's filter into conditions and words, for calls of some tools.
func rowsOf(m *manifest.Manifest, c *policy.Caller, e *manifest.Entity, tools []*manifest.Tool, hops []hop) *Rows {
	rows := &Rows{Conditions: []Condition{}}
	var via, parts []string
	for i, h := range hops {
		var clauses []string
		add := func(words string, condition Condition) {
			condition.Via, condition.AnyOf = slices.Clone(via), append([]Test{}, condition.AnyOf...)
			rows.Conditions, clauses = append(rows.Conditions, condition), append(clauses, words)
		}
		var toParent string
		for _, test := range expr.Conjuncts(h.Rule.Where) {
			readable, isVia := test.(expr.Readable)
			_, isReadIf := test.(expr.ReadIf)
			switch members := expr.Members(test); {
			case isVia:
				toParent = readable.Via
			case isReadIf:
				for _, clause := range h.ReadIf {
					if words, condition := holds(c, clause); words != "" {
						add(words, condition)
					}
				}
			case len(members) == 0:
				add("nothing is in reach, since "+h.Rule.Closed, Condition{})
			case members[0].Of == expr.CallerTeams:
				add(teamOf(c, tools, members[0].Column))
			default:
				add(anyOf(members))
			}
		}
		if h.SoftDelete != "" {
			words := h.SoftDelete + " is unset (soft delete)"
			if h.assumed {
				words = "any " + words
			}
			add(words, Condition{AnyOf: []Test{{Kind: NotDeleted, Column: h.SoftDelete}}, Assumed: h.assumed})
		}
		if toParent != "" && i == len(hops)-1 {
			add("the row that "+toParent+" names is in reach", Condition{AnyOf: []Test{{Kind: ParentShown, Column: toParent}}})
		}
		switch joined := strings.Join(clauses, " and "); {
		case joined != "" && i == 0:
			parts = append(parts, "where "+joined)
		case joined != "":
			parts = append(parts, "via "+strings.Join(via, ", ")+", where "+joined)
		}
		rows.Bypass = rows.Bypass || h.Rule.Bypass
		if i+1 < len(hops) {
			via = append(via, toParent+" → "+hops[i+1].Table)
		}
	}
	rows.Words = cmp.Or(strings.Join(parts, "; "), "every row")
	switch scope := e.Scope; {
	case rows.Bypass:
		rows.Words += "; " + bypassed(hops) + " bypassed: " + ProgramSource(m, c, m.Settings.RowScopeBypassProgram)
	case !m.Settings.RowScopeEnabled:
		rows.Words += "; row scope is off"
	case scope != nil && scope.Exempt:
		rows.Words += "; the table is exempt"
	}
	return rows
}

func anyOf(members []expr.Member) (string, Condition) {
	var words []string
	var condition Condition
	for _, match := range members {
		whose := "owner"
		if match.Of == expr.CallerUnits {
			whose = "unit"
		}
		for _, id := range match.Values {
			condition.AnyOf = append(condition.AnyOf, Test{Kind: Equals, Column: match.Column, Value: id})
		}
		words = append(words, fmt.Sprintf("%s is %s (%s)", match.Column, cmp.Or(strings.Join(match.Values, " or "), "an id that the user lacks, so no row"), whose))
	}
	if len(words) > 1 {
		return "either " + strings.Join(words, " or "), condition
	}
	return words[0], condition
}

func teamOf(c *policy.Caller, tools []*manifest.Tool, column string) (string, Condition) {
	var slugs []string
	var condition Condition
	for _, team := range c.Teams {
		if slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return c.Admit(&team, t) == nil }) {
			slugs, condition.AnyOf = append(slugs, team.Slug+" = "+team.ID), append(condition.AnyOf, Test{Kind: Equals, Column: column, Value: team.ID})
		}
	}
	return fmt.Sprintf("%s is the call's team (%s)", column, cmp.Or(strings.Join(slugs, ", "), "no team admits the user, so no row")), condition
}

// within reports whether the conditions alone show that each of r's rows is one of other's.
// A nil Rows is no row.
func (r *Rows) within(other *Rows) bool {
	if r == nil || slices.ContainsFunc(r.Conditions, func(c Condition) bool { return len(c.AnyOf) == 0 }) {
		return true
	}
	return other != nil && !slices.ContainsFunc(other.Conditions, func(needed Condition) bool {
		return !needed.Assumed && !slices.ContainsFunc(r.Conditions, needed.followsFrom)
	})
}

func (c Condition) followsFrom(given Condition) bool {
	return slices.EqualFunc(c.Via, given.Via, strings.EqualFold) && !slices.ContainsFunc(given.AnyOf, func(t Test) bool {
		return !slices.ContainsFunc(c.AnyOf, func(u Test) bool {
			return t.Kind == u.Kind && t.Value == u.Value && (t.Team == u.Team || u.Team == "") && strings.EqualFold(t.Column, u.Column)
		})
	})
}

func bypassed(hops []hop) string {
	if slices.ContainsFunc(hops, func(h hop) bool { return len(h.ReadIf) > 0 }) {
		return "owner, unit and read_if are"
	}
	return "owner and unit are"
}
