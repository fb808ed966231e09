-- One shard of the gate. KEYS[1] maps each item to its permits. KEYS[2] and KEYS[3] hold the notes of this period
-- and of the last: 'b' .. buyer maps to what that buyer waits for, and 'w' .. item to the units waited for in all.
-- ARGV[1] names the operation, ARGV[2] is how long a key lasts in ms, and the rest belong to the operation.
-- Amounts stay strings where they can, since Lua would print a large number with an exponent.
local permits, notes, old_notes = KEYS[1], KEYS[2], KEYS[3]
local life_ms = ARGV[2]
local operations = {}

-- (item, buyer, units, borrowed) for each claim -> 1 if it may go on, or else 0.
-- A second run finds the notes of the first, and so takes nothing.
function operations.take()
    local answers = {}
    for i = 3, #ARGV, 4 do
        local item, buyer, units, borrowed = ARGV[i], 'b' .. ARGV[i + 1], ARGV[i + 2], ARGV[i + 3]
        local left = tonumber(redis.call('HGET', permits, item))
        local answer = 1
        if left and redis.call('HEXISTS', notes, buyer) + redis.call('HEXISTS', old_notes, buyer) == 0 then
            if left + borrowed >= tonumber(units) then
                redis.call('HINCRBY', permits, item, borrowed - units)
                redis.call('HSET', notes, buyer, units .. ' ' .. item)
                redis.call('HINCRBY', notes, 'w' .. item, units)
            else
                answer = 0
                if borrowed ~= '0' then redis.call('HINCRBY', permits, item, borrowed) end
            end
        end
        answers[#answers + 1] = answer
    end
    redis.call('PEXPIRE', notes, life_ms)
    return answers
end

-- (item, units) for each item -> the units that this shard gives up.
function operations.lend()
    local lent = {}
    for i = 3, #ARGV, 2 do
        local units = math.min(tonumber(redis.call('HGET', permits, ARGV[i])) or 0, tonumber(ARGV[i + 1]))
        if units > 0 then redis.call('HINCRBY', permits, ARGV[i], -units) end
        lent[#lent + 1] = units
    end
    return lent
end

-- The buyers who no longer wait. Their permits come back only with a reset.
function operations.settle()
    for i = 3, #ARGV do
        for _, key in ipairs { notes, old_notes } do
            local note = redis.call('HGET', key, 'b' .. ARGV[i])
            if note then
                local units, item = string.match(note, '^(%d+) (.*)$')
                redis.call('HDEL', key, 'b' .. ARGV[i])
                redis.call('HINCRBY', key, 'w' .. item, -units)
            end
        end
    end
    return {}
end

-- Items -> the units waited for.
function operations.waiting()
    local waiting = {}
    for i = 3, #ARGV do
        local field = 'w' .. ARGV[i]
        waiting[i - 2] = (redis.call('HGET', notes, field) or 0) + (redis.call('HGET', old_notes, field) or 0)
    end
    return waiting
end

-- (item, permits) for each item that the gate is to know.
function operations.reset()
    redis.call('DEL', permits)
    for i = 3, #ARGV, 2 do
        redis.call('HSET', permits, ARGV[i], ARGV[i + 1])
    end
    redis.call('PEXPIRE', permits, life_ms)
    return {}
end

return operations[ARGV[1]]()
