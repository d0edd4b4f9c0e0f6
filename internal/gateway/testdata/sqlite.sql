-- clerk: level own sees its own rows
SELECT +t1."id", +CASE WHEN octet_length(t1."name") > 1000 THEN postern_clip(t1."name", 2000) ELSE t1."name" END, +CASE WHEN octet_length(t1."email") > 160 THEN postern_clip(t1."email", 320) ELSE t1."email" END, +CASE WHEN octet_length(t1."card") > 160 THEN postern_clip(t1."card", 320) ELSE t1."card" END, +t1."id"
  FROM "customer" t1
  WHERE t1."rep_id" = ?
  ORDER BY t1."id" LIMIT 51;
  -- [101]
SELECT +count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" = ? LIMIT 10001) t1;
  -- [101]

-- lead: level unit sees its units' rows, and its own
SELECT +t1."id"
  FROM "customer" t1
  WHERE (t1."region" IN (?, ?) OR t1."rep_id" = ?) AND t1."id" = ? LIMIT 2;
  -- ["east","west",102,7]

-- auditor: level all sees every row
SELECT +t1."id", +CASE WHEN octet_length(t1."name") > 12500 THEN postern_clip(t1."name", 25000) ELSE t1."name" END, +CASE WHEN octet_length(t1."email") > 12500 THEN postern_clip(t1."email", 25000) ELSE t1."email" END, +CASE WHEN octet_length(t1."card") > 12500 THEN postern_clip(t1."card", 25000) ELSE t1."card" END
  FROM "customer" t1
  WHERE t1."id" = ? LIMIT 2;
  -- [7]
-- audits scope-bypass of customer
-- audits pii-read of customer

-- guest: a caller with no id sees no row
SELECT +t1."id"
  FROM "customer" t1
  WHERE 1 = 0 LIMIT 2;
  -- null

-- auditor@north: no level lifts the team
SELECT +t1."id", +t1."amount"
  FROM "budget" t1
  WHERE t1."team_id" = ? AND t1."id" = ? LIMIT 2;
  -- [900,7]
-- audits scope-bypass of budget

-- auditor: a call in no team sees no team's row
SELECT +t1."id", +t1."amount"
  FROM "budget" t1
  WHERE 1 = 0 LIMIT 2;
  -- null
-- audits scope-bypass of budget

