-- clerk: level own sees its own rows
SELECT t1."id", t1."name", t1."email", t1."card", t1."id"
  FROM "customer" t1
  WHERE t1."rep_id" IN ($1::int8)
  ORDER BY t1."id" LIMIT 51;
  -- [101]
SELECT count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" IN ($1::int8) LIMIT 10001) t1;
  -- [101]

-- lead: level unit sees its units' rows, and its own
SELECT t1."id"
  FROM "customer" t1
  WHERE (t1."region" IN ($1, $2) OR t1."rep_id" IN ($3::int8)) AND t1."id" IN ($4::int8) LIMIT 2;
  -- ["east","west",102,7]

-- auditor: level all sees every row
SELECT t1."id", t1."name", t1."email", t1."card"
  FROM "customer" t1
  WHERE t1."id" IN ($1::int8) LIMIT 2;
  -- [7]
-- audits scope-bypass of customer
-- audits pii-read of customer

-- guest: a caller with no id sees no row
SELECT t1."id"
  FROM "customer" t1
  WHERE 1 = 0 LIMIT 2;
  -- null

-- auditor@north: no level lifts the team
SELECT t1."id", t1."amount"
  FROM "budget" t1
  WHERE t1."team_id" IN ($1::int8) AND t1."id" IN ($2::int8) LIMIT 2;
  -- [900,7]
-- audits scope-bypass of budget

-- auditor: a call in no team sees no team's row
SELECT t1."id", t1."amount"
  FROM "budget" t1
  WHERE 1 = 0 LIMIT 2;
  -- null
-- audits scope-bypass of budget

