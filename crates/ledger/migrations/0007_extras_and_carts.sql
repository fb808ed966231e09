-- A JSON object with the order's gift, discount and delivery, or null for none.
ALTER TABLE orders ADD COLUMN extras {LONG_TEXT};

-- The shipping fee less the discount, or null for none. The audit cannot read JSON.
ALTER TABLE orders ADD COLUMN adjustment {INT};

-- `price` is what the buyer was shown.
CREATE TABLE cart_lines (
    buyer {TEXT} NOT NULL,
    sale_id {TEXT} NOT NULL,
    sku {TEXT} NOT NULL,
    quantity {INT} NOT NULL,
    price {INT} NOT NULL,
    added_at {INT} NOT NULL,
    PRIMARY KEY (buyer, sale_id, sku)
) {CLUSTERED};
