#include "server/scripting/convert.h"

enum { NESTING_MAX = 1900 }; /* Each level takes up to four of the 8,000 stack slots that Lua gives C. */

struct conversion {
    lua_State *lua;
    struct call *call;
    int script_protocol;
    int depth;
};

/* Each function here that returns false has replaced the whole reply with an error. */
static bool reply_value(struct conversion *conversion);

/* Pushes the field of the table on top of the stack, if it has the wanted type. */
static bool push_field(lua_State *lua, enum vm_slot name, int type)
{
    lua_pushvalue(lua, (int)name);
    lua_rawget(lua, -2);
    if (lua_type(lua, -1) == type)
        return true;
    lua_pop(lua, 1);
    return false;
}

static int push_raw_field(lua_State *lua, int table, const char *name)
{
    lua_pushstring(lua, name);
    lua_rawget(lua, table - 1);
    return lua_type(lua, -1);
}

void convert_reply_error(lua_State *lua, struct call *call, const char *text)
{
    bool counted = false;
    if (lua_istable(lua, -1)) {
        push_raw_field(lua, -1, FIELD_ALREADY_COUNTED);
        counted = lua_toboolean(lua, -1);
        lua_pop(lua, 1);
    }
    reply_errorf(call->reply, "%.*s", SLICE_ARGS(convert_trim_line_breaks(slice_of(text))));
    call->error_is_counted = counted;
}

/* A terminated copy of the string on top of the stack, with spaces for its line breaks. */
static struct slice one_line(lua_State *lua)
{
    struct buffer *text = vm_text(lua);
    buffer_append(text, vm_to_slice(lua, -1));
    for (size_t i = 0; i < text->len; i++) {
        if (text->data[i] == '\r' || text->data[i] == '\n')
            text->data[i] = ' ';
    }
    *buffer_reserve(text, 1) = '\0';
    return buffer_slice(text);
}

static bool try_reply_verbatim(lua_State *lua, struct reply *reply)
{
    if (!push_field(lua, SLOT_FIELD_VERBATIM_STRING, LUA_TTABLE))
        return false;
    int format_type = push_raw_field(lua, -1, "format");
    bool valid = push_raw_field(lua, -2, "string") == LUA_TSTRING && format_type == LUA_TSTRING;
    if (valid) {
        char format[3] = {' ', ' ', ' '};
        memcpy(format, lua_tostring(lua, -2), strnlen(lua_tostring(lua, -2), sizeof format));
        reply_verbatim(reply, format, vm_to_slice(lua, -1));
    }
    lua_pop(lua, 3);
    return valid;
}

/* For tables that stand for a single value, such as {ok = "OK"}. Returns whether this is one. */
static bool try_reply_scalar(lua_State *lua, struct call *call)
{
    struct reply *reply = call->reply;
    if (push_field(lua, SLOT_FIELD_ERR, LUA_TSTRING)) {
        const char *text = lua_tostring(lua, -1);
        lua_pop(lua, 1);
        convert_reply_error(lua, call, text);
        return true;
    }
    if (push_field(lua, SLOT_FIELD_OK, LUA_TSTRING))
        reply_status(reply, one_line(lua).data);
    else if (push_field(lua, SLOT_FIELD_DOUBLE, LUA_TNUMBER))
        reply_double(reply, lua_tonumber(lua, -1));
    else if (push_field(lua, SLOT_FIELD_BIG_NUMBER, LUA_TSTRING))
        reply_big_number(reply, one_line(lua));
    else
        return try_reply_verbatim(lua, reply);
    lua_pop(lua, 1);
    return true;
}

/* Pops the table of a map or set. */
static bool reply_pairs(struct conversion *conversion, bool is_set)
{
    lua_State *lua = conversion->lua;
    struct reply *reply = conversion->call->reply;

    size_t count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
        count++;
    if (is_set)
        reply_set(reply, count);
    else
        reply_map(reply, count);

    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        lua_pushvalue(lua, -2);
        if (!reply_value(conversion))
            return false;
        lua_pop(lua, 1);
        if (!is_set && !reply_value(conversion))
            return false;
    }
    lua_pop(lua, 1);
    return true;
}

/* An array ends at its first nil. */
static bool reply_items(struct conversion *conversion)
{
    lua_State *lua = conversion->lua;
    int count = 0;
    for (bool more = true; more; count += more) {
        lua_rawgeti(lua, -1, count + 1);
        more = !lua_isnil(lua, -1);
        lua_pop(lua, 1);
    }
    reply_array(conversion->call->reply, (size_t)count);
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(lua, -1, i);
        if (!reply_value(conversion))
            return false;
        lua_pop(lua, 1);
    }
    return true;
}

static bool reply_table(struct conversion *conversion)
{
    lua_State *lua = conversion->lua;
    struct reply *reply = conversion->call->reply;

    if (conversion->depth == NESTING_MAX || !lua_checkstack(lua, 8)) {
        output_rewind(&reply->output, conversion->call->reply_start);
        reply_error(reply, "ERR reached lua stack limit");
        return false;
    }
    if (try_reply_scalar(lua, conversion->call))
        return true;

    conversion->depth++;
    bool written;
    if (push_field(lua, SLOT_FIELD_MAP, LUA_TTABLE))
        written = reply_pairs(conversion, false);
    else if (push_field(lua, SLOT_FIELD_SET, LUA_TTABLE))
        written = reply_pairs(conversion, true);
    else
        written = reply_items(conversion);
    conversion->depth--;

    /* A few tables that hold each other many times over would make a reply of any size. */
    return written && (conversion->depth == 0 || call_reply_fits(conversion->call, 0));
}

/* Leaves the value on the stack. */
static bool reply_value(struct conversion *conversion)
{
    lua_State *lua = conversion->lua;
    struct reply *reply = conversion->call->reply;
    switch (lua_type(lua, -1)) {
    case LUA_TNUMBER:
        reply_integer(reply, vm_number_to_integer(lua_tonumber(lua, -1)));
        return true;
    case LUA_TSTRING:
        reply_bulk(reply, vm_to_slice(lua, -1));
        return true;
    case LUA_TTABLE:
        return reply_table(conversion);
    case LUA_TBOOLEAN:
        if (conversion->script_protocol == 3)
            reply_bool(reply, lua_toboolean(lua, -1));
        else if (lua_toboolean(lua, -1))
            reply_integer(reply, 1);
        else
            reply_null(reply);
        return true;
    default:
        reply_null(reply);
        return true;
    }
}

void convert_result(lua_State *lua, struct call *call, int script_protocol)
{
    struct conversion conversion = {lua, call, script_protocol};
    reply_value(&conversion);
}
