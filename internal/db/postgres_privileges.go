package db

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/value"
)

// pgExposures takes rows of a table and the privileges that Postern needs on it, and then the accounts.
// It gives a row for each table and other role. What default privileges gave was not granted by hand,
// so it never makes a role pass for one that serves.
const pgExposures = `WITH own (name, needed) AS (VALUES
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

// pgRevoke takes pgExposures. An account that had its access through the role gets it directly.
const pgRevoke = `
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

// pgLiteral quotes text for a DO block, which takes no parameters. The result has no dollar sign, so it
// cannot end the block, and no line break.
func pgLiteral(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`, "$", `\044`, "\n", `\n`, "\r", `\r`).Replace(text) + "'"
}

func pgExposuresQuery(tables []*OwnTable, accounts []string) string {
	var rows []string
	for _, t := range tables {
		needed := strings.Join(slices.Sorted(slices.Values(t.Privileges())), ",")
		rows = append(rows, fmt.Sprintf("('%s', '{%s}')", t.Name, strings.ToLower(needed)))
	}
	roles := []string{"current_user"}
	for _, account := range accounts {
		roles = append(roles, pgLiteral(account))
	}
	return fmt.Sprintf(pgExposures, strings.Join(rows, ",\n      "), strings.Join(roles, ", "))
}

func pgRevokeBlock(tables []*OwnTable, accounts []string) string {
	return "DO $$" + fmt.Sprintf(pgRevoke, pgExposuresQuery(tables, accounts)) + "$$"
}

func (d *postgresDialect) exposures(ctx context.Context, c *Conn, tables []*OwnTable, accounts []string) (found []Exposure, err error) {
	err = c.Query(ctx, NewSQL(d, pgExposuresQuery(tables, accounts)), func(row []value.Value) error {
		kind := TableGrant
		if row[2].Int() == 1 {
			kind = ServingGrant
		}
		found = addExposure(found, kind, row[1].String(), row[0].String())
		return nil
	})
	return found, err
}

func (*postgresDialect) revoke(ctx context.Context, c *Conn, tables []*OwnTable, accounts []string) error {
	return c.Run(ctx, pgRevokeBlock(tables, accounts))
}