-- clerk: via, through a parent that can be deleted
SELECT +t1."id", +t1."invoice_id", +CASE WHEN octet_length(t1."note") > 12500 THEN postern_clip(t1."note", 25000) ELSE t1."note" END
  FROM "line" t1
  WHERE EXISTS (SELECT 1
    FROM "invoice" t2
    WHERE t2."id" = t1."invoice_id" AND EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" = ?) AND likely(t2."deleted_at" IS NULL)) AND t1."id" = ? LIMIT 2;
  -- [101,7]

-- auditor: via at level all keeps rows that have no parent
SELECT +t1."id"
  FROM "line" t1
  WHERE NOT (EXISTS (SELECT 1
      FROM "invoice" t2
      WHERE t2."id" = t1."invoice_id" AND NOT (likely(t2."deleted_at" IS NULL)))) AND t1."id" = ? LIMIT 2;
  -- [7]
-- audits scope-bypass of line

-- clerk: rules on rows and cells
SELECT +t1."id", +(SELECT t1."cost"
    WHERE t1."author_id" = ?), +CASE WHEN octet_length(t1."phone") > 12500 THEN postern_clip(t1."phone", 25000) ELSE t1."phone" END, +CASE WHEN (t1."opened" >= ? AND postern_time(t1."opened") > ?) THEN 1 ELSE 0 END
  FROM "ticket" t1
  WHERE (t1."queue") IN (SELECT t2."queue"
    FROM "agent" t2
    WHERE t2."user_id" = ?) AND (t1."customer_id" IS NULL OR EXISTS (SELECT 1
      FROM "customer" t3
      WHERE (t3."id" = t1."customer_id") AND t3."rep_id" = ?)) AND t1."id" = ? LIMIT 2;
  -- [101,"1999-12-30","1999-12-31 00:00:00.000000000",101,101,7]

-- lead: what the caller decides is folded away
SELECT +t1."id"
  FROM "ticket" t1
  WHERE (t1."customer_id" IS NULL OR EXISTS (SELECT 1
      FROM "customer" t2
      WHERE (t2."id" = t1."customer_id") AND (t2."region" IN (?, ?) OR t2."rep_id" = ?))) AND t1."id" = ? LIMIT 2;
  -- ["east","west",102,7]

-- auditor: level all lifts read_if
SELECT +t1."id", +t1."cost", +CASE WHEN octet_length(t1."phone") > 12500 THEN postern_clip(t1."phone", 25000) ELSE t1."phone" END
  FROM "ticket" t1
  WHERE t1."id" = ? LIMIT 2;
  -- [7]
-- audits scope-bypass of ticket
-- audits pii-read of ticket

-- lead: a withheld cell is NULL in a filter and a sum
SELECT +postern_sum(t1.postern_0)
  FROM (SELECT (SELECT t2."cost"
      WHERE t2."author_id" = ?) AS postern_0
    FROM "ticket" t2
    WHERE (t2."customer_id" IS NULL OR EXISTS (SELECT 1
        FROM "customer" t3
        WHERE (t3."id" = t2."customer_id") AND (t3."region" IN (?, ?) OR t3."rep_id" = ?))) AND ((SELECT t2."cost"
        WHERE t2."author_id" = ?) > ? AND ((SELECT t2."cost"
          WHERE t2."author_id" = ?) <= 9e999 OR NULL))) t1 LIMIT 51;
  -- [102,"east","west",102,102,5,102]

-- clerk: every operator
SELECT +count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" = ? AND t2."name" = ? AND t2."name" NOT IN (?) AND t2."name" < ? AND t2."name" <= ? AND t2."name" > ? AND t2."name" >= ? AND t2."name" IN (?, ?) AND t2."name" NOT IN (?, ?) AND t2."name" BETWEEN ? AND ? AND t2."name" LIKE ? ESCAPE '!' AND t2."name" LIKE ? ESCAPE '!' AND t2."name" LIKE ? ESCAPE '!' AND t2."name" IS NULL AND t2."name" IS NOT NULL) t1 LIMIT 51;
  -- [101,"a_%","a_%","a_%","a_%","a_%","a_%","a_%","z","a_%","z","a_%","z","a_%","%a!_!%%","a!_!%%"]

-- clerk: any stays inside the rule
SELECT +count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" = ? AND t2."card" = ? AND (t2."id" = ? OR t2."name" IS NULL)) t1 LIMIT 51;
  -- [101,"4111",1]

-- clerk: a joined parent has its own rule
SELECT +t1."total", +CASE WHEN octet_length(t2."name") > 10000 THEN postern_clip(t2."name", 20000) ELSE t2."name" END, +CASE WHEN octet_length(t2."name") > 160 THEN postern_clip(t2."name", 320) ELSE t2."name" END, +t1."due", +t1."id"
  FROM "invoice" t1
  LEFT JOIN "customer" t2 ON t2."id" = t1."customer_id" AND t2."rep_id" = ?
  WHERE EXISTS (SELECT 1
    FROM "customer" t3
    WHERE t3."id" = t1."customer_id" AND t3."rep_id" = ?) AND likely(t1."deleted_at" IS NULL)
  ORDER BY t2."name" DESC, t1."due", t1."id" LIMIT 6;
  -- [101,101]
SELECT +count(*)
  FROM (SELECT 1
    FROM "invoice" t2
    LEFT JOIN "customer" t3 ON t3."id" = t2."customer_id" AND t3."rep_id" = ?
    WHERE EXISTS (SELECT 1
      FROM "customer" t4
      WHERE t4."id" = t2."customer_id" AND t4."rep_id" = ?) AND likely(t2."deleted_at" IS NULL) LIMIT 10001) t1;
  -- [101,101]

-- clerk: a condition on children has their rule
SELECT +count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" = ? AND EXISTS (SELECT 1
      FROM "invoice" t3
      WHERE EXISTS (SELECT 1
        FROM "customer" t4
        WHERE t4."id" = t3."customer_id" AND t4."rep_id" = ?) AND likely(t3."deleted_at" IS NULL) AND (t3."total" > ? AND (t3."total" <= 9e999 OR NULL)) AND t2."id" = t3."customer_id")) t1 LIMIT 51;
  -- [101,101,{"real":"9.5"}]

-- clerk: not_exists sees only the caller's children
SELECT +count(*)
  FROM (SELECT 1
    FROM "customer" t2
    WHERE t2."rep_id" = ? AND NOT (EXISTS (SELECT 1
        FROM "invoice" t3
        WHERE EXISTS (SELECT 1
          FROM "customer" t4
          WHERE t4."id" = t3."customer_id" AND t4."rep_id" = ?) AND likely(t3."deleted_at" IS NULL) AND (t3."total" > ? AND (t3."total" <= 9e999 OR NULL)) AND t3."due" IS NULL AND t2."id" = t3."customer_id"))) t1 LIMIT 51;
  -- [101,101,{"real":"9.5"}]

-- clerk: exists on a parent is no join
SELECT +count(*)
  FROM (SELECT 1
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" = ?) AND likely(t2."deleted_at" IS NULL) AND EXISTS (SELECT 1
      FROM "customer" t4
      WHERE t4."rep_id" = ? AND t4."name" IS NULL AND t4."id" = t2."customer_id")) t1 LIMIT 51;
  -- [101,101]

