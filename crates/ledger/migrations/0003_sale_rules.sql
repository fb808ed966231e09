CREATE TABLE topics (
    name {TEXT} NOT NULL PRIMARY KEY,
    version {INT} NOT NULL
) {CLUSTERED};

-- A JSON object, or null for none.
ALTER TABLE sales ADD COLUMN rules {LONG_TEXT};
