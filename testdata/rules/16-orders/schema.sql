CREATE TABLE orders (id {serial}, status VARCHAR(20) NOT NULL, note VARCHAR(80), total DECIMAL(10,2) NOT NULL, cost DECIMAL(10,2), email VARCHAR(80), agent_id INTEGER);
CREATE TABLE refund (id {serial}, order_id INTEGER NOT NULL, amount DECIMAL(10,2) NOT NULL, FOREIGN KEY (order_id) REFERENCES orders (id));
INSERT INTO orders VALUES (1, 'processing', NULL, 250, 111.11, 'first@one.example', 1), (2, 'processing', NULL, 80, 22.22, 'second@two.example', NULL);
