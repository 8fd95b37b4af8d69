#include "server/scripting/lib/search.h"

#include <ctype.h>

#include "server/scripting/lib/pattern.h"
#include "server/scripting/vm.h"
#include "server/scripting/watchdog.h"

/* In a pattern without captures, the whole match stands in for the first. */
static void push_capture(const struct matcher *matcher, int index, struct slice whole)
{
    lua_State *lua = matcher->lua;
    const struct pattern_capture *capture = &matcher->captures[index];
    if (index == 0 && matcher->capture_count == 0)
        vm_push_slice(lua, whole);
    else if (index >= matcher->capture_count)
        luaL_error(lua, "invalid capture index");
    else if (capture->state == CAPTURE_OPEN)
        luaL_error(lua, "unfinished capture");
    else if (capture->state == CAPTURE_POSITION)
        lua_pushinteger(lua, capture->start - matcher->start + 1);
    else
        lua_pushlstring(lua, capture->start, capture->len);
}

static int push_captures(const struct matcher *matcher, struct slice whole)
{
    int count = matcher->capture_count ? matcher->capture_count : 1;
    luaL_checkstack(matcher->lua, count, "too many captures");
    for (int index = 0; index < count; index++)
        push_capture(matcher, index, whole);
    return count;
}

/* The first match from `at` on. Its data is nullptr if there is none. */
static struct slice search(struct matcher *matcher, const char *at, const char *pattern, bool is_anchored)
{
    for (;; at++) {
        const char *end = matcher_try(matcher, at, pattern);
        if (end)
            return (struct slice){at, (size_t)(end - at)};
        if (is_anchored || at == matcher->end)
            return (struct slice){};
    }
}

/* By the third argument, which counts from 1, or back from -1. */
static const char *starting_point(lua_State *lua, struct slice subject)
{
    int64_t len = (int64_t)subject.len, number = vm_number_to_integer(luaL_optnumber(lua, 3, 1));
    int64_t offset = number < 0 ? len + number : number - 1;
    return subject.data + (offset < 0 ? 0 : offset > len ? len : offset);
}

static int push_nil(lua_State *lua)
{
    lua_pushnil(lua);
    return 1;
}

static int string_find(lua_State *lua)
{
    struct slice subject = vm_check_slice(lua, 1), pattern = vm_check_slice(lua, 2), found;
    const char *from = starting_point(lua, subject);
    struct matcher matcher;
    matcher_init(&matcher, lua, subject);
    bool is_plain = lua_toboolean(lua, 4) || !strpbrk(pattern.data, "$%(*+-.?[^");
    bool is_anchored = pattern.data[0] == '^';
    if (is_plain)
        found = (struct slice){memmem(from, (size_t)(matcher.end - from), pattern.data, pattern.len),
                               pattern.len};
    else
        found = search(&matcher, from, pattern.data + is_anchored, is_anchored);
    if (!found.data)
        return push_nil(lua);
    lua_pushinteger(lua, found.data - subject.data + 1);
    lua_pushinteger(lua, found.data + found.len - subject.data);
    return 2 + (is_plain || matcher.capture_count == 0 ? 0 : push_captures(&matcher, found));
}

static int string_match(lua_State *lua)
{
    struct slice subject = vm_check_slice(lua, 1);
    const char *pattern = luaL_checkstring(lua, 2);
    struct matcher matcher;
    matcher_init(&matcher, lua, subject);
    bool is_anchored = pattern[0] == '^';
    struct slice found = search(&matcher, starting_point(lua, subject), pattern + is_anchored, is_anchored);
    return found.data ? push_captures(&matcher, found) : push_nil(lua);
}

/* The upvalues of gmatch's iterator. */
enum { UP_SUBJECT = 1, UP_PATTERN, UP_OFFSET };

static int next_match(lua_State *lua)
{
    struct slice subject = vm_to_slice(lua, lua_upvalueindex(UP_SUBJECT));
    size_t offset = (size_t)lua_tointeger(lua, lua_upvalueindex(UP_OFFSET));
    if (offset > subject.len)
        return 0;
    struct matcher matcher;
    matcher_init(&matcher, lua, subject);
    const char *pattern = lua_tostring(lua, lua_upvalueindex(UP_PATTERN));
    struct slice found = search(&matcher, subject.data + offset, pattern, false);
    if (!found.data)
        return 0;
    lua_pushinteger(lua, found.data - subject.data + (lua_Integer)(found.len ? found.len : 1));
    lua_replace(lua, lua_upvalueindex(UP_OFFSET));
    return push_captures(&matcher, found);
}

