-- A small shop. Every person, firm and place in it is made up.
CREATE TABLE customers (
  id           INTEGER PRIMARY KEY,
  name         VARCHAR(80) NOT NULL,
  email        VARCHAR(120),
  tier         VARCHAR(10) NOT NULL DEFAULT 'basic',
  portal_token VARCHAR(40),
  rep_id       INTEGER NOT NULL
);
CREATE UNIQUE INDEX customers_by_rep ON customers (rep_id, name);

CREATE TABLE products (
  id    INTEGER PRIMARY KEY,
  name  VARCHAR(80) NOT NULL,
  price DECIMAL(10,2) NOT NULL
);

CREATE TABLE orders (
  id          INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers (id),
  product_id  INTEGER NOT NULL REFERENCES products (id),
  total       DECIMAL(10,2) NOT NULL,
  status      VARCHAR(10) NOT NULL DEFAULT 'open',
  rep_id      INTEGER NOT NULL,
  deleted_at  DATETIME
);
CREATE INDEX orders_by_rep ON orders (rep_id);
CREATE INDEX orders_by_customer ON orders (customer_id);

-- The manifest leaves this table out, so no tool reaches it.
CREATE TABLE suppliers (
  id   INTEGER PRIMARY KEY,
  name VARCHAR(80) NOT NULL,
  city VARCHAR(80)
);

INSERT INTO customers VALUES
  (1, 'Moon Cheese Dairy',   'orders@moon-cheese.example', 'gold',  'sample-secret-1', 1),
  (2, 'Gnome Removals',      'hello@gnomes.example',       'basic', 'sample-secret-2', 1),
  (3, 'Dragon Fire Safety',  'desk@dragon-fire.example',   'basic', 'sample-secret-3', 1),
  (4, 'Atlantis Dry Goods',  'buying@atlantis.example',    'gold',  'sample-secret-4', 2),
  (5, 'Yeti Beach Holidays', 'sun@yeti-beach.example',     'basic', 'sample-secret-5', 2);

INSERT INTO products VALUES
  (1, 'Sky hook', 19.90), (2, 'Tartan paint', 7.25), (3, 'Bottled echo', 120.00);

INSERT INTO orders VALUES
  (1, 1, 3, 240.00, 'open',    1, NULL),
  (2, 1, 1,  19.90, 'shipped', 1, NULL),
  (3, 2, 2,  14.50, 'open',    1, NULL),
  (4, 3, 3, 120.00, 'open',    1, '2025-03-01 09:30:00'),
  (5, 4, 1,  59.70, 'open',    2, NULL),
  (6, 5, 2,   7.25, 'paid',    2, NULL);

INSERT INTO suppliers VALUES
  (1, 'Cloud Nine Ironworks', 'Upper Nowhere'), (2, 'Echo Valley Bottlers', 'Lower Nowhere');
