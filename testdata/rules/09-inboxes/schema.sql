CREATE TABLE inbox_member (user_id INTEGER NOT NULL, inbox_id INTEGER NOT NULL, PRIMARY KEY (user_id, inbox_id));
CREATE TABLE conversation (id {serial}, account_id INTEGER NOT NULL, inbox_id INTEGER NOT NULL, subject VARCHAR(80));
INSERT INTO inbox_member VALUES (2, 1), (1, 3), (2, 3);
INSERT INTO conversation VALUES (1, 1, 1, 'about-sales'), (2, 1, 2, 'about-billing'), (3, 2, 3, 'at-globex'), (4, 2, 4, 'globex-other');
