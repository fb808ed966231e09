-- sysbench script: the two textbook ways to sell from one row, a transaction per order.
sysbench.cmdline.options = { method = { "lock or version", "lock" } }

local connection, buyers

function thread_init()
    connection = sysbench.sql.driver():connect()
    buyers = 0
end

local function insert_order()
    buyers = buyers + 1
    local buyer = string.format("%d-%d", sysbench.tid, buyers)
    connection:query("INSERT INTO textbook_orders (item, buyer) VALUES (1, '" .. buyer .. "')")
end

local methods = {}

function methods.lock()
    connection:query "BEGIN"
    assert(tonumber(connection:query_row "SELECT available FROM textbook_stock WHERE item = 1 FOR UPDATE") > 0)
    connection:query "UPDATE textbook_stock SET available = available - 1 WHERE item = 1"
    insert_order()
    connection:query "COMMIT"
end

-- One try. Orders are counted in the table, so a try that loses only costs time.
function methods.version()
    local available, version = connection:query_row "SELECT available, version FROM textbook_stock WHERE item = 1"
    assert(tonumber(available) > 0)
    local take = "UPDATE textbook_stock SET available = available - 1, version = version + 1 WHERE item = 1"
    connection:query "BEGIN"
    local taken
    if sysbench.opt.db_driver == "pgsql" then
        taken = connection:query_row("WITH t AS (" .. take .. " AND version = " .. version .. " RETURNING 1) SELECT COUNT(*) FROM t")
    else
        connection:query(take .. " AND version = " .. version)
        taken = connection:query_row "SELECT ROW_COUNT()"
    end
    if taken == "1" then insert_order() end
    connection:query "COMMIT"
end

function event()
    methods[sysbench.opt.method]()
end
