CREATE TABLE product (id {serial}, company_id INTEGER, name VARCHAR(80));
INSERT INTO product VALUES (1, 1, 'of-first'), (2, 2, 'of-second'), (3, 3, 'of-third'), (4, NULL, 'of-none');
CREATE TABLE employee (id {serial}, manager_id INTEGER, name VARCHAR(80));
CREATE INDEX employee_by_manager ON employee (manager_id);
INSERT INTO employee VALUES (1, NULL, 'chief'), (2, 1, 'foreman'), (3, 2, 'fitter'), (4, 1, 'clerk');
