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

-- Every event up to last_position was delivered, was not wanted, or has a row in webhook_deliveries.
CREATE TABLE webhooks (
    id {INT} NOT NULL PRIMARY KEY,
    url {LONG_TEXT} NOT NULL,
    event_types {LONG_TEXT} NOT NULL,
    status {TEXT} NOT NULL,
    secret {TEXT} NOT NULL,
    old_secret {TEXT},
    old_secret_until {INT},
    last_position {INT} NOT NULL,
    revision {INT} NOT NULL,
    rewinds {INT} NOT NULL,
    created_at {INT} NOT NULL
) {TABLE};

-- The log, and the queue of retries: a row has next_attempt_at exactly while it is pending.
CREATE TABLE webhook_deliveries (
    webhook_id {INT} NOT NULL,
    event_position {INT} NOT NULL,
    happened_at {INT} NOT NULL,
    event_type {TEXT} NOT NULL,
    status {TEXT} NOT NULL,
    attempts {INT} NOT NULL,
    attempted_at {INT},
    next_attempt_at {INT},
    response_status {INT},
    failure {LONG_TEXT},
    PRIMARY KEY (webhook_id, event_position)
) {CLUSTERED};

CREATE INDEX webhook_deliveries_by_status ON webhook_deliveries (webhook_id, status, event_position);

CREATE INDEX webhook_deliveries_by_due_time ON webhook_deliveries (webhook_id, next_attempt_at);
