package gateway

import (
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

// SQLTable is a table as a sql tool has it for one caller.
type SQLTable struct {
	Entity  *manifest.Entity
	Columns []SQLColumn
	// References lead to the parents that the tool reads too.
	References []Relation
	NeedsTeam  bool
	// Closed, unless "", is a sentence that says why a query on it is refused.
	Closed string
}

// SQLColumn is a field that the caller sees.
type SQLColumn struct {
	*manifest.Field
	Sight policy.Sight
}

// SQLTables returns the tables of a sql tool, in the caller's team of that slug unless it is "". It reads no row.
func (s *Session) SQLTables(ctx context.Context, tool *manifest.Tool, team string) (tables []SQLTable, err error) {
	inside := *s
	inside.team = s.caller.Team(team)
	switch {
	case !s.May(tool):
		return nil, ErrNotPermitted
	case team != "" && inside.team == nil:
		return nil, errTeamNotFound
	}
	err = inside.connect(ctx, tool.Database, tool, reading, func(c *call) error {
		tables = nil
		listable := c.Listable()
		for _, e := range listable {
			v, err := c.OpenUnaudited(e)
			if r, refused := errors.AsType[*refusal.Error](err); refused {
				tables = append(tables, SQLTable{Entity: e, Closed: r.Message})
				continue
			} else if err != nil {
				return err
			}
			tables = append(tables, c.sqlTable(v, listable))
		}
		return nil
	})
	return tables, err
}

func (c *call) sqlTable(v *scope.View, listable []*manifest.Entity) SQLTable {
	t := SQLTable{Entity: v.Entity}
	for i := range v.Fields {
		if f := &v.Fields[i]; f.Check() == nil {
			t.Columns = append(t.Columns, SQLColumn{f.Spec, f.Sight})
		}
	}
	t.References = slices.DeleteFunc(v.Relations(), func(r Relation) bool { return r.ToMany() || !slices.Contains(listable, r.Other.Entity) })
	var denial *policy.Denial
	t.NeedsTeam, denial = v.TeamVerdict(policy.Listers(c.Manifest, c.Caller, v.Entity))
	if denial != nil {
		t.Closed = denial.Detail
	}
	return t
}
