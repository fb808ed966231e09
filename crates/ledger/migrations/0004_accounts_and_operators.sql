-- A revoked key keeps its row, so that a name in the log always means one key.
CREATE TABLE operator_keys (
    name {TEXT} NOT NULL PRIMARY KEY,
    scope {TEXT} NOT NULL,
    created_at {INT} NOT NULL,
    revoked_at {INT},
    digest {TEXT} NOT NULL
) {CLUSTERED};

-- Each process counts its serials from a random start, so nodes write here with no shared lock.
CREATE TABLE operator_log (
    made_at {INT} NOT NULL,
    serial_number {INT} NOT NULL,
    key_name {TEXT} NOT NULL,
    address {TEXT} NOT NULL,
    method {TEXT} NOT NULL,
    path {LONG_TEXT} NOT NULL,
    body {LONG_TEXT},
    status {INT},
    PRIMARY KEY (made_at, serial_number)
) {TABLE};

CREATE INDEX operator_log_by_key ON operator_log (key_name, made_at, serial_number);
