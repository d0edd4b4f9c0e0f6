CREATE TABLE post (id {serial}, author_id INTEGER NOT NULL, visibility VARCHAR(20) NOT NULL, body VARCHAR(80));
CREATE TABLE mention (user_id INTEGER NOT NULL, post_id INTEGER NOT NULL, PRIMARY KEY (user_id, post_id));
CREATE TABLE follow (follower_id INTEGER NOT NULL, author_id INTEGER NOT NULL, PRIMARY KEY (follower_id, author_id));
CREATE TABLE block (blocker_id INTEGER NOT NULL, blocked_id INTEGER NOT NULL, PRIMARY KEY (blocker_id, blocked_id));
INSERT INTO post VALUES (1, 1, 'public', 'to-all'), (2, 1, 'followers', 'to-followers'), (3, 1, 'direct', 'to-cy'), (4, 1, 'direct', 'to-self'), (5, 4, 'public', 'from-dee');
INSERT INTO mention VALUES (3, 3), (4, 3);
INSERT INTO follow VALUES (2, 1), (4, 1), (1, 3);
INSERT INTO block VALUES (1, 4);
