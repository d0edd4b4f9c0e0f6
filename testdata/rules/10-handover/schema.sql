CREATE TABLE inbox_member (user_id INTEGER NOT NULL, inbox_id INTEGER NOT NULL, PRIMARY KEY (user_id, inbox_id));
CREATE TABLE conversation (id {serial}, inbox_id INTEGER NOT NULL, assignee_id INTEGER, subject VARCHAR(80));
INSERT INTO inbox_member VALUES (1, 1), (2, 1), (3, 2);
INSERT INTO conversation VALUES (1, 1, 1, 'with-ana'), (2, 1, 2, 'with-ben');
