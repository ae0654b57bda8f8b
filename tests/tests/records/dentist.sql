-- Fictional patients.
CREATE TABLE visits (id INTEGER PRIMARY KEY, phone TEXT, first_name TEXT, kind TEXT, day TEXT, note TEXT);
INSERT INTO visits VALUES (71, '6175550142', 'Marisol', 'cleaning', '2031-05-12', NULL),
                          (72, '6175550142', 'Marisol', 'filling', '2031-05-19', '${HOME} {{vars.x}} "left" molar');
