CREATE TABLE repository (id {serial}, name VARCHAR(80), is_private BOOLEAN NOT NULL, owner_id INTEGER);
CREATE TABLE collaborator (user_id INTEGER NOT NULL, repository_id INTEGER NOT NULL, can_write BOOLEAN NOT NULL, PRIMARY KEY (user_id, repository_id));
CREATE TABLE team_user (user_id INTEGER NOT NULL, team_id INTEGER NOT NULL, PRIMARY KEY (user_id, team_id));
CREATE TABLE team_repository (team_id INTEGER NOT NULL, repository_id INTEGER NOT NULL, PRIMARY KEY (team_id, repository_id));
INSERT INTO repository VALUES (1, 'for-all', FALSE, 1), (2, 'ana-alone', TRUE, 1), (3, 'with-ben', TRUE, 1), (4, 'with-crew', TRUE, 1), (5, 'ownerless', TRUE, NULL);
INSERT INTO collaborator VALUES (2, 3, TRUE), (2, 1, FALSE);
INSERT INTO team_user VALUES (3, 7), (4, 8);
INSERT INTO team_repository VALUES (7, 4);
