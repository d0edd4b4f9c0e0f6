CREATE TABLE document (id VARCHAR(36) PRIMARY KEY, user_id INTEGER NOT NULL, title VARCHAR(80), status VARCHAR(20) NOT NULL);
CREATE TABLE recipient (id {serial}, document_id VARCHAR(36) NOT NULL, email VARCHAR(80), token VARCHAR(21) NOT NULL UNIQUE, FOREIGN KEY (document_id) REFERENCES document (id));
INSERT INTO document VALUES ('lease', 1, 'Lease', 'draft'), ('offer', 1, 'Offer', 'pending'), ('blank', 1, 'Blank', 'draft'), ('done', 1, 'Done', 'completed');
INSERT INTO recipient VALUES (1, 'lease', 'a@example.com', 'first-token'), (2, 'offer', 'b@example.com', 'second-token');