-- clerk: via, through a parent that can be deleted
SELECT t1."id", t1."invoice_id", CASE WHEN octet_length(convert_to((t1."note")::text, 'UTF8')) > 25000 THEN format('%s%s%10s', substr((t1."note")::text, 1, 25000), right((t1."note")::text, 4), octet_length(convert_to((t1."note")::text, 'UTF8'))) ELSE (t1."note")::text END
  FROM "line" t1
  WHERE EXISTS (SELECT 1
    FROM "invoice" t2
    WHERE t2."id" = t1."invoice_id" AND EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" IN ($1::int8)) AND t2."deleted_at" IS NULL) AND t1."id" IN ($2::int8) LIMIT 2;
  -- [101,7]

-- auditor: via at level all keeps rows that have no parent
SELECT t1."id"
  FROM "line" t1
  WHERE NOT (EXISTS (SELECT 1
      FROM "invoice" t2
      WHERE t2."id" = t1."invoice_id" AND NOT (t2."deleted_at" IS NULL))) AND t1."id" IN ($1::int8) LIMIT 2;
  -- [7]
-- audits scope-bypass of line

-- clerk: rules on rows and cells
SELECT t1."id", CASE WHEN t1."author_id" IN ($1::int8) THEN t1."cost" END, t1."phone", CASE WHEN t1."opened" > $2 THEN 1 ELSE 0 END
  FROM "ticket" t1
  WHERE (t1."queue") IN (SELECT t2."queue"
    FROM "agent" t2
    WHERE t2."user_id" IN ($3::int8)) AND (t1."customer_id" IS NULL OR EXISTS (SELECT 1
      FROM "customer" t3
      WHERE (t3."id" = t1."customer_id") AND t3."rep_id" IN ($4::int8))) AND t1."id" IN ($5::int8) LIMIT 2;
  -- [101,"1999-12-31 00:00:00",101,101,7]

-- lead: what the caller decides is folded away
SELECT t1."id"
  FROM "ticket" t1
  WHERE (t1."customer_id" IS NULL OR EXISTS (SELECT 1
      FROM "customer" t2
      WHERE (t2."id" = t1."customer_id") AND (t2."region" IN ($1, $2) OR t2."rep_id" IN ($3::int8)))) AND t1."id" IN ($4::int8) LIMIT 2;
  -- ["east","west",102,7]

-- auditor: level all lifts read_if
SELECT t1."id", t1."cost", t1."phone"
  FROM "ticket" t1
  WHERE t1."id" IN ($1::int8) LIMIT 2;
  -- [7]
-- audits scope-bypass of ticket
-- audits pii-read of ticket

-- lead: a withheld cell is NULL in a filter and a sum
SELECT sum(t1.postern_0)::numeric
  FROM (SELECT CASE WHEN t2."author_id" IN ($1::int8) THEN t2."cost" END AS postern_0
    FROM "ticket" t2
    WHERE (t2."customer_id" IS NULL OR EXISTS (SELECT 1
        FROM "customer" t3
        WHERE (t3."id" = t2."customer_id") AND (t3."region" IN ($2, $3) OR t3."rep_id" IN ($4::int8)))) AND CASE WHEN t2."author_id" IN ($5::int8) THEN t2."cost" END > $6::numeric) t1 LIMIT 51;
  -- [102,"east","west",102,102,"5"]

-- clerk: every operator
SELECT count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" IN ($1::int8) AND t2."name" IN ($2) AND t2."name" NOT IN ($3) AND t2."name" < $4 AND t2."name" <= $5 AND t2."name" > $6 AND t2."name" >= $7 AND t2."name" IN ($8, $9) AND t2."name" NOT IN ($10, $11) AND t2."name" BETWEEN $12 AND $13 AND (lower((t2."name")::text COLLATE "C") LIKE $14 ESCAPE '!') AND (lower((t2."name")::text COLLATE "C") LIKE $15 ESCAPE '!') AND (lower((t2."name")::text COLLATE "C") LIKE $16 ESCAPE '!') AND t2."name" IS NULL AND t2."name" IS NOT NULL) t1 LIMIT 51;
  -- [101,"a_%","a_%","a_%","a_%","a_%","a_%","a_%","z","a_%","z","a_%","z","a_%","%a!_!%%","a!_!%%"]

-- clerk: any stays inside the rule
SELECT count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" IN ($1::int8) AND t2."card" IN ($2) AND (t2."id" IN ($3::int8) OR t2."name" IS NULL)) t1 LIMIT 51;
  -- [101,"4111",1]

-- clerk: a joined parent has its own rule
SELECT t1."total", t2."name", t2."name", t1."due", t1."id"
  FROM "invoice" t1
  LEFT JOIN "customer" t2 ON t2."id" = t1."customer_id" AND t2."rep_id" IN ($1::int8)
  WHERE EXISTS (SELECT 1
    FROM "customer" t3
    WHERE t3."id" = t1."customer_id" AND t3."rep_id" IN ($2::int8)) AND t1."deleted_at" IS NULL AND t2."name" IS NOT NULL
  ORDER BY t2."name" DESC, t1."due" NULLS FIRST, t1."id" LIMIT 6;
  -- [101,101]
SELECT t1."total", t2."name", t2."name", t1."due", t1."id"
  FROM "invoice" t1
  LEFT JOIN "customer" t2 ON t2."id" = t1."customer_id" AND t2."rep_id" IN ($1::int8)
  WHERE EXISTS (SELECT 1
    FROM "customer" t3
    WHERE t3."id" = t1."customer_id" AND t3."rep_id" IN ($2::int8)) AND t1."deleted_at" IS NULL AND t2."name" IS NULL
  ORDER BY t1."due" NULLS FIRST, t1."id" LIMIT 6;
  -- [101,101]
SELECT count(*)
  FROM (SELECT 1
    FROM "invoice" t2
    LEFT JOIN "customer" t3 ON t3."id" = t2."customer_id" AND t3."rep_id" IN ($1::int8)
    WHERE EXISTS (SELECT 1
      FROM "customer" t4
      WHERE t4."id" = t2."customer_id" AND t4."rep_id" IN ($2::int8)) AND t2."deleted_at" IS NULL LIMIT 10001) t1;
  -- [101,101]

-- clerk: a condition on children has their rule
SELECT count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" IN ($1::int8) AND EXISTS (SELECT 1
      FROM "invoice" t3
      WHERE EXISTS (SELECT 1
        FROM "customer" t4
        WHERE t4."id" = t3."customer_id" AND t4."rep_id" IN ($2::int8)) AND t3."deleted_at" IS NULL AND t3."total" > $3::numeric AND t2."id" = t3."customer_id")) t1 LIMIT 51;
  -- [101,101,"9.5"]

-- clerk: not_exists sees only the caller's children
SELECT count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" IN ($1::int8) AND NOT (EXISTS (SELECT 1
        FROM "invoice" t3
        WHERE EXISTS (SELECT 1
          FROM "customer" t4
          WHERE t4."id" = t3."customer_id" AND t4."rep_id" IN ($2::int8)) AND t3."deleted_at" IS NULL AND t3."total" > $3::numeric AND t3."due" IS NULL AND t2."id" = t3."customer_id"))) t1 LIMIT 51;
  -- [101,101,"9.5"]

-- clerk: exists on a parent is no join
SELECT count(*)
  FROM (SELECT 1
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" IN ($1::int8)) AND t2."deleted_at" IS NULL AND EXISTS (SELECT 1
      FROM "customer" t4
      WHERE t4."rep_id" IN ($2::int8) AND t4."name" IS NULL AND t4."id" = t2."customer_id")) t1 LIMIT 51;
  -- [101,101]

