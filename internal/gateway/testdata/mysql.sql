-- clerk: level own sees its own rows
SELECT t1.`id`, t1.`name`, t1.`email`, t1.`card`, t1.`id`
  FROM `customer` t1
  WHERE t1.`rep_id` = ?
  ORDER BY t1.`id` LIMIT 51;
  -- [101]
SELECT count(*)
  FROM (SELECT 1
    FROM `customer` t2
    WHERE t2.`rep_id` = ? LIMIT 10001) t1;
  -- [101]

-- lead: level unit sees its units' rows, and its own
SELECT t1.`id`
  FROM `customer` t1
  WHERE ((t1.`region` IN (?, ?) AND CAST(CONVERT(t1.`region` USING utf8mb4) AS BINARY) IN (?, ?)) OR t1.`rep_id` = ?) AND t1.`id` = ? LIMIT 2;
  -- ["east","west","east","west",102,7]

-- auditor: level all sees every row
SELECT t1.`id`, t1.`name`, t1.`email`, t1.`card`
  FROM `customer` t1
  WHERE t1.`id` = ? LIMIT 2;
  -- [7]
-- audits scope-bypass of customer
-- audits pii-read of customer

-- guest: a caller with no id sees no row
SELECT t1.`id`
  FROM `customer` t1
  WHERE 1 = 0 LIMIT 2;
  -- null

-- auditor@north: no level lifts the team
SELECT t1.`id`, t1.`amount`
  FROM `budget` t1
  WHERE t1.`team_id` = ? AND t1.`id` = ? LIMIT 2;
  -- [900,7]
-- audits scope-bypass of budget

-- auditor: a call in no team sees no team's row
SELECT t1.`id`, t1.`amount`
  FROM `budget` t1
  WHERE 1 = 0 LIMIT 2;
  -- null
-- audits scope-bypass of budget

-- clerk: via, through a parent that can be deleted
SELECT t1.`id`, t1.`invoice_id`, IF(OCTET_LENGTH(t1.`note`) > 25000, CONCAT(LEFT(t1.`note`, 25000), RIGHT(t1.`note`, 4), LPAD(OCTET_LENGTH(t1.`note`), 10, ' ')), t1.`note`)
  FROM `line` t1
  WHERE EXISTS (SELECT 1
    FROM `invoice` t2
    WHERE t2.`id` = t1.`invoice_id` AND EXISTS (SELECT 1
      FROM `customer` t3
      WHERE t3.`id` = t2.`customer_id` AND t3.`rep_id` = ?) AND t2.`deleted_at` IS NULL) AND t1.`id` = ? LIMIT 2;
  -- [101,7]

-- auditor: via at level all keeps rows that have no parent
SELECT t1.`id`
  FROM `line` t1
  WHERE NOT (EXISTS (SELECT 1
      FROM `invoice` t2
      WHERE t2.`id` = t1.`invoice_id` AND NOT (t2.`deleted_at` IS NULL))) AND t1.`id` = ? LIMIT 2;
  -- [7]
-- audits scope-bypass of line

-- clerk: rules on rows and cells
SELECT t1.`id`, CASE WHEN t1.`author_id` = ? THEN t1.`cost` END, t1.`phone`, CASE WHEN t1.`opened` > ? THEN 1 ELSE 0 END
  FROM `ticket` t1
  WHERE (CAST((CONVERT(t1.`queue` USING utf8mb4) COLLATE utf8mb4_bin) AS BINARY)) IN (SELECT CAST((CONVERT(t2.`queue` USING utf8mb4) COLLATE utf8mb4_bin) AS BINARY)
    FROM `agent` t2
    WHERE t2.`user_id` = ?) AND (t1.`customer_id` IS NULL OR EXISTS (SELECT 1
      FROM `customer` t3
      WHERE (t3.`id` = t1.`customer_id`) AND t3.`rep_id` = ?)) AND t1.`id` = ? LIMIT 2;
  -- [101,"1999-12-31 00:00:00",101,101,7]

