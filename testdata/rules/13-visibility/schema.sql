CREATE TABLE document (id {serial}, team_id INTEGER NOT NULL, user_id INTEGER NOT NULL, visibility VARCHAR(20) NOT NULL, title VARCHAR(80));
INSERT INTO document VALUES (1, 1, 1, 'everyone', 'handbook'), (2, 1, 1, 'managers', 'budget'), (3, 1, 1, 'admins', 'payroll'),
  (4, 1, 3, 'admins', 'cy-secret'), (5, 2, 2, 'managers', 'globex-plan');