-- clerk: having divides nothing
SELECT t1.postern_0, sum(t1.postern_1)::numeric, sum(t1.postern_2)::numeric, count(t1.postern_2)
  FROM (SELECT t2."customer_id" AS postern_0, t2."id" AS postern_1, t2."total" AS postern_2, t2."id" AS postern_3
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" IN ($1::int8)) AND t2."deleted_at" IS NULL) t1
  GROUP BY t1.postern_0
  HAVING sum(t1.postern_3)::numeric > $2::numeric AND (sum(t1.postern_2)::numeric <= ($3::numeric * (count(t1.postern_2))::numeric))
  ORDER BY t1.postern_0 NULLS FIRST LIMIT 51;
  -- [101,"10","0.15"]

-- clerk: included children have their rule
SELECT t1."id", t1."id"
  FROM "customer" t1
  WHERE t1."rep_id" IN ($1::int8) AND t1."id" IN ($2::int8) LIMIT 2;
  -- [101,7]
SELECT t1.postern_0, t1.postern_1
  FROM (SELECT t2."id" AS postern_0, t3."total" AS postern_1, row_number() OVER (PARTITION BY t2."id"
      ORDER BY t3."id") AS postern_2
    FROM "customer" t2 JOIN "invoice" t3 ON t2."id" = t3."customer_id"
    WHERE EXISTS (SELECT 1
      FROM "customer" t4
      WHERE t4."id" = t3."customer_id" AND t4."rep_id" IN ($1::int8)) AND t3."deleted_at" IS NULL AND t2."rep_id" IN ($2::int8) AND t2."id" = $3::int8) t1
  WHERE t1.postern_2 <= $4::int8
  ORDER BY t1.postern_2;
  -- [101,101,0,4]

-- clerk: sums by month
SELECT t1.postern_0, sum(t1.postern_1)::numeric, sum(t1.postern_1)::numeric, count(t1.postern_1)
  FROM (SELECT left(to_char((t2."due")::timestamp, 'YYYY-MM-DD'), 7) AS postern_0, t2."total" AS postern_1
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" IN ($1::int8)) AND t2."deleted_at" IS NULL) t1
  GROUP BY t1.postern_0
  ORDER BY sum(t1.postern_1)::numeric DESC NULLS LAST, t1.postern_0 NULLS FIRST LIMIT 51;
  -- [101]

-- clerk: SQL has the rule of each table, and a total order
SELECT min(t1."name"), min(t1."email"), sum((t2."total" * $1::numeric))
  FROM "customer" t1
  LEFT JOIN "invoice" t2 ON t2."deleted_at" IS NULL AND (t2."customer_id" = t1."id")
  WHERE t1."rep_id" IN ($2::int8)
  GROUP BY t1."id"
  ORDER BY t1."id" LIMIT 501;
  -- ["2",101]
-- audits sql of [customer invoice]: SELECT c.name, c.email, sum(i.total * ?) FROM customer c LEFT JOIN invoice i ON i.customer_id = c.id GROUP BY c.id

-- clerk: a test that can fail stays outside the barriers
SELECT t1."id"
  FROM (SELECT 1 AS postern_0, t1."id", t1."total", t1."customer_id"
    FROM "invoice" t1
    WHERE EXISTS (SELECT 1
      FROM "customer" t2
      WHERE t2."id" = t1."customer_id" AND t2."rep_id" IN ($1::int8)) AND t1."deleted_at" IS NULL AND t1."customer_id" IN ($2::int8)
    ORDER BY t1."id" OFFSET 0) t1 JOIN (SELECT 1 AS postern_0, t3."id"
    FROM "customer" t3
    WHERE t3."rep_id" IN ($3::int8) AND t3."id" IN ($4::int8)
    ORDER BY t3."id" OFFSET 0) t3 ON (t3."id" = t1."customer_id")
  WHERE t3."id" IN ($5::int8) AND (round(round($6::numeric, 40) / t1."total", 16) > $7::numeric)
  ORDER BY t1."id" LIMIT 501;
  -- [101,7,101,7,7,"1","2"]
-- audits sql of [invoice customer]: SELECT i.id FROM invoice i JOIN customer c ON c.id = i.customer_id WHERE c.id = ? AND ? / i.total > ?

-- clerk: a saved query
SELECT t1."id", t1."total"
  FROM "invoice" t1
  WHERE EXISTS (SELECT 1
    FROM "customer" t2
    WHERE t2."id" = t1."customer_id" AND t2."rep_id" IN ($1::int8)) AND t1."deleted_at" IS NULL AND t1."due" IN ($2::timestamp) AND t1."total" > $3::numeric
  ORDER BY t1."total" DESC, t1."id" DESC LIMIT 51;
  -- [101,"2025-01-31 00:00:00","500"]
SELECT count(*)
  FROM (SELECT 1
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" IN ($1::int8)) AND t2."deleted_at" IS NULL AND t2."due" IN ($2::timestamp) AND t2."total" > $3::numeric LIMIT 10001) t1;
  -- [101,"2025-01-31 00:00:00","500"]
-- audits query of invoice

-- clerk@north: a create is stamped
INSERT INTO "budget" ("amount", "author_id", "team_id") VALUES ($1, $2, $3) RETURNING "id", "amount", "author_id", "team_id";
  -- [5,101,900]

-- lead: an import is one statement
INSERT INTO "customer" ("rep_id", "region", "name", "email") VALUES ($1, $2, $3, DEFAULT), ($4, $5, DEFAULT, $6) RETURNING "id", "name", "email", "card", "secret", "rep_id", "region";
  -- [102,"east","A",102,"east","b@example.com"]

-- clerk: an update locks its row under the rule
SELECT t1."id", t1."customer_id", t1."total", t1."due", t1."deleted_at"
  FROM "invoice" t1
  WHERE EXISTS (SELECT 1
    FROM "customer" t2
    WHERE t2."id" = t1."customer_id" AND t2."rep_id" IN ($1::int8)) AND t1."deleted_at" IS NULL AND t1."id" IN ($2::int8) LIMIT 2 FOR UPDATE;
  -- [101,7]
UPDATE "invoice" SET "total" = $1, "due" = $2
  WHERE "id" = $3::int8;
  -- ["1.10",null,0]

-- clerk: a soft delete
SELECT t1."id", t1."customer_id", t1."total", t1."due", t1."deleted_at"
  FROM "invoice" t1
  WHERE EXISTS (SELECT 1
    FROM "customer" t2
    WHERE t2."id" = t1."customer_id" AND t2."rep_id" IN ($1::int8)) AND t1."deleted_at" IS NULL AND t1."id" IN ($2::int8) LIMIT 2 FOR UPDATE;
  -- [101,7]
UPDATE "invoice" SET "deleted_at" = $1
  WHERE "id" = $2::int8;
  -- ["2000-01-01 00:00:00",0]

-- clerk: a delete
SELECT t1."id", t1."name", t1."email", t1."card", t1."secret", t1."rep_id", t1."region"
  FROM "customer" t1
  WHERE t1."rep_id" IN ($1::int8) AND t1."id" IN ($2::int8) LIMIT 2 FOR UPDATE;
  -- [101,7]
DELETE
  FROM "customer"
  WHERE "id" = $1::int8;
  -- [0]

-- clerk: update_many finds its rows under the rule, and locks them in order
SELECT t1."id"
  FROM "invoice" t1 JOIN "customer" t2 ON t2."id" = t1."customer_id" AND t2."rep_id" IN ($1::int8)
  WHERE EXISTS (SELECT 1
    FROM "customer" t3
    WHERE t3."id" = t1."customer_id" AND t3."rep_id" IN ($2::int8)) AND t1."deleted_at" IS NULL AND t2."name" IN ($3)
  ORDER BY t1."id" LIMIT 201;
  -- [101,101,"A"]
SELECT t1."id", t1."customer_id", t1."total", t1."due", t1."deleted_at"
  FROM "invoice" t1
  WHERE t1."id" = $1::int8
  ORDER BY t1."id" FOR UPDATE;
  -- [0]
UPDATE "invoice" SET "due" = $1, "total" = $2
  WHERE "id" = $3::int8;
  -- [null,0,0]

-- clerk: delete_many
SELECT t1."id"
  FROM "line" t1
  WHERE EXISTS (SELECT 1
    FROM "invoice" t2
    WHERE t2."id" = t1."invoice_id" AND EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" IN ($1::int8)) AND t2."deleted_at" IS NULL) AND t1."invoice_id" IN ($2::int8)
  ORDER BY t1."id" LIMIT 201;
  -- [101,7]
SELECT t1."id", t1."invoice_id", t1."note"
  FROM "line" t1
  WHERE t1."id" = $1::int8
  ORDER BY t1."id" FOR UPDATE;
  -- [0]
DELETE
  FROM "line"
  WHERE "id" = $1::int8;
  -- [0]

-- clerk: an upsert looks inside the scope
SELECT t1."name", t1."id"
  FROM "customer" t1
  WHERE t1."rep_id" IN ($1::int8) AND t1."name" = $2;
  -- [101,0]
SELECT t1."id", t1."name", t1."email", t1."card", t1."secret", t1."rep_id", t1."region"
  FROM "customer" t1
  WHERE t1."id" = $1::int8
  ORDER BY t1."id" FOR UPDATE;
  -- [0]