-- lead: what the caller decides is folded away
SELECT t1.`id`
  FROM `ticket` t1
  WHERE (t1.`customer_id` IS NULL OR EXISTS (SELECT 1
      FROM `customer` t2
      WHERE (t2.`id` = t1.`customer_id`) AND ((t2.`region` IN (?, ?) AND CAST(CONVERT(t2.`region` USING utf8mb4) AS BINARY) IN (?, ?)) OR t2.`rep_id` = ?))) AND t1.`id` = ? LIMIT 2;
  -- ["east","west","east","west",102,7]

-- auditor: level all lifts read_if
SELECT t1.`id`, t1.`cost`, t1.`phone`
  FROM `ticket` t1
  WHERE t1.`id` = ? LIMIT 2;
  -- [7]
-- audits scope-bypass of ticket
-- audits pii-read of ticket

-- lead: a withheld cell is NULL in a filter and a sum
SELECT SUM(t1.postern_0)
  FROM (SELECT CASE WHEN t2.`author_id` = ? THEN t2.`cost` END AS postern_0
    FROM `ticket` t2
    WHERE (t2.`customer_id` IS NULL OR EXISTS (SELECT 1
        FROM `customer` t3
        WHERE (t3.`id` = t2.`customer_id`) AND ((t3.`region` IN (?, ?) AND CAST(CONVERT(t3.`region` USING utf8mb4) AS BINARY) IN (?, ?)) OR t3.`rep_id` = ?))) AND CASE WHEN t2.`author_id` = ? THEN t2.`cost` END > CAST(? AS DECIMAL(65, 2))) t1 LIMIT 51;
  -- [102,"east","west","east","west",102,102,"5.00"]

-- clerk: every operator
SELECT count(*)
  FROM (SELECT 1
    FROM `customer` t2
    WHERE t2.`rep_id` = ? AND (t2.`name` = ? AND CAST(CONVERT(t2.`name` USING utf8mb4) AS BINARY) = ?) AND (CAST(CONVERT(t2.`name` USING utf8mb4) AS BINARY) NOT IN (?)) AND t2.`name` < ? AND t2.`name` <= ? AND t2.`name` > ? AND t2.`name` >= ? AND (t2.`name` IN (?, ?) AND CAST(CONVERT(t2.`name` USING utf8mb4) AS BINARY) IN (?, ?)) AND (CAST(CONVERT(t2.`name` USING utf8mb4) AS BINARY) NOT IN (?, ?)) AND (t2.`name` >= ? AND t2.`name` <= ?) AND LOWER(CONVERT(t2.`name` USING utf8mb4)) COLLATE utf8mb4_bin LIKE ? ESCAPE '!' AND LOWER(CONVERT(t2.`name` USING utf8mb4)) COLLATE utf8mb4_bin LIKE ? ESCAPE '!' AND LOWER(CONVERT(t2.`name` USING utf8mb4)) COLLATE utf8mb4_bin LIKE ? ESCAPE '!' AND t2.`name` IS NULL AND t2.`name` IS NOT NULL) t1 LIMIT 51;
  -- [101,"a_%","a_%","a_%","a_%","a_%","a_%","a_%","a_%","z","a_%","z","a_%","z","a_%","z","a_%","%a!_!%%","a!_!%%"]

-- clerk: any stays inside the rule
SELECT count(*)
  FROM (SELECT 1
    FROM `customer` t2
    WHERE t2.`rep_id` = ? AND (t2.`card` = ? AND CAST(CONVERT(t2.`card` USING utf8mb4) AS BINARY) = ?) AND (t2.`id` = ? OR t2.`name` IS NULL)) t1 LIMIT 51;
  -- [101,"4111","4111",1]

-- clerk: a joined parent has its own rule
SELECT t1.`total`, t2.`name`, t2.`name`, t1.`due`, t1.`id`
  FROM `invoice` t1
  LEFT JOIN `customer` t2 ON t2.`id` = t1.`customer_id` AND t2.`rep_id` = ?
  WHERE EXISTS (SELECT 1
    FROM `customer` t3
    WHERE t3.`id` = t1.`customer_id` AND t3.`rep_id` = ?) AND t1.`deleted_at` IS NULL
  ORDER BY t2.`name` DESC, t1.`due`, t1.`id` LIMIT 6;
  -- [101,101]
