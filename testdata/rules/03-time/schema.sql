CREATE TABLE member (user_id INTEGER NOT NULL, project_id INTEGER NOT NULL, role VARCHAR(20) NOT NULL, PRIMARY KEY (user_id, project_id));
CREATE TABLE entry (id {serial}, project_id INTEGER NOT NULL, user_id INTEGER NOT NULL, comment VARCHAR(80), hours DECIMAL(5,2));
INSERT INTO member VALUES (1, 1, 'manager'), (2, 1, 'developer'), (1, 2, 'developer'), (2, 2, 'developer');
INSERT INTO entry VALUES (1, 1, 1, 'ana-first', 1.5), (2, 1, 2, 'ben-first', 2.25), (3, 2, 1, 'ana-second', 4), (4, 2, 2, 'ben-second', 8);
