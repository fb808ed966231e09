-- One row. Its random id keeps two deployments apart on a shared Redis or RabbitMQ, and nodes lock it to take leases.
CREATE TABLE ledger_identity (
    only_row {INT} NOT NULL PRIMARY KEY,
    id {TEXT} NOT NULL
) {TABLE};

CREATE TABLE nodes (
    id {INT} NOT NULL PRIMARY KEY,
    holder {INT} NOT NULL,
    seen_at {INT} NOT NULL,
    runs_jobs {INT} NOT NULL,
    admin_key_print {TEXT} NOT NULL,
    token_secret_print {TEXT} NOT NULL
) {TABLE};

-- The outcome of each queued claim that made no order of its own.
CREATE TABLE verdicts (
    claim_id {INT} NOT NULL PRIMARY KEY,
    verdict {LONG_TEXT} NOT NULL
) {TABLE};

ALTER TABLE sales ADD COLUMN verdicts {INT} NOT NULL DEFAULT 0;

-- Lets a poll find the sales that changed lately. It is coarse so that most commits leave the index alone.
ALTER TABLE sales ADD COLUMN changed_period {INT} NOT NULL DEFAULT 0;

CREATE INDEX sales_by_change ON sales (changed_period);
