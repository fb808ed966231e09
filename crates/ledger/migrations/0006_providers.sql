-- An invitation to pay through a provider. A row with a `check_at` is one that a job will ask the provider about.
CREATE TABLE charges (
    checkout_id {INT} NOT NULL,
    number {INT} NOT NULL,
    provider {TEXT} NOT NULL,
    method {TEXT} NOT NULL,
    title {LONG_TEXT} NOT NULL,
    amount {INT} NOT NULL,
    currency {TEXT} NOT NULL,
    status {TEXT} NOT NULL,
    created_at {INT} NOT NULL,
    lapses_at {INT} NOT NULL,
    closes_at {INT} NOT NULL,
    check_at {INT},
    session_id {TEXT},
    transaction_id {TEXT},
    handoff {LONG_TEXT},
    mismatch {TEXT},
    problem {TEXT},
    PRIMARY KEY (checkout_id, number)
) {TABLE};

CREATE INDEX charges_to_check ON charges (provider, check_at);

CREATE INDEX charges_by_problem ON charges (problem);

ALTER TABLE refunds ADD COLUMN status {TEXT} NOT NULL DEFAULT 'succeeded';

-- These are null for a refund that the merchant made.
ALTER TABLE refunds ADD COLUMN transfer_id {TEXT};

ALTER TABLE refunds ADD COLUMN provider {TEXT};

ALTER TABLE refunds ADD COLUMN began_at {INT};

ALTER TABLE refunds ADD COLUMN check_at {INT};

ALTER TABLE refunds ADD COLUMN problem {TEXT};

CREATE INDEX refunds_to_check ON refunds (provider, check_at);

CREATE INDEX refunds_by_problem ON refunds (problem);
