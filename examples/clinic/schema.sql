-- A practice with one calendar. Times are the clinic's own, written like 2019-03-05T15:30.
PRAGMA user_version = 1;

CREATE TABLE patients (
    id               INTEGER PRIMARY KEY,
    first_name       TEXT NOT NULL,
    last_name        TEXT NOT NULL,
    born             TEXT NOT NULL,
    phone            TEXT NOT NULL,        -- ten digits, shared by a family
    member_id        TEXT NOT NULL UNIQUE, -- eight digits
    insurance_number TEXT
);
CREATE INDEX patients_by_phone ON patients (phone);

CREATE TABLE appointments (
    id      INTEGER PRIMARY KEY,
    patient INTEGER NOT NULL REFERENCES patients,
    start   TEXT NOT NULL,
    reason  TEXT NOT NULL,
    status  TEXT NOT NULL DEFAULT 'booked' CHECK (status IN ('booked', 'confirmed', 'cancelled'))
);
CREATE INDEX appointments_by_patient ON appointments (patient, start);
-- Of two callers who race for a time, this lets one win.
CREATE UNIQUE INDEX one_visit_at_a_time ON appointments (start) WHERE status <> 'cancelled';

-- The times at which a visit can start in any week. Sunday is 0.
CREATE TABLE timetable (
    weekday INTEGER NOT NULL,
    time    TEXT NOT NULL,
    PRIMARY KEY (weekday, time)
);

-- Days of every year on which the clinic is closed, written like 12-25.
CREATE TABLE holidays (
    day TEXT PRIMARY KEY
);
