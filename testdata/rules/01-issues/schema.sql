CREATE TABLE member (user_id INTEGER NOT NULL, project_id INTEGER NOT NULL, role VARCHAR(20) NOT NULL, PRIMARY KEY (user_id, project_id));
CREATE TABLE issue (id {serial}, project_id INTEGER NOT NULL, subject VARCHAR(80), is_private BOOLEAN NOT NULL DEFAULT FALSE, author_id INTEGER NOT NULL, assignee_id INTEGER);
INSERT INTO member VALUES (1, 1, 'developer'), (2, 1, 'developer'), (3, 1, 'reporter'), (2, 2, 'developer');
INSERT INTO issue VALUES (1, 1, 'open-bug', FALSE, 2, NULL), (2, 1, 'ana-private', TRUE, 1, NULL), (3, 1, 'ben-private', TRUE, 2, NULL),
  (4, 1, 'given-to-cy', TRUE, 2, 3), (5, 1, 'cy-wrote', FALSE, 3, NULL), (6, 2, 'elsewhere', FALSE, 1, 4);
