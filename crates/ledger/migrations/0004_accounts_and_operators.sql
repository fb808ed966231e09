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

-- The mailbox is the address without what its owner can vary at will, such as case and a +tag.
CREATE TABLE accounts (
    id {INT} NOT NULL PRIMARY KEY,
    email {TEXT} NOT NULL,
    language {TEXT} NOT NULL,
    created_at {INT} NOT NULL,
    disabled_at {INT},
    password_hash {TEXT} NOT NULL,
    mailbox {TEXT} NOT NULL
) {TABLE};

CREATE UNIQUE INDEX accounts_by_mailbox ON accounts (mailbox);

-- A mailed code is its id here under a seal, so a copy of the ledger yields none. With a password hash, the row is a
-- registration that is not an account yet. Without, it allows a reset.
CREATE TABLE account_codes (
    id {INT} NOT NULL PRIMARY KEY,
    email {TEXT} NOT NULL,
    language {TEXT} NOT NULL,
    created_at {INT} NOT NULL,
    password_hash {TEXT},
    mailbox {TEXT} NOT NULL
) {TABLE};

CREATE INDEX account_codes_by_mailbox ON account_codes (mailbox);

CREATE INDEX account_codes_by_age ON account_codes (created_at);

-- The subject is one sign-in, or an account for all of its earlier ones.
CREATE TABLE sign_outs (
    subject {INT} NOT NULL PRIMARY KEY,
    version {INT} NOT NULL,
    made_at {INT} NOT NULL,
    account_id {INT} NOT NULL
) {TABLE};

CREATE INDEX sign_outs_by_version ON sign_outs (version);

CREATE INDEX sign_outs_by_account ON sign_outs (account_id);

CREATE INDEX sign_outs_by_age ON sign_outs (made_at);

-- The outbox. A row goes once its mail is sent or given up.
CREATE TABLE mails (
    id {TEXT} NOT NULL PRIMARY KEY,
    recipient {TEXT} NOT NULL,
    language {TEXT} NOT NULL,
    letter {LONG_TEXT} NOT NULL,
    expires_at {INT} NOT NULL,
    attempts {INT} NOT NULL,
    due_at {INT} NOT NULL
) {TABLE};

CREATE INDEX mails_by_due ON mails (due_at);
