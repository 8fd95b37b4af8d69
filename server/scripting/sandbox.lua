-- Builds the globals that scripts see. It runs once in each new state, with Lua's own globals, which no
-- script can reach afterwards.
--
-- Lua has no read-only tables, so a script gets an empty proxy for each shared table. Reads fall through its
-- metatable to the contents, and assignments are refused there. The few functions that go around metatables
-- are wrapped. Wrappers end in tail calls, so that errors name the script's line and not one of this file.

local native = ...

local getmetatable, setmetatable, rawget, rawset = getmetatable, setmetatable, rawget, rawset
local next, pairs, pcall, select, tostring, type, error = next, pairs, pcall, select, tostring, type, error
local refuse_raw_change = native.refuse_raw_change

local contents_of = {}

local function read_only(contents, shown_metatable)
    local metatable = {
        __index = contents,
        __newindex = native.refuse_assignment,
        __metatable = shown_metatable or false,
    }
    local proxy = setmetatable({}, metatable)
    contents_of[proxy] = contents
    return proxy, metatable
end

local function strict(contents)
    return setmetatable(contents, { __index = native.refuse_missing_global })
end

local globals = {
    _VERSION = _VERSION,
    assert = assert,
    error = error,
    gcinfo = gcinfo,
    getmetatable = getmetatable,
    ipairs = ipairs,
    loadstring = native.loadstring,
    rawequal = rawequal,
    select = select,
    tonumber = tonumber,
    type = type,
    unpack = unpack,
}

-- Raw access.

local function unless_read_only(change)
    return function(target, ...)
        if contents_of[target] then
            return refuse_raw_change()
        end
        return change(target, ...)
    end
end

globals.rawset = unless_read_only(rawset)
globals.setmetatable = unless_read_only(setmetatable)
table.insert = native.insert

function globals.rawget(source, key)
    return rawget(contents_of[source] or source, key)
end

local function next_of_contents(source, key)
    return next(contents_of[source] or source, key)
end

globals.next = next_of_contents

function globals.pairs(source)
    if contents_of[source] then
        return next_of_contents, source, nil
    end
    return pairs(source)
end

-- Errors.

-- Commands raise tables, but Redis's pcall hands on only their text.
local function with_error_as_text(succeeded, ...)
    if not succeeded and type((...)) == "table" and type(rawget((...), "err")) == "string" then
        return false, rawget((...), "err")
    end
    return succeeded, ...
end

function globals.pcall(...)
    return with_error_as_text(pcall(...))
end

-- The handler runs after the stack has unwound. Inside the watchdog's hook nothing could stop it.
local function with_error_handled(handler, succeeded, ...)
    if succeeded then
        return true, ...
    end
    return false, (select(2, pcall(handler, (...))))
end

function globals.xpcall(body, handler)
    return with_error_handled(handler, pcall(body))
end

-- The watchdog sees only Lua instructions, so built-in functions must not call each other directly.

function globals.tostring(value)
    return tostring(value)
end

local function with_lua_body(make_coroutine)
    return function(body)
        if type(body) ~= "function" then
            return make_coroutine(body)
        end
        return make_coroutine(function(...)
            return body(...)
        end)
    end
end

coroutine.create = with_lua_body(coroutine.create)
coroutine.wrap = with_lua_body(coroutine.wrap)

-- Settings of the collector would outlast the script, so only these requests have an effect.
local collectgarbage = collectgarbage
local fixed_answers = { stop = 0, restart = 0, setpause = 200, setstepmul = 200 }

function globals.collectgarbage(request, ...)
    if fixed_answers[request] then
        return fixed_answers[request]
    end
    return collectgarbage(request, ...)
end

-- Where LuaJIT's libraries are not Lua 5.1's.

local concat, rep, tohex, tobit = table.concat, string.rep, bit.tohex, bit.tobit
local log, min, max = math.log, math.min, math.max

function globals.load(read_piece, chunk_name)
    local pieces = {}
    repeat
        local succeeded, piece = pcall(read_piece)
        if not succeeded then
            return nil, piece
        elseif piece ~= nil and type(piece) ~= "string" then
            return nil, "reader function must return a string"
        end
        pieces[#pieces + 1] = piece
    until piece == nil or piece == ""
    return native.loadstring(concat(pieces), chunk_name or "=(load)")
end

function string.rep(text, count)
    return rep(text, count)
end

function math.log(number)
    return log(number)
end

function bit.tohex(number, digits)
    return tohex(number, max(-8, min(8, tobit(digits or 8))))
end

function table.setn()
    error("'setn' is obsolete", 2)
end

string.gfind = string.gmatch
math.mod = math.fmod
math.random = native.random
math.randomseed = native.randomseed
table.move = nil
coroutine.isyieldable = nil

-- Sealing.

local libraries = {
    bit = bit,
    cjson = native.cjson,
    cmsgpack = native.cmsgpack,
    coroutine = coroutine,
    math = math,
    os = { clock = native.clock },
    redis = native.api.redis,
    server = native.api.server,
    string = string,
    struct = native.struct,
    table = table,
}
for name, library in pairs(libraries) do
    globals[name] = read_only(library)
end

local loading_globals = {}
for name, library in pairs(native.loading_api or {}) do
    loading_globals[name] = read_only(strict(library))
end

getmetatable("").__metatable = read_only({ __index = globals.string })

local view, view_metatable = read_only(globals, (read_only({ __index = native.refuse_missing_global })))
globals._G = view

return strict(globals), strict(loading_globals), view_metatable, view
