CREATE TABLE product (id {serial}, company_id INTEGER, name VARCHAR(80));
INSERT INTO product VALUES (1, 1, 'of-first'), (2, 2, 'of-second'), (3, 3, 'of-third'), (4, NULL, 'of-none');
