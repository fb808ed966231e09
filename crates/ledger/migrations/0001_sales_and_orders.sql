-- Words in braces stand for what differs between databases; sql/dialect.rs spells them out.
-- Times are milliseconds since 1970, money is in minor units, and a flag is 0 or 1.

CREATE TABLE sales (
    id {TEXT} NOT NULL PRIMARY KEY,
    name {LONG_TEXT} NOT NULL,
    currency {TEXT} NOT NULL,
    starts_at {INT} NOT NULL,
    ends_at {INT},
    per_buyer_limit {INT},
    hold_seconds {INT} NOT NULL,
    switch {TEXT} NOT NULL,
    rehearsal {INT} NOT NULL,
    orders_placed {INT} NOT NULL,
    version {INT} NOT NULL,
    created_at {INT} NOT NULL,
    changed_at {INT} NOT NULL
) {CLUSTERED};

CREATE TABLE items (
    sale_id {TEXT} NOT NULL,
    ordinal {INT} NOT NULL,
    sku {TEXT} NOT NULL,
    price {INT} NOT NULL,
    stock {INT},
    held {INT} NOT NULL,
    sold {INT} NOT NULL,
    PRIMARY KEY (sale_id, ordinal),
    CONSTRAINT no_oversell CHECK (held >= 0 AND sold >= 0 AND (stock IS NULL OR held + sold <= stock))
) {CLUSTERED};

CREATE TABLE restocks (
    sale_id {TEXT} NOT NULL,
    idempotency_key {TEXT} NOT NULL,
    sku {TEXT} NOT NULL,
    added {INT} NOT NULL,
    PRIMARY KEY (sale_id, idempotency_key)
) {CLUSTERED};

-- Every index on orders grows at its end, so a batch dirties only a few pages of each.
CREATE TABLE orders (
    id {INT} NOT NULL PRIMARY KEY,
    sale_id {TEXT} NOT NULL,
    sku {TEXT} NOT NULL,
    buyer {TEXT} NOT NULL,
    quantity {INT} NOT NULL,
    price {INT} NOT NULL,
    currency {TEXT} NOT NULL,
    status {TEXT} NOT NULL,
    version {INT} NOT NULL,
    created_at {INT} NOT NULL,
    expires_at {INT},
    metadata {LONG_TEXT},
    checkout_id {INT},
    place {INT} NOT NULL,
    idempotency_key {TEXT},
    restocked {INT} NOT NULL,
    buyer_limit {INT}
) {TABLE};

-- Two writers that both believed they held a sale's lock would collide here.
CREATE UNIQUE INDEX orders_by_place ON orders (sale_id, place);

CREATE INDEX orders_by_hold_end ON orders {HOLD_END_INDEX};

CREATE INDEX orders_by_checkout ON orders {CHECKOUT_INDEX};

-- Finds orders by buyer and by idempotency key; tables/tags.rs explains the runs.
CREATE TABLE order_tags (
    run {INT} NOT NULL,
    tag {INT} NOT NULL,
    order_id {INT} NOT NULL,
    PRIMARY KEY (run, tag, order_id)
) {CLUSTERED};

CREATE TABLE payments (
    checkout_id {INT} NOT NULL,
    reference {TEXT} NOT NULL,
    amount {INT} NOT NULL,
    currency {TEXT} NOT NULL,
    status {TEXT} NOT NULL,
    created_at {INT} NOT NULL,
    PRIMARY KEY (checkout_id, reference)
) {CLUSTERED};

CREATE INDEX payments_due ON payments {DUE_INDEX};

CREATE TABLE refunds (
    checkout_id {INT} NOT NULL,
    reference {TEXT} NOT NULL,
    order_id {INT} NOT NULL,
    payment_reference {TEXT},
    amount {INT} NOT NULL,
    restock {INT} NOT NULL,
    created_at {INT} NOT NULL,
    PRIMARY KEY (checkout_id, reference)
) {CLUSTERED};

-- One row holds, as a JSON array, all that one transaction did to one sale's orders.
CREATE TABLE events (
    sale_id {TEXT} NOT NULL,
    sale_version {INT} NOT NULL,
    happened_at {INT} NOT NULL,
    event_count {INT} NOT NULL,
    changes {LONG_TEXT} NOT NULL,
    PRIMARY KEY (sale_id, sale_version)
) {TABLE};