SELECT count(*)
  FROM (SELECT 1
    FROM `invoice` t2
    LEFT JOIN `customer` t3 ON t3.`id` = t2.`customer_id` AND t3.`rep_id` = ?
    WHERE EXISTS (SELECT 1
      FROM `customer` t4
      WHERE t4.`id` = t2.`customer_id` AND t4.`rep_id` = ?) AND t2.`deleted_at` IS NULL LIMIT 10001) t1;
  -- [101,101]

-- clerk: a condition on children has their rule
SELECT count(*)
  FROM (SELECT 1
    FROM `customer` t2
    WHERE t2.`rep_id` = ? AND EXISTS (SELECT 1
      FROM `invoice` t3
      WHERE EXISTS (SELECT 1
        FROM `customer` t4
        WHERE t4.`id` = t3.`customer_id` AND t4.`rep_id` = ?) AND t3.`deleted_at` IS NULL AND t3.`total` > CAST(? AS DECIMAL(65, 2)) AND t2.`id` = t3.`customer_id`)) t1 LIMIT 51;
  -- [101,101,"9.50"]

-- clerk: not_exists sees only the caller's children
SELECT count(*)
  FROM (SELECT 1
    FROM `customer` t2
    WHERE t2.`rep_id` = ? AND NOT (EXISTS (SELECT 1
        FROM `invoice` t3
        WHERE EXISTS (SELECT 1
          FROM `customer` t4
          WHERE t4.`id` = t3.`customer_id` AND t4.`rep_id` = ?) AND t3.`deleted_at` IS NULL AND t3.`total` > CAST(? AS DECIMAL(65, 2)) AND t3.`due` <=> NULL AND t2.`id` = t3.`customer_id`))) t1 LIMIT 51;
  -- [101,101,"9.50"]

-- clerk: exists on a parent is no join
SELECT count(*)
  FROM (SELECT 1
    FROM `invoice` t2
    WHERE EXISTS (SELECT 1
      FROM `customer` t3
      WHERE t3.`id` = t2.`customer_id` AND t3.`rep_id` = ?) AND t2.`deleted_at` IS NULL AND EXISTS (SELECT 1
      FROM `customer` t4
      WHERE t4.`rep_id` = ? AND t4.`name` IS NULL AND t4.`id` = t2.`customer_id`)) t1 LIMIT 51;
  -- [101,101]

-- clerk: having divides nothing
SELECT t1.postern_0, SUM(t1.postern_1), SUM(t1.postern_2), count(t1.postern_2)
  FROM (SELECT t2.`customer_id` AS postern_0, t2.`id` AS postern_1, t2.`total` AS postern_2, t2.`id` AS postern_3
    FROM `invoice` t2
    WHERE EXISTS (SELECT 1
      FROM `customer` t3
      WHERE t3.`id` = t2.`customer_id` AND t3.`rep_id` = ?) AND t2.`deleted_at` IS NULL) t1
  GROUP BY t1.postern_0
  HAVING SUM(t1.postern_3) > ? AND (COALESCE(SUM(t1.postern_2)) <= (CAST(? AS DECIMAL(65, 2)) * CAST(count(t1.postern_2) AS DECIMAL(20, 0))))
  ORDER BY t1.postern_0 LIMIT 51;
  -- [101,10,"0.15"]

-- clerk: included children have their rule
SELECT t1.`id`, t1.`id`
  FROM `customer` t1
  WHERE t1.`rep_id` = ? AND t1.`id` = ? LIMIT 2;
  -- [101,7]
SELECT t1.postern_0, t1.postern_1
  FROM (SELECT t2.`id` AS postern_0, t3.`total` AS postern_1, row_number() OVER (PARTITION BY t2.`id`
      ORDER BY t3.`id`) AS postern_2
    FROM `customer` t2 JOIN `invoice` t3 ON t2.`id` = t3.`customer_id`
    WHERE EXISTS (SELECT 1
      FROM `customer` t4
      WHERE t4.`id` = t3.`customer_id` AND t4.`rep_id` = ?) AND t3.`deleted_at` IS NULL AND t2.`rep_id` = ? AND t2.`id` = ?) t1
  WHERE t1.postern_2 <= ?
  ORDER BY t1.postern_2;
  -- [101,101,0,4]

