package db

import (
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// RowPolicy is the test that PostgreSQL's row security puts on the account's reads of one table.
type RowPolicy struct {
	// Test is SQL from the server's own catalog. It names the table as Alias, and reads only its Columns.
	Test, Alias string
	Columns     []*catalog.Column
}

const (
	pgPoliciesQuery = `SELECT quote_ident(c.relname), p.polpermissive, pg_get_expr(p.polqual, p.polrelid),
			(SELECT string_agg(a.attname, chr(10)) FROM pg_depend d JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
				WHERE d.classid = 'pg_policy'::regclass AND d.objid = p.oid AND d.refobjid = c.oid)
		FROM pg_class c LEFT JOIN pg_policy p ON p.polrelid = c.oid AND p.polcmd IN ('r', '*') AND p.polqual IS NOT NULL
			AND EXISTS (SELECT FROM unnest(p.polroles) r WHERE CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END)
		WHERE row_security_active(c.oid) AND c.oid = `

	pgRowsWrittenQuery = `SELECT row_security_active(t), current_setting('track_counts')::bool,
			(SELECT sum(pg_stat_get_xact_tuples_deleted(part) + pg_stat_get_xact_tuples_updated(part))
				FROM (SELECT t UNION SELECT relid FROM pg_partition_tree(t)) parts (part))
		FROM to_regclass(`
)

// RowPolicy returns the policy on a table, or nil if the account sees every row.
func (c *Conn) RowPolicy(ctx context.Context, t *catalog.Table) (*RowPolicy, error) {
	if !t.RowSecurity {
		return nil, nil
	}
	rows, err := c.Rows(ctx, NewSQL(c, pgPoliciesQuery, "to_regclass(").BindText(t.SQL).Add(")"))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	policy := &RowPolicy{Alias: rows[0][0].String()}
	permissive, restrictive := []string{"false"}, ""
	for _, row := range rows {
		switch test := "(" + row[2].String() + ")"; {
		case row[2].IsNull():
		case row[1].Int() == 1:
			permissive = append(permissive, test)
		default:
			restrictive += " AND " + test
		}
		for name := range strings.Lines(row[3].String()) {
			column := t.Column(strings.TrimSuffix(name, "\n"))
			if column == nil { // a system column, or one that the account may not read
				return &RowPolicy{Alias: policy.Alias, Test: "false"}, nil
			}
			if !slices.Contains(policy.Columns, column) {
				policy.Columns = append(policy.Columns, column)
			}
		}
	}
	policy.Test = "(" + strings.Join(permissive, " OR ") + ")" + restrictive
	return policy, nil
}

// RowsWritten returns a count that grows by one for each row of t that the open transaction updates or deletes,
// seen or not. It stays 0 if row security hides nothing of t from the account, and is NULL if the server keeps no count.
func (c *Conn) RowsWritten(ctx context.Context, t *catalog.Table) (value.Value, error) {
	rows, err := c.Rows(ctx, NewSQL(c, pgRowsWrittenQuery).BindText(t.SQL).Add(") t"))
	switch {
	case err != nil || rows[0][0].Int() != 1:
		return value.Int(0), err
	case rows[0][1].Int() != 1:
		return value.Value{}, nil
	}
	return rows[0][2], nil
}
