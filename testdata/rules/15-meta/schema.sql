CREATE TABLE post (id {serial}, author_id INTEGER NOT NULL, status VARCHAR(20) NOT NULL);
CREATE TABLE postmeta (id {serial}, post_id INTEGER NOT NULL, meta_key VARCHAR(80), meta_value VARCHAR(80));
INSERT INTO post VALUES (1, 1, 'published'), (2, 1, 'draft');
INSERT INTO postmeta VALUES (1, 1, 'colour', 'shown-colour'), (2, 1, '_edit_lock', 'edit-lock'), (3, 2, 'my_mood', 'draft-mood'), (4, 1, 'x', 'one-letter'), (5, 1, NULL, 'no key');
