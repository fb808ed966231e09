-- An edition is one edit or one import. Its rows in `products` count for nothing until it has a row here.
-- `size` is the number of products that the catalog then holds.
CREATE TABLE product_editions (
    id {INT} NOT NULL PRIMARY KEY,
    version {INT} NOT NULL,
    size {INT} NOT NULL
) {TABLE};

CREATE UNIQUE INDEX product_editions_by_version ON product_editions (version);

-- A product is the row of its newest edition. `body` is JSON, or null once the product is deleted.
CREATE TABLE products (
    edition {INT} NOT NULL,
    sku {TEXT} NOT NULL,
    body {LONG_TEXT},
    PRIMARY KEY (edition, sku)
) {CLUSTERED};

CREATE INDEX products_by_sku ON products (sku, edition);

-- Base64, in parts so small that any statement over many rows stays within MySQL's packet.
CREATE TABLE images (
    name {TEXT} NOT NULL,
    part {INT} NOT NULL,
    base64 {LONG_TEXT} NOT NULL,
    PRIMARY KEY (name, part)
) {TABLE};

-- The imports of lists that are committed, and whose entries have not all been moved to `list_entries` yet.
CREATE TABLE list_imports (
    edition {INT} NOT NULL PRIMARY KEY,
    list {TEXT} NOT NULL,
    version {INT} NOT NULL
) {TABLE};

CREATE TABLE staged_list_entries (
    edition {INT} NOT NULL,
    kind {TEXT} NOT NULL,
    name {TEXT} NOT NULL,
    expires_at {INT},
    note {TEXT},
    PRIMARY KEY (edition, kind, name)
) {CLUSTERED};