static int string_gmatch(lua_State *lua)
{
    vm_check_slice(lua, UP_SUBJECT);
    vm_check_slice(lua, UP_PATTERN);
    lua_settop(lua, UP_PATTERN);
    lua_pushinteger(lua, 0);
    lua_pushcclosure(lua, next_match, UP_OFFSET);
    return 1;
}

/* gsub's arguments. */
enum { ARG_SUBJECT = 1, ARG_PATTERN, ARG_REPLACEMENT, ARG_LIMIT };

/* A % at the very end gives the zero byte that ends the string, as in Redis. */
static void add_template(struct matcher *matcher, struct slice found, luaL_Buffer *result)
{
    struct slice text = vm_to_slice(matcher->lua, ARG_REPLACEMENT);
    matcher->steps += text.len;
    for (size_t i = 0; i < text.len; i++) {
        bool is_escaped = text.data[i] == '%';
        i += is_escaped;
        if (!is_escaped || !isdigit((unsigned char)text.data[i])) {
            luaL_addchar(result, text.data[i]);
        } else if (text.data[i] == '0') {
            luaL_addlstring(result, found.data, found.len);
        } else {
            push_capture(matcher, text.data[i] - '1', found);
            luaL_addvalue(result);
        }
    }
}

static void add_replacement(struct matcher *matcher, struct slice found, luaL_Buffer *result)
{
    lua_State *lua = matcher->lua;
    if (lua_isstring(lua, ARG_REPLACEMENT)) {
        add_template(matcher, found, result);
        return;
    }
    if (lua_istable(lua, ARG_REPLACEMENT)) {
        push_capture(matcher, 0, found);
        lua_gettable(lua, ARG_REPLACEMENT);
    } else {
        lua_pushvalue(lua, ARG_REPLACEMENT);
        lua_call(lua, push_captures(matcher, found), 1);
    }
    if (lua_isstring(lua, -1)) {
        luaL_addvalue(result);
    } else if (lua_toboolean(lua, -1)) {
        luaL_error(lua, "invalid replacement value (a %s)", luaL_typename(lua, -1));
    } else {
        lua_pop(lua, 1);
        luaL_addlstring(result, found.data, found.len);
    }
}

static int string_gsub(lua_State *lua)
{
    struct slice subject = vm_check_slice(lua, ARG_SUBJECT);
    const char *pattern = luaL_checkstring(lua, ARG_PATTERN);
    int64_t limit = vm_number_to_integer(luaL_optnumber(lua, ARG_LIMIT, (double)subject.len + 1));
    luaL_argcheck(lua,
                  lua_isstring(lua, ARG_REPLACEMENT) || lua_istable(lua, ARG_REPLACEMENT) ||
                      lua_isfunction(lua, ARG_REPLACEMENT),
                  ARG_REPLACEMENT, "string/function/table expected");
    /* A callback may recurse, and this frame is large. */
    if (!lua_isstring(lua, ARG_REPLACEMENT))
        watchdog_look(lua);
    bool is_anchored = pattern[0] == '^';
    if (is_anchored && limit > 1)
        limit = 1;

    struct matcher matcher;
    matcher_init(&matcher, lua, subject);
    luaL_Buffer result;
    luaL_buffinit(lua, &result);
    const char *copied_to = subject.data;
    lua_Integer count = 0;
    for (size_t offset = 0; count < limit && offset <= subject.len; count++) {
        struct slice found = search(&matcher, subject.data + offset, pattern + is_anchored, is_anchored);
        if (!found.data)
            break;
        luaL_addlstring(&result, copied_to, (size_t)(found.data - copied_to));
        add_replacement(&matcher, found, &result);
        copied_to = found.data + found.len;
        offset = (size_t)(copied_to - subject.data) + (found.len == 0);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a Lua string is never null
    luaL_addlstring(&result, copied_to, (size_t)(matcher.end - copied_to));
    luaL_pushresult(&result);
    lua_pushinteger(lua, count);
    return 2;
}

void search_install(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"find", string_find}, {"match", string_match}, {"gmatch", string_gmatch},
        {"gsub", string_gsub}, {nullptr, nullptr},
    };
    lua_getglobal(lua, "string");
    luaL_setfuncs(lua, functions, 0);
    lua_pop(lua, 1);
}
