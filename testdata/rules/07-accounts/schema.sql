CREATE TABLE account (id {serial}, name VARCHAR(80), primary_owner_id INTEGER NOT NULL);
CREATE TABLE account_user (id {serial}, user_id INTEGER NOT NULL, account_id INTEGER NOT NULL, role VARCHAR(20) NOT NULL,
  UNIQUE (user_id, account_id), FOREIGN KEY (account_id) REFERENCES account (id));
INSERT INTO account VALUES (1, 'Acme', 1), (2, 'Globex', 4);
INSERT INTO account_user VALUES (1, 1, 1, 'owner'), (2, 2, 1, 'owner'), (3, 3, 1, 'member'), (4, 4, 2, 'owner'), (5, 2, 2, 'member');
