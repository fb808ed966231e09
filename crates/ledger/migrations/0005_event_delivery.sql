-- Numbers the events from 1, with no gaps. A row gives the position of the last event in one row of `events`.
CREATE TABLE feed (
    last_position {INT} NOT NULL PRIMARY KEY,
    sale_id {TEXT} NOT NULL,
    sale_version {INT} NOT NULL
) {TABLE};

-- Every event of the sale, up to this version, has its position.
CREATE TABLE feed_marks (
    sale_id {TEXT} NOT NULL PRIMARY KEY,
    sale_version {INT} NOT NULL
) {CLUSTERED};

-- A consumer has dealt with every event up to this position.
CREATE TABLE feed_cursors (
    name {TEXT} NOT NULL PRIMARY KEY,
    last_position {INT} NOT NULL
) {CLUSTERED};
