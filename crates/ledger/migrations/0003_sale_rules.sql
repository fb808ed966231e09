CREATE TABLE topics (
    name {TEXT} NOT NULL PRIMARY KEY,
    version {INT} NOT NULL
) {CLUSTERED};

-- A JSON object, or null for none.
ALTER TABLE sales ADD COLUMN rules {LONG_TEXT};

ALTER TABLE sales ADD COLUMN seed {TEXT};

-- Both are JSON objects, or null where the sale has never had such a rule.
ALTER TABLE sales ADD COLUMN admission {LONG_TEXT};

ALTER TABLE sales ADD COLUMN line_state {LONG_TEXT};

ALTER TABLE orders ADD COLUMN address_tag {INT};

-- There is no index by buyer, which would cost each entry a page of its own: nodes keep that in memory.
CREATE TABLE line_entries (
    sale_id {TEXT} NOT NULL,
    number {INT} NOT NULL,
    buyer {TEXT} NOT NULL,
    item {INT} NOT NULL,
    quantity {INT} NOT NULL,
    status {TEXT} NOT NULL,
    attempt {INT} NOT NULL,
    joined_at {INT} NOT NULL,
    turn {INT},
    turn_ends_at {INT},
    note {TEXT},
    last_change {INT} NOT NULL,
    PRIMARY KEY (sale_id, number)
) {CLUSTERED};

CREATE INDEX line_entries_by_change ON line_entries (sale_id, last_change);

-- An entry that is removed stays as one that expired in 1970, so that nodes hear of it.
CREATE TABLE list_entries (
    list {TEXT} NOT NULL,
    kind {TEXT} NOT NULL,
    name {TEXT} NOT NULL,
    expires_at {INT},
    note {TEXT},
    last_change {INT} NOT NULL,
    PRIMARY KEY (list, kind, name)
) {CLUSTERED};

CREATE INDEX list_entries_by_change ON list_entries (last_change);

CREATE TABLE spent_challenges (
    id {INT} NOT NULL PRIMARY KEY
) {TABLE};
