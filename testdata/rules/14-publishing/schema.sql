CREATE TABLE post (id {serial}, author_id INTEGER NOT NULL, status VARCHAR(20) NOT NULL, title VARCHAR(80));
INSERT INTO post VALUES (1, 1, 'published', 'ana-live'), (2, 1, 'draft', 'ana-draft'), (3, 2, 'draft', 'ben-draft'), (4, 2, 'pending', 'ben-pending'), (5, 2, 'published', 'ben-live'),
  (6, 1, 'pending', 'ana-pending');
