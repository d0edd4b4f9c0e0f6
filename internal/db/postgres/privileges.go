package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// exposuresTemplate takes rows of a table and the privileges that Postern needs on it, and then the accounts.
// It gives a row for each table and other role. What default privileges gave was not granted by hand,
// so it never makes a role pass for one that serves.
const exposuresTemplate = `WITH own (name, needed) AS (VALUES
      %s),
    account AS (SELECT oid FROM pg_roles WHERE rolname = ANY (ARRAY[%s]::name[])),
    held AS (
      SELECT c.oid::regclass AS rel, c.relowner, own.needed::text[], a.grantee,
        array_agg(DISTINCT lower(a.privilege_type)) FILTER (WHERE acl.whole) AS privileges,
        (SELECT array_agg(DISTINCT lower(e.privilege_type))
          FROM pg_default_acl d, unnest(d.defaclacl) item, aclexplode(ARRAY[item]) e
          WHERE d.defaclrole = c.relowner AND d.defaclobjtype = 'r'
            AND d.defaclnamespace IN (0, c.relnamespace) AND e.grantee = a.grantee) AS defaults
      FROM own JOIN pg_class c ON c.oid = to_regclass(own.name),
        LATERAL (SELECT unnest(c.relacl), true
          UNION ALL SELECT unnest(attacl), false FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) acl (item, whole),
        aclexplode(ARRAY[acl.item]) a
      WHERE a.grantee <> c.relowner AND a.grantee NOT IN (TABLE account UNION SELECT oid FROM pg_roles WHERE rolsuper)
      GROUP BY c.oid, c.relowner, c.relnamespace, own.needed, a.grantee)
    SELECT rel::text, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee,
      grantee <> 0 AND bool_and(privileges IS NOT DISTINCT FROM needed) OVER same_role
        AND bool_or(privileges IS DISTINCT FROM defaults) OVER same_role AS serves,
      array_to_string(privileges, ', ') AS privileges,
      (SELECT string_agg(oid::regrole::text, ', ') FROM account WHERE NOT pg_has_role(oid, relowner, 'USAGE')
        AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(oid, grantee, 'USAGE') END) AS members
    FROM held WINDOW same_role AS (PARTITION BY grantee) ORDER BY 2, 1`

// revokeTemplate takes exposuresTemplate. An account that had its access through the role gets it directly.
const revokeTemplate = `
DECLARE exposure record;
BEGIN
  FOR exposure IN
    %s
  LOOP
    CONTINUE WHEN exposure.serves;
    IF exposure.members IS NOT NULL AND exposure.privileges IS NOT NULL THEN
      EXECUTE format('GRANT %%s ON %%s TO %%s', exposure.privileges, exposure.rel, exposure.members);
    END IF;
    EXECUTE format('REVOKE ALL ON %%s FROM %%s CASCADE', exposure.rel, exposure.grantee);
  END LOOP;
END `

// quoteLiteral quotes text for a DO block, which takes no parameters. The result has no dollar sign, so it
// cannot end the block, and no line break.
func quoteLiteral(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`, "$", `\044`, "\n", `\n`, "\r", `\r`).Replace(text) + "'"
}

func exposuresQuery(tables []*db.OwnTable, accounts []string) string {
	var rows []string
	for _, t := range tables {
		needed := strings.Join(slices.Sorted(slices.Values(t.Privileges())), ",")
		rows = append(rows, fmt.Sprintf("('%s', '{%s}')", t.Name, strings.ToLower(needed)))
	}
	roles := []string{"current_user"}
	for _, account := range accounts {
		roles = append(roles, quoteLiteral(account))
	}
	return fmt.Sprintf(exposuresTemplate, strings.Join(rows, ",\n      "), strings.Join(roles, ", "))
}

func (*dialect) RevokeSQL(tables []*db.OwnTable, accounts []string) string {
	return "DO $$" + fmt.Sprintf(revokeTemplate, exposuresQuery(tables, accounts)) + "$$"
}

func (d *dialect) Exposures(ctx context.Context, c *db.Conn, tables []*db.OwnTable, accounts []string) (found []db.Exposure, err error) {
	err = c.Query(ctx, db.NewSQL(d, exposuresQuery(tables, accounts)), func(row []value.Value) error {
		kind := db.TableGrant
		if row[2].Int() == 1 {
			kind = db.ServingGrant
		}
		found = db.AddExposure(found, kind, row[1].String(), row[0].String())
		return nil
	})
	return found, err
}

func (d *dialect) Revoke(ctx context.Context, c *db.Conn, tables []*db.OwnTable, accounts []string) error {
	return c.Run(ctx, d.RevokeSQL(tables, accounts))
}

const (
	policiesQuery = `SELECT quote_ident(c.relname), p.polpermissive, pg_get_expr(p.polqual, p.polrelid),
			(SELECT string_agg(a.attname, chr(10)) FROM pg_depend d JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
				WHERE d.classid = 'pg_policy'::regclass AND d.objid = p.oid AND d.refobjid = c.oid)
		FROM pg_class c LEFT JOIN pg_policy p ON p.polrelid = c.oid AND p.polcmd IN ('r', '*') AND p.polqual IS NOT NULL
			AND EXISTS (SELECT FROM unnest(p.polroles) r WHERE CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END)
		WHERE row_security_active(c.oid) AND c.oid = `

	rowsWrittenQuery = `SELECT row_security_active(t), current_setting('track_counts')::bool,
			(SELECT sum(pg_stat_get_xact_tuples_deleted(part) + pg_stat_get_xact_tuples_updated(part))
				FROM (SELECT t UNION SELECT relid FROM pg_partition_tree(t)) parts (part))
		FROM to_regclass(`
)

func (*dialect) RowPolicy(ctx context.Context, c *db.Conn, t *catalog.Table) (*db.RowPolicy, error) {
	rows, err := c.Rows(ctx, db.NewSQL(c, policiesQuery, "to_regclass(").BindText(t.SQL).Add(")"))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	policy := &db.RowPolicy{Alias: rows[0][0].String()}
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
				return &db.RowPolicy{Alias: policy.Alias, Test: "false"}, nil
			}
			if !slices.Contains(policy.Columns, column) {
				policy.Columns = append(policy.Columns, column)
			}
		}
	}
	policy.Test = "(" + strings.Join(permissive, " OR ") + ")" + restrictive
	return policy, nil
}

func (*dialect) RowsWritten(ctx context.Context, c *db.Conn, t *catalog.Table) (value.Value, error) {
	rows, err := c.Rows(ctx, db.NewSQL(c, rowsWrittenQuery).BindText(t.SQL).Add(") t"))
	switch {
	case err != nil || rows[0][0].Int() != 1:
		return value.Int(0), err
	case rows[0][1].Int() != 1:
		return value.Value{}, nil
	}
	return rows[0][2], nil
}