-- clerk: sums by month
SELECT t1.postern_0, SUM(t1.postern_1), SUM(t1.postern_1), count(t1.postern_1)
  FROM (SELECT LEFT(t2.`due`, 7) AS postern_0, t2.`total` AS postern_1
    FROM `invoice` t2
    WHERE EXISTS (SELECT 1
      FROM `customer` t3
      WHERE t3.`id` = t2.`customer_id` AND t3.`rep_id` = ?) AND t2.`deleted_at` IS NULL) t1
  GROUP BY t1.postern_0
  ORDER BY SUM(t1.postern_1) DESC, t1.postern_0 LIMIT 51;
  -- [101]

-- clerk: SQL has the rule of each table, and a total order
SELECT min(t1.`name`), min(t1.`email`), SUM((t2.`total` * CAST(? AS DECIMAL(65, 0))))
  FROM `customer` t1
  LEFT JOIN `invoice` t2 ON t2.`deleted_at` IS NULL AND (t2.`customer_id` = t1.`id`)
  WHERE t1.`rep_id` = ?
  GROUP BY t1.`id`
  ORDER BY (t1.`id` IS NULL), t1.`id` LIMIT 501;
  -- ["2",101]
-- audits sql of [customer invoice]: SELECT c.name, c.email, sum(i.total * ?) FROM customer c LEFT JOIN invoice i ON i.customer_id = c.id GROUP BY c.id

-- clerk: a test that can fail stays outside the barriers
SELECT t1.`id`
  FROM (SELECT 1 AS postern_0, t1.`id`, t1.`total`, t1.`customer_id`
    FROM `invoice` t1
    WHERE EXISTS (SELECT 1
      FROM `customer` t2
      WHERE t2.`id` = t1.`customer_id` AND t2.`rep_id` = ?) AND t1.`deleted_at` IS NULL AND t1.`customer_id` = ?
    ORDER BY t1.`id` LIMIT 9223372036854775807) t1 JOIN (SELECT 1 AS postern_0, t3.`id`
    FROM `customer` t3
    WHERE t3.`rep_id` = ? AND t3.`id` = ?
    ORDER BY t3.`id` LIMIT 9223372036854775807) t3 ON (t3.`id` = t1.`customer_id`)
  WHERE t3.`id` = ? AND (IF(~0 + (t1.`total` = 0 AND CAST(? AS DECIMAL(65, 0)) IS NOT NULL), ROUND(CAST(CAST(? AS DECIMAL(65, 0)) AS DECIMAL(65, 30)) / t1.`total`, 16), NULL) > CAST(? AS DECIMAL(65, 0)))
  ORDER BY t1.`id` LIMIT 501;
  -- [101,7,101,7,7,"1","1","2"]
-- audits sql of [invoice customer]: SELECT i.id FROM invoice i JOIN customer c ON c.id = i.customer_id WHERE c.id = ? AND ? / i.total > ?

-- clerk: a saved query
SELECT t1.`id`, t1.`total`
  FROM `invoice` t1
  WHERE EXISTS (SELECT 1
    FROM `customer` t2
    WHERE t2.`id` = t1.`customer_id` AND t2.`rep_id` = ?) AND t1.`deleted_at` IS NULL AND t1.`due` = ? AND t1.`total` > CAST(? AS DECIMAL(65, 2))
  ORDER BY t1.`total` DESC, t1.`id` DESC LIMIT 51;
  -- [101,"2025-01-31","500.00"]
SELECT count(*)
  FROM (SELECT 1
    FROM `invoice` t2
    WHERE EXISTS (SELECT 1
      FROM `customer` t3
      WHERE t3.`id` = t2.`customer_id` AND t3.`rep_id` = ?) AND t2.`deleted_at` IS NULL AND t2.`due` = ? AND t2.`total` > CAST(? AS DECIMAL(65, 2)) LIMIT 10001) t1;
  -- [101,"2025-01-31","500.00"]
-- audits query of invoice

-- clerk@north: a create is stamped
INSERT INTO `budget` (`amount`, `author_id`, `team_id`) VALUES (?, ?, ?);
  -- [5,101,900]

