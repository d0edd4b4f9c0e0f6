package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
)

// grantsQuery gives each grantee's privileges that concern this database, superusers aside, with their
// level and table. The server shows other accounts' only to one that may read the database mysql.
const grantsQuery = `SELECT * FROM (
	SELECT GRANTEE, 'table' AS level, TABLE_NAME, PRIVILEGE_TYPE FROM information_schema.TABLE_PRIVILEGES WHERE TABLE_SCHEMA = DATABASE()
	UNION SELECT GRANTEE, 'column', TABLE_NAME, PRIVILEGE_TYPE FROM information_schema.COLUMN_PRIVILEGES WHERE TABLE_SCHEMA = DATABASE()
	UNION SELECT GRANTEE, 'wide', '', PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES
		WHERE PRIVILEGE_TYPE = 'SELECT' AND DATABASE() LIKE REPLACE(REPLACE(TABLE_SCHEMA, '!', '!!'), CHAR(92 USING ascii), '!') ESCAPE '!'
	UNION SELECT GRANTEE, 'wide', '', PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES
		WHERE PRIVILEGE_TYPE = 'SELECT' AND GRANTEE <> '''mysql.infoschema''@''localhost''') g
	WHERE GRANTEE NOT IN (SELECT GRANTEE FROM information_schema.USER_PRIVILEGES WHERE PRIVILEGE_TYPE IN ('SUPER', 'CREATE USER'))
	ORDER BY 1, 3, 4`

func (d *dialect) Exposures(ctx context.Context, c *db.Conn, tables []*db.OwnTable, accounts []string) ([]db.Exposure, error) {
	catalog, err := c.Catalog(ctx, 0)
	if err != nil {
		return nil, err
	}
	ours, err := d.withRoles(ctx, c, accounts)
	if err != nil {
		return nil, err
	}
	rows, err := c.Rows(ctx, db.NewSQL(d, grantsQuery))
	var found []db.Exposure
	held := map[[2]string][]string{} // by grantee and table, in order
	for _, row := range rows {
		name, grantee := d.parseGrantee(row[0].String())
		level := row[1].String()
		for _, t := range tables {
			switch {
			case slices.Contains(ours, name) || catalog.Table(t.Name) == nil:
			case level == "wide":
				found = db.AddExposure(found, db.WideGrant, grantee, t.Name)
			case row[2].String() == t.Name:
				found = db.AddExposure(found, db.TableGrant, grantee, t.Name)
				if key := [2]string{grantee, t.Name}; level == "table" {
					held[key] = append(held[key], row[3].String())
				}
			}
		}
	}
	for i, e := range found {
		differs := func(t *db.OwnTable) bool {
			return slices.Contains(e.Tables, t.Name) && !slices.Equal(held[[2]string{e.Grantee, t.Name}], slices.Sorted(slices.Values(t.Privileges())))
		}
		if e.Kind == db.TableGrant && e.Grantee != "PUBLIC" && !slices.ContainsFunc(tables, differs) {
			found[i].Kind = db.ServingGrant
		}
	}
	return found, err
}

// parseGrantee takes 'name'@'host', in which the server escapes nothing. MariaDB's roles have no host.
func (d *dialect) parseGrantee(listed string) (name, grantee string) {
	at := strings.LastIndex(listed, "'@'")
	name, host := listed[1:at], listed[at+len("'@'"):len(listed)-1]
	switch {
	case host != "" || !d.mariaDB.Load():
		return name, d.Quote(name) + "@" + d.Quote(host)
	case name == "PUBLIC":
		return name, name
	}
	return name, d.Quote(name)
}

// withRoles returns the names of accounts, of the connection's own, and of every role that they hold.
func (d *dialect) withRoles(ctx context.Context, c *db.Conn, accounts []string) ([]string, error) {
	user, err := c.Value(ctx, db.NewSQL(d, "SELECT CURRENT_USER()"))
	if err != nil {
		return nil, err
	}
	all := append(slices.Clone(accounts), user.String()[:max(strings.LastIndexByte(user.String(), '@'), 0)])
	query := "SELECT TO_USER, FROM_USER FROM mysql.role_edges"
	if d.mariaDB.Load() { // where whoever creates a role holds it, with the right to grant it
		query = "SELECT User, Role FROM mysql.roles_mapping WHERE Admin_option = 'N'"
	}
	edges, err := c.Rows(ctx, db.NewSQL(d, query))
	if db.Is(err, db.Forbidden) { // and so are the grants of others
		return all, nil
	}
	for i := 0; i < len(all); i++ {
		for _, edge := range edges {
			if edge[0].String() == all[i] && !slices.Contains(all, edge[1].String()) {
				all = append(all, edge[1].String())
			}
		}
	}
	return all, err
}

func (d *dialect) Revoke(ctx context.Context, c *db.Conn, tables []*db.OwnTable, accounts []string) error {
	found, err := d.Exposures(ctx, c, tables, accounts)
	for _, e := range found {
		for _, table := range e.Tables {
			if err == nil && e.Kind == db.TableGrant {
				err = c.Run(ctx, "REVOKE ALL ON "+table+" FROM "+e.Grantee)
			}
		}
	}
	return err
}
