package postgres

import (
	"context"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/names"
)

// schemaVersionQuery adds up the transaction ids of the catalogs' rows, which any DDL or GRANT changes. Objects
// below OID 16384 are the system's. Temporary tables come and go, and are left out.
const schemaVersionQuery = `WITH temporary AS (SELECT oid FROM pg_class WHERE oid >= 16384 AND relpersistence = 't')
	SELECT count(*) || ' ' || sum(xmin::text::int8) FROM (
	SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
	UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0 AND attrelid NOT IN (TABLE temporary)
	UNION ALL SELECT xmin FROM pg_constraint WHERE oid >= 16384 AND conrelid NOT IN (TABLE temporary)
	UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384 AND typtype = 'd'
	UNION ALL SELECT xmin FROM pg_trigger WHERE NOT tgisinternal
	UNION ALL SELECT (SELECT p.xmin FROM pg_proc p WHERE p.oid = tgfoid) FROM pg_trigger WHERE NOT tgisinternal
	UNION ALL SELECT xmin FROM pg_rewrite WHERE oid >= 16384
	UNION ALL SELECT xmin FROM pg_description WHERE objoid >= 16384
	UNION ALL SELECT xmin FROM pg_enum
	UNION ALL SELECT xmin FROM pg_inherits
	UNION ALL SELECT xmin FROM pg_namespace
	UNION ALL SELECT xmin FROM pg_auth_members) catalogs`

func (d *dialect) SchemaVersion(ctx context.Context, c *db.Conn) (string, error) {
	schemaVersion, err := c.Value(ctx, db.NewSQL(d, schemaVersionQuery))
	if err == nil {
		d.schemaVersion.Store(schemaVersion.String())
	}
	return schemaVersion.String(), err
}

// None of these statements locks a table, so a migration that holds one delays only that table's tools.
const (
	localeQuery = `SELECT scale(0::money::numeric), (SELECT collname FROM pg_collation
		WHERE collname IN ('pg_c_utf8', 'C.utf8', 'C.UTF-8', 'und-x-icu') AND getdatabaseencoding() = 'UTF8'
		AND collnamespace = 'pg_catalog'::regnamespace ORDER BY collprovider LIMIT 1)`

	// Every check that can wait for the commit is a trigger, that of a unique key too.
	deferrableQuery = `SELECT EXISTS (SELECT FROM pg_trigger WHERE tgdeferrable)`

	// An array whose elements are not set apart by commas is read as text.
	typesQuery = `SELECT oid, typname, typtype, typbasetype,
		CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem END, typtypmod, typnotnull, typdefault IS NOT NULL FROM pg_type`

	labelsQuery = `SELECT enumtypid, enumlabel FROM pg_enum ORDER BY enumsortorder`

	tablesQuery = `WITH RECURSIVE own AS (
			SELECT oid FROM pg_class WHERE starts_with(lower(relname), '` + names.OwnPrefix + `')
			UNION SELECT r.ev_class FROM own JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = own.oid
			JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid AND r.ev_type = '1')
		SELECT c.oid, n.nspname, c.relname, c.relkind, pg_table_is_visible(c.oid),
			has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'),
			CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid END, c.relispopulated, c.oid IN (TABLE own),
			c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'), obj_description(c.oid, 'pg_class'),
			c.relrowsecurity, c.relkind = 'r' AND c.oid IN (SELECT inhparent FROM pg_inherits),
			has_any_column_privilege(c.oid, 'UPDATE') AND NOT (c.relrowsecurity AND row_security_active(c.oid))
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
		ORDER BY 5 DESC, 2, 3`

	columnsQuery = `SELECT a.attrelid, a.attname, a.atttypid, a.atttypmod, a.attnotnull, a.atthasdef, a.attidentity, a.attgenerated,
			(a.attrelid, a.attnum) IN (SELECT f.adrelid, f.adnum FROM pg_attrdef f
				JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid AND d.refclassid = 'pg_class'::regclass
				JOIN pg_sequence s ON s.seqrelid = d.refobjid),
			has_column_privilege(a.attrelid, a.attnum, 'SELECT'), note.description
		FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
		LEFT JOIN pg_description note ON note.classoid = 'pg_class'::regclass AND note.objoid = a.attrelid AND note.objsubid = a.attnum
		WHERE a.attrelid >= 16384 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum`

	// A partition's copy of a key has a conparentid.
	keysQuery = `SELECT k.oid, k.conrelid, k.confrelid, k.confdeltype, k.confupdtype,
			(SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = k.conkey[i]),
			(SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = k.confkey[i])
		FROM pg_constraint k, generate_series(1, cardinality(k.conkey)) i
		WHERE k.oid >= 16384 AND (k.contype = 'p' OR k.contype = 'f' AND k.conparentid = 0) ORDER BY k.oid, i`

	indexesQuery = `SELECT indrelid, indexrelid::text, (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[i]),
			indisunique AND indpred IS NULL
		FROM pg_index, generate_series(0, indnkeyatts - 1) i WHERE indexrelid >= 16384 AND indisvalid ORDER BY indexrelid, i`
)
