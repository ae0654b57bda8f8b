-- Sample data. Every person and number here is fictional.
-- The visits fall in the two weeks after the day on which the database is made.

INSERT INTO patients (id, first_name, last_name, born, phone, member_id) VALUES
    (1, 'Mia',    'Alvarez', '2016-03-04', '6175550142', '48201937'), -- Mia and Leo are twins
    (2, 'Leo',    'Alvarez', '2016-03-04', '6175550142', '48201945'),
    (3, 'Sofia',  'Alvarez', '2012-07-19', '6175550142', '48173626'),
    (4, 'Noah',   'Chen',    '2014-11-23', '4155550167', '73915284'),
    (5, 'Emma',   'Chen',    '2017-09-08', '4155550167', '73926451'), -- no visit
    (6, 'Amara',  'Okafor',  '2015-01-30', '3125550118', '26483759'), -- two visits
    (7, 'Aiden',  'Novak',   '2013-06-12', '2065550183', '95137462'), -- twins whose names rhyme
    (8, 'Jayden', 'Novak',   '2013-06-12', '2065550183', '95137478'),
    (9, 'Priya',  'Raman',   '2018-05-27', '7735550129', '61842973');

INSERT INTO appointments (patient, start, reason) VALUES
    (1, date(:today, '+1 day',  'weekday 2') || 'T09:00', 'checkup'),
    (2, date(:today, '+1 day',  'weekday 2') || 'T09:30', 'checkup'),
    (3, date(:today, '+1 day',  'weekday 4') || 'T16:00', 'shots'),
    (4, date(:today, '+1 day',  'weekday 3') || 'T10:30', 'follow-up'),
    (6, date(:today, '+1 day',  'weekday 1') || 'T14:00', 'shots'),
    (6, date(:today, '+8 days', 'weekday 4') || 'T11:00', 'checkup'),
    (7, date(:today, '+1 day',  'weekday 5') || 'T15:00', 'checkup'),
    (8, date(:today, '+1 day',  'weekday 5') || 'T15:30', 'checkup'),
    (9, date(:today, '+8 days', 'weekday 1') || 'T08:30', 'checkup');

-- Every half hour from eight to five, Monday to Friday, but not from twelve to one.
WITH RECURSIVE
    weekdays (weekday) AS (VALUES (1), (2), (3), (4), (5)),
    times (time) AS (SELECT '08:00' UNION ALL SELECT strftime('%H:%M', time, '+30 minutes') FROM times WHERE time < '16:30')
INSERT INTO timetable SELECT weekday, time FROM weekdays, times WHERE time NOT LIKE '12:%';

INSERT INTO holidays VALUES ('01-01'), ('07-04'), ('12-25');