-- clerk: having divides nothing
SELECT +t1.postern_0, +postern_sum(t1.postern_1), +postern_sum(t1.postern_2), +count(t1.postern_2)
  FROM (SELECT t2."customer_id" AS postern_0, t2."id" AS postern_1, t2."total" AS postern_2, t2."id" AS postern_3
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" = ?) AND likely(t2."deleted_at" IS NULL)) t1
  GROUP BY t1.postern_0
  HAVING postern_sum(t1.postern_3) COLLATE postern_number > ? AND (postern_sum(t1.postern_2) COLLATE postern_number <= postern_call(7, ?, postern_call(20, count(t1.postern_2))) COLLATE postern_number)
  ORDER BY t1.postern_0 LIMIT 51;
  -- [101,"10","0.15"]

-- clerk: included children have their rule
SELECT +t1."id", +t1."id"
  FROM "customer" t1
  WHERE t1."rep_id" = ? AND t1."id" = ? LIMIT 2;
  -- [101,7]
SELECT +t1.postern_0, +t1.postern_1
  FROM (SELECT t2."id" AS postern_0, t3."total" AS postern_1, row_number() OVER (PARTITION BY t2."id"
      ORDER BY t3."id") AS postern_2
    FROM "customer" t2 JOIN "invoice" t3 ON t2."id" = t3."customer_id"
    WHERE EXISTS (SELECT 1
      FROM "customer" t4
      WHERE t4."id" = t3."customer_id" AND t4."rep_id" = ?) AND likely(t3."deleted_at" IS NULL) AND t2."rep_id" = ? AND t2."id" = ?) t1
  WHERE t1.postern_2 <= ?
  ORDER BY t1.postern_2;
  -- [101,101,0,4]

-- clerk: sums by month
SELECT +t1.postern_0, +postern_sum(t1.postern_1), +postern_sum(t1.postern_1), +count(t1.postern_1)
  FROM (SELECT substr(postern_time(t2."due"), 1, 7) AS postern_0, t2."total" AS postern_1
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" = ?) AND likely(t2."deleted_at" IS NULL)) t1
  GROUP BY t1.postern_0
  ORDER BY postern_sum(t1.postern_1) COLLATE postern_number DESC, t1.postern_0 LIMIT 51;
  -- [101]

-- clerk: SQL has the rule of each table, and a total order
SELECT +CASE WHEN octet_length(t1."name") > 160 THEN postern_clip(t1."name", 320) ELSE t1."name" END, +CASE WHEN octet_length(t1."email") > 160 THEN postern_clip(t1."email", 320) ELSE t1."email" END, +postern_sum(postern_call(7, postern_plain(2, t2."total"), ?))
  FROM "customer" t1
  LEFT JOIN "invoice" t2 ON likely(t2."deleted_at" IS NULL) AND (t2."customer_id" = t1."id")
  WHERE t1."rep_id" = ?
  GROUP BY t1."id"
  ORDER BY t1."id" NULLS LAST LIMIT 501;
  -- ["2",101]
-- audits sql of [customer invoice]: SELECT c.name, c.email, sum(i.total * ?) FROM customer c LEFT JOIN invoice i ON i.customer_id = c.id GROUP BY c.id

-- clerk: a test that can fail stays outside the barriers
SELECT +t1."id"
  FROM (SELECT 1 AS postern_0, t1."id", t1."total", t1."customer_id"
    FROM "invoice" t1
    WHERE EXISTS (SELECT 1
      FROM "customer" t2
      WHERE t2."id" = t1."customer_id" AND t2."rep_id" = ?) AND likely(t1."deleted_at" IS NULL) AND t1."customer_id" = ?
    ORDER BY t1."id" LIMIT -1 OFFSET 0) t1 JOIN (SELECT 1 AS postern_0, t3."id"
    FROM "customer" t3
    WHERE t3."rep_id" = ? AND t3."id" = ?
    ORDER BY t3."id" LIMIT -1 OFFSET 0) t3 ON (t3."id" = t1."customer_id")
  WHERE t3."id" = ? AND (postern_call(8, ?, postern_plain(2, t1."total")) COLLATE postern_number > ? COLLATE postern_number)
  ORDER BY t1."id" LIMIT 501;
  -- [101,7,101,7,7,"1","2"]
-- audits sql of [invoice customer]: SELECT i.id FROM invoice i JOIN customer c ON c.id = i.customer_id WHERE c.id = ? AND ? / i.total > ?

-- clerk: a saved query
SELECT +t1."id", +t1."total"
  FROM "invoice" t1
  WHERE EXISTS (SELECT 1
    FROM "customer" t2
    WHERE t2."id" = t1."customer_id" AND t2."rep_id" = ?) AND likely(t1."deleted_at" IS NULL) AND (t1."due" >= ? AND t1."due" < ? AND postern_time(t1."due") = ?) AND (t1."total" > ? AND (t1."total" <= 9e999 OR NULL))
  ORDER BY t1."total" DESC, t1."id" DESC LIMIT 51;
  -- [101,"2025-01-30","2025-02-02","2025-01-31 00:00:00.000000000",500]
SELECT +count(*)
  FROM (SELECT 1
    FROM "invoice" t2
    WHERE EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" = ?) AND likely(t2."deleted_at" IS NULL) AND (t2."due" >= ? AND t2."due" < ? AND postern_time(t2."due") = ?) AND (t2."total" > ? AND (t2."total" <= 9e999 OR NULL)) LIMIT 10001) t1;
  -- [101,"2025-01-30","2025-02-02","2025-01-31 00:00:00.000000000",500]
-- audits query of invoice

-- clerk@north: a create is stamped
INSERT INTO "budget" ("amount", "author_id", "team_id") VALUES (?, ?, ?) RETURNING +"id", +"amount", +"author_id", +"team_id";
  -- [5,101,900]

-- lead: an import is one statement
INSERT INTO "customer" ("rep_id", "region", "name", "email") VALUES (?, ?, ?, ?), (?, ?, ?, ?) RETURNING +"id", +"name", +"email", +"card", +"secret", +"rep_id", +"region";
  -- [102,"east","A",null,102,"east",null,"b@example.com"]

-- clerk: an update locks its row under the rule
SELECT +t1."id", +t1."customer_id", +t1."total", +t1."due", +t1."deleted_at"
  FROM "invoice" t1
  WHERE EXISTS (SELECT 1
    FROM "customer" t2
    WHERE t2."id" = t1."customer_id" AND t2."rep_id" = ?) AND likely(t1."deleted_at" IS NULL) AND t1."id" = ? LIMIT 2;
  -- [101,7]
UPDATE "invoice" SET "total" = ?, "due" = ?
  WHERE "id" = ?;
  -- [{"real":"1.1"},null,0]

-- clerk: a soft delete
SELECT +t1."id", +t1."customer_id", +t1."total", +t1."due", +t1."deleted_at"
  FROM "invoice" t1
  WHERE EXISTS (SELECT 1
    FROM "customer" t2
    WHERE t2."id" = t1."customer_id" AND t2."rep_id" = ?) AND likely(t1."deleted_at" IS NULL) AND t1."id" = ? LIMIT 2;
  -- [101,7]
UPDATE "invoice" SET "deleted_at" = ?
  WHERE "id" = ?;
  -- ["2000-01-01 00:00:00",0]

-- clerk: a delete
SELECT +t1."id", +t1."name", +t1."email", +t1."card", +t1."secret", +t1."rep_id", +t1."region"
  FROM "customer" t1
  WHERE t1."rep_id" = ? AND t1."id" = ? LIMIT 2;
  -- [101,7]
DELETE
  FROM "customer"
  WHERE "id" = ?;
  -- [0]

-- clerk: update_many finds its rows under the rule, and locks them in order
SELECT +t1."id", +t1."customer_id", +t1."total", +t1."due", +t1."deleted_at"
  FROM "invoice" t1 JOIN "customer" t2 ON t2."id" = t1."customer_id" AND t2."rep_id" = ?
  WHERE EXISTS (SELECT 1
    FROM "customer" t3
    WHERE t3."id" = t1."customer_id" AND t3."rep_id" = ?) AND likely(t1."deleted_at" IS NULL) AND t2."name" = ?
  ORDER BY t1."id" LIMIT 201;
  -- [101,101,"A"]
UPDATE "invoice" SET "due" = ?, "total" = ?
  WHERE "id" = ?;
  -- [null,0,0]

-- clerk: delete_many
SELECT +t1."id", +t1."invoice_id", +t1."note"
  FROM "line" t1
  WHERE EXISTS (SELECT 1
    FROM "invoice" t2
    WHERE t2."id" = t1."invoice_id" AND EXISTS (SELECT 1
      FROM "customer" t3
      WHERE t3."id" = t2."customer_id" AND t3."rep_id" = ?) AND likely(t2."deleted_at" IS NULL)) AND t1."invoice_id" = ?
  ORDER BY t1."id" LIMIT 201;
  -- [101,7]
DELETE
  FROM "line"
  WHERE "id" = ?;
  -- [0]

-- clerk: an upsert looks inside the scope
SELECT +t1."name", +t1."id"
  FROM "customer" t1
  WHERE t1."rep_id" = ? AND t1."name" = ?;
  -- [101,0]
SELECT +t1."id", +t1."name", +t1."email", +t1."card", +t1."secret", +t1."rep_id", +t1."region"
  FROM "customer" t1
  WHERE t1."id" = ?
  ORDER BY t1."id";
  -- [0]

