-- wrk script: reads the paths in a file (one a line) in turn. It prints what crowd.lua prints.
-- Usage: wrk -t1 -s paths.lua URL -- PATHS.
local own_path = debug.getinfo(1, "S").source:sub(2)
dofile((own_path:gsub("paths%.lua$", "crowd.lua")))
local requests, last = {}, 0

function init(args)
    for path in io.lines(args[1]) do
        requests[#requests + 1] = "GET " .. path .. " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
    end
end

function request()
    last = last % #requests + 1
    return requests[last]
end
