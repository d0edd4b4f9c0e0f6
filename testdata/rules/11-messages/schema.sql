CREATE TABLE inbox_member (user_id INTEGER NOT NULL, inbox_id INTEGER NOT NULL, PRIMARY KEY (user_id, inbox_id));
CREATE TABLE conversation (id {serial}, account_id INTEGER NOT NULL, inbox_id INTEGER NOT NULL);
CREATE TABLE message (id {serial}, conversation_id INTEGER NOT NULL, content VARCHAR(80), sender_id INTEGER NOT NULL, account_id INTEGER NOT NULL,
  inbox_id INTEGER NOT NULL, created_at {datetime} NOT NULL, updated_at {datetime} NOT NULL, FOREIGN KEY (conversation_id) REFERENCES conversation (id));
INSERT INTO inbox_member VALUES (1, 30), (2, 30), (2, 40);
INSERT INTO conversation VALUES (1, 7, 30), (2, 8, 40);
INSERT INTO message VALUES (1, 1, 'hello', 1, 7, 30, '1999-01-01 00:00:00', '1999-01-01 00:00:00');