-- lead: an import is one statement
INSERT INTO `customer` (`rep_id`, `region`, `name`, `email`) VALUES (?, ?, ?, DEFAULT), (?, ?, DEFAULT, ?);
  -- [102,"east","A",102,"east","b@example.com"]

-- clerk: an update locks its row under the rule
SELECT t1.`id`, t1.`customer_id`, t1.`total`, t1.`due`, t1.`deleted_at`
  FROM `invoice` t1
  WHERE EXISTS (SELECT 1
    FROM `customer` t2
    WHERE t2.`id` = t1.`customer_id` AND t2.`rep_id` = ?) AND t1.`deleted_at` IS NULL AND t1.`id` = ? LIMIT 2 FOR UPDATE;
  -- [101,7]
UPDATE `invoice` SET `total` = ?, `due` = ?
  WHERE `id` = ?;
  -- ["1.10",null,0]

-- clerk: a soft delete
SELECT t1.`id`, t1.`customer_id`, t1.`total`, t1.`due`, t1.`deleted_at`
  FROM `invoice` t1
  WHERE EXISTS (SELECT 1
    FROM `customer` t2
    WHERE t2.`id` = t1.`customer_id` AND t2.`rep_id` = ?) AND t1.`deleted_at` IS NULL AND t1.`id` = ? LIMIT 2 FOR UPDATE;
  -- [101,7]
UPDATE `invoice` SET `deleted_at` = ?
  WHERE `id` = ?;
  -- ["2000-01-01 00:00:00",0]

-- clerk: a delete
SELECT t1.`id`, t1.`name`, t1.`email`, t1.`card`, t1.`secret`, t1.`rep_id`, t1.`region`
  FROM `customer` t1
  WHERE t1.`rep_id` = ? AND t1.`id` = ? LIMIT 2 FOR UPDATE;
  -- [101,7]
DELETE
  FROM `customer`
  WHERE `id` = ?;
  -- [0]

-- clerk: update_many finds its rows under the rule, and locks them in order
SELECT t1.`id`
  FROM `invoice` t1 JOIN `customer` t2 ON t2.`id` = t1.`customer_id` AND t2.`rep_id` = ?
  WHERE EXISTS (SELECT 1
    FROM `customer` t3
    WHERE t3.`id` = t1.`customer_id` AND t3.`rep_id` = ?) AND t1.`deleted_at` IS NULL AND (t2.`name` = ? AND CAST(CONVERT(t2.`name` USING utf8mb4) AS BINARY) = ?)
  ORDER BY t1.`id` LIMIT 201;
  -- [101,101,"A","A"]
SELECT t1.`id`, t1.`customer_id`, t1.`total`, t1.`due`, t1.`deleted_at`
  FROM `invoice` t1
  WHERE t1.`id` = ?
  ORDER BY t1.`id` FOR UPDATE;
  -- [0]
UPDATE `invoice` SET `due` = ?, `total` = ?
  WHERE `id` = ?;
  -- [null,0,0]

-- clerk: delete_many
SELECT t1.`id`
  FROM `line` t1
  WHERE EXISTS (SELECT 1
    FROM `invoice` t2
    WHERE t2.`id` = t1.`invoice_id` AND EXISTS (SELECT 1
      FROM `customer` t3
      WHERE t3.`id` = t2.`customer_id` AND t3.`rep_id` = ?) AND t2.`deleted_at` IS NULL) AND t1.`invoice_id` = ?
  ORDER BY t1.`id` LIMIT 201;
  -- [101,7]
SELECT t1.`id`, t1.`invoice_id`, t1.`note`
  FROM `line` t1
  WHERE t1.`id` = ?
  ORDER BY t1.`id` FOR UPDATE;
  -- [0]
DELETE
  FROM `line`
  WHERE `id` = ?;
  -- [0]

-- clerk: an upsert looks inside the scope
SELECT t1.`name`, t1.`id`
  FROM `customer` t1
  WHERE t1.`rep_id` = ? AND t1.`name` = ?;
  -- [101,"0"]
SELECT t1.`id`, t1.`name`, t1.`email`, t1.`card`, t1.`secret`, t1.`rep_id`, t1.`region`
  FROM `customer` t1
  WHERE t1.`id` = ?
  ORDER BY t1.`id` FOR UPDATE;
  -- [0]

