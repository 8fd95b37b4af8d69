/* The replies here come from the server's own handlers, so they are well formed and shallow. */
#include <stdlib.h>

#include "server/scripting/convert.h"

/* Replaces the value on top of the stack with {field = value}. */
static void wrap_in_table(lua_State *lua, const char *field)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, field);
}

struct slice convert_trim_line_breaks(struct slice text)
{
    while (text.len && (text.data[text.len - 1] == '\r' || text.data[text.len - 1] == '\n'))
        text.len--;
    return text;
}

void convert_push_error(lua_State *lua, struct slice text)
{
    text = convert_trim_line_breaks(text);
    bool has_code = memchr(text.data, ' ', text.len);
    lua_pushstring(lua, has_code ? "" : "ERR ");
    vm_push_slice(lua, text);
    lua_concat(lua, 2);
    wrap_in_table(lua, "err");
}

void convert_push_counted_error(lua_State *lua, struct slice text)
{
    convert_push_error(lua, text);
    lua_pushboolean(lua, true);
    lua_setfield(lua, -2, FIELD_ALREADY_COUNTED);
}

int convert_raise(lua_State *lua, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct buffer *text = vm_text(lua);
    buffer_vprintf(text, format, args);
    va_end(args);
    convert_push_error(lua, buffer_slice(text));
    return lua_error(lua);
}

/* Each of these moves `at` past what it reads. */

static struct slice read_line(const char **at)
{
    const char *end = rawmemchr(*at, '\r');
    struct slice line = {*at, (size_t)(end - *at)};
    *at = end + 2;
    return line;
}

static int64_t read_integer(const char **at)
{
    bool negative = **at == '-';
    const char *digit = *at + negative;
    uint64_t magnitude = 0;
    for (; *digit != '\r'; digit++)
        magnitude = magnitude * 10 + (uint64_t)(*digit - '0');
    *at = digit + 2;
    return (int64_t)(negative ? 0 - magnitude : magnitude);
}

static struct slice read_bytes(const char **at, int64_t len)
{
    struct slice bytes = {*at, (size_t)len};
    *at += len + 2;
    return bytes;
}

static void push_value(lua_State *lua, const char **at);

static void push_array(lua_State *lua, const char **at, int count)
{
    luaL_checkstack(lua, 4, "reply is nested too deeply");
    lua_createtable(lua, count, 0);
    for (int i = 1; i <= count; i++) {
        push_value(lua, at);
        lua_rawseti(lua, -2, i);
    }
}

/* A set becomes a table whose values are all true. */
static void push_pairs(lua_State *lua, const char **at, bool is_set)
{
    int count = (int)read_integer(at);
    luaL_checkstack(lua, 5, "reply is nested too deeply");
    lua_createtable(lua, 0, count);
    for (int i = 0; i < count; i++) {
        push_value(lua, at);
        if (is_set)
            lua_pushboolean(lua, true);
        else
            push_value(lua, at);
        lua_rawset(lua, -3);
    }
    wrap_in_table(lua, is_set ? "set" : "map");
}

static void push_verbatim(lua_State *lua, struct slice bytes)
{
    enum { FORMAT_LEN = 3, TEXT_START = 4 };
    lua_pushlstring(lua, bytes.data + TEXT_START, bytes.len - TEXT_START);
    wrap_in_table(lua, "string");
    lua_pushlstring(lua, bytes.data, FORMAT_LEN);
    lua_setfield(lua, -2, "format");
    wrap_in_table(lua, "verbatim_string");
}

static void push_value(lua_State *lua, const char **at)
{
    char kind = *(*at)++;
    switch (kind) {
    case '$':
    case '*': {
        int64_t len = read_integer(at);
        if (len < 0)
            lua_pushboolean(lua, false);
        else if (kind == '$')
            vm_push_slice(lua, read_bytes(at, len));
        else
            push_array(lua, at, (int)len);
        break;
    }
    case ':':
        lua_pushnumber(lua, (double)read_integer(at));
        break;
    case '+':
    case '(':
        vm_push_slice(lua, read_line(at));
        wrap_in_table(lua, kind == '+' ? "ok" : "big_number");
        break;
    case '-':
        convert_push_counted_error(lua, read_line(at));
        break;
    case '%':
    case '~':
        push_pairs(lua, at, kind == '~');
        break;
    case ',':
        lua_pushnumber(lua, strtod(read_line(at).data, nullptr));
        wrap_in_table(lua, "double");
        break;
    case '#':
        lua_pushboolean(lua, read_line(at).data[0] == 't');
        break;
    case '=':
        push_verbatim(lua, read_bytes(at, read_integer(at)));
        break;
    case '|': /* Scripts do not see attributes, only the reply that follows them. */
        push_pairs(lua, at, false);
        lua_pop(lua, 1);
        push_value(lua, at);
        break;
    default:
        CHECK(kind == '_');
        read_line(at);
        lua_pushnil(lua);
    }
}

void convert_push_reply(lua_State *lua, struct slice resp)
{
    push_value(lua, &resp.data);
}
