CREATE TABLE member (user_id INTEGER NOT NULL, project_id INTEGER NOT NULL, sees_private_notes BOOLEAN NOT NULL, PRIMARY KEY (user_id, project_id));
CREATE TABLE issue (id {serial}, project_id INTEGER NOT NULL, is_private BOOLEAN NOT NULL, author_id INTEGER NOT NULL);
CREATE INDEX issue_by_project ON issue (project_id);
CREATE TABLE note (id {serial}, issue_id INTEGER NOT NULL, body VARCHAR(80), is_private BOOLEAN NOT NULL DEFAULT FALSE, author_id INTEGER NOT NULL,
  FOREIGN KEY (issue_id) REFERENCES issue (id));
INSERT INTO member VALUES (1, 1, FALSE), (2, 1, FALSE), (3, 1, TRUE), (1, 2, TRUE);
INSERT INTO issue VALUES (1, 1, FALSE, 1), (2, 1, TRUE, 2), (3, 2, FALSE, 1);
INSERT INTO note VALUES (1, 1, 'plain', FALSE, 2), (2, 1, 'by-ana', TRUE, 1), (3, 1, 'by-ben', TRUE, 2), (4, 2, 'on-private', FALSE, 2), (5, 3, 'far-away', TRUE, 2);
