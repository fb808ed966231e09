-- A key's time to live is its debt, so it pays itself off, and no node's clock matters.
-- ARGV holds (cost, the most debt) in ms for each key -> each key's debt.
local debts = {}
for i, key in ipairs(KEYS) do
    debts[i] = math.min(math.max(redis.call('PTTL', key), 0) + ARGV[2 * i - 1], tonumber(ARGV[2 * i]))
    if debts[i] > 0 then redis.call('SET', key, '', 'PX', debts[i]) end
end
return debts
