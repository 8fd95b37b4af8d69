#include <math.h>

#include "server/scripting/vm.h"
#include "storage/base/real.h"

struct encoder {
    lua_State *lua;
    const struct cjson_settings *settings;
    struct buffer *text;
    struct pair_order *order;
    int depth;
};

/* Encodes the value on top of the stack, and leaves it there. */
static void encode_value(struct encoder *encoder);

static void refuse(const struct encoder *encoder, int index, const char *reason)
{
    luaL_error(encoder->lua, "Cannot serialise %s: %s", luaL_typename(encoder->lua, index), reason);
}

/* For each byte that needs an escape, the letter after the backslash. */
// clang-format off
static const char escape_letters[256] = {
    'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'b', 't', 'n', 'u', 'f', 'r', 'u', 'u',
    'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u',
    ['"'] = '"', ['/'] = '/', ['\\'] = '\\', [0x7f] = 'u',
};
// clang-format on

static void put_byte(struct buffer *text, char byte)
{
    *buffer_reserve(text, 1) = byte;
    text->len++;
}

static void encode_string(struct buffer *text, struct slice string)
{
    put_byte(text, '"');
    size_t plain_start = 0;
    for (size_t i = 0; i < string.len; i++) {
        char letter = escape_letters[(uint8_t)string.data[i]];
        if (likely(!letter))
            continue;
        buffer_append(text, (struct slice){string.data + plain_start, i - plain_start});
        plain_start = i + 1;
        put_byte(text, '\\');
        put_byte(text, letter);
        if (letter == 'u')
            buffer_printf(text, "%04x", (uint8_t)string.data[i]);
    }
    buffer_append(text, (struct slice){string.data + plain_start, string.len - plain_start});
    put_byte(text, '"');
}

/* If up to 14 digits with no exponent name the number exactly, they are what "%.14g" would give. */
static bool try_encode_short_number(struct buffer *text, double number)
{
    char *to = buffer_reserve(text, DOUBLE_TEXT_MAX);
    double magnitude = fabs(number);
    if (magnitude < 1e14 && number == (double)(int64_t)number && (number != 0 || !signbit(number))) {
        text->len += int_format(to, (int64_t)number);
        return true;
    }
    if (!(magnitude >= 1e-4 && magnitude < 1e14))
        return false;
    size_t len = double_format(to, number);
    if (len > strlen("0.1234567890123") || memchr(to, 'e', len))
        return false;
    text->len += len;
    return true;
}

static void encode_number(const struct encoder *encoder, int index)
{
    struct buffer *text = encoder->text;
    double number = lua_tonumber(encoder->lua, index);
    int precision = encoder->settings->encode_number_precision;
    int invalid_numbers = encoder->settings->encode_invalid_numbers;

    if (precision == 14 && try_encode_short_number(text, number))
        return;
    if (!isfinite(number) && invalid_numbers == CJSON_INVALID_REFUSED) {
        refuse(encoder, index, "must not be NaN or Inf");
    } else if (!isfinite(number) && invalid_numbers == CJSON_INVALID_AS_NULL) {
        buffer_append(text, SLICE("null"));
    } else if (isnan(number)) {
        buffer_append(text, SLICE("nan"));
    } else {
        buffer_printf(text, "%.*g", precision, number);
    }
}

static bool is_marked_as_array(lua_State *lua)
{
    if (!luaL_getmetafield(lua, -1, CJSON_ARRAY_MARK))
        return false;
    bool marked = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return marked;
}

/* The highest index of the table on top of the stack, or zero if it must be an object. */
static int array_length(const struct encoder *encoder)
{
    lua_State *lua = encoder->lua;
    double highest = 0, count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        if (key < 1 || key >= INT32_MAX || key != floor(key)) {
            lua_pop(lua, 2);
            return 0;
        }
        highest = fmax(highest, key);
        count++;
    }

    const struct cjson_settings *settings = encoder->settings;
    bool too_sparse = settings->encode_sparse_ratio > 0 && highest > count * settings->encode_sparse_ratio &&
                      highest > settings->encode_sparse_safe;
    if (too_sparse && !settings->encode_sparse_convert)
        refuse(encoder, -1, "excessively sparse array");
    return too_sparse ? 0 : (int)highest;
}

/* Every member is written with a comma after it, and the last comma gives way to the bracket. */
static void close_with(struct buffer *text, char bracket)
{
    text->len -= text->data[text->len - 1] == ',';
    put_byte(text, bracket);
}

static void encode_array(struct encoder *encoder, int length)
{
    put_byte(encoder->text, '[');
    for (int i = 1; i <= length; i++) {
        lua_rawgeti(encoder->lua, -1, i);
        encode_value(encoder);
        lua_pop(encoder->lua, 1);
        put_byte(encoder->text, ',');
    }
    close_with(encoder->text, ']');
}

static void encode_object(struct encoder *encoder)
{
    lua_State *lua = encoder->lua;
    struct buffer *text = encoder->text;
    size_t count = 0;
    put_byte(text, '{');
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
        pair_order_note(encoder->order, lua, text);
        if (lua_type(lua, -2) == LUA_TSTRING) {
            encode_string(text, vm_to_slice(lua, -2));
        } else if (lua_type(lua, -2) == LUA_TNUMBER) {
            put_byte(text, '"');
            encode_number(encoder, -2);
            put_byte(text, '"');
        } else {
            refuse(encoder, -2, "table key must be a number or string");
        }
        put_byte(text, ':');
        encode_value(encoder);
        put_byte(text, ',');
    }
    pair_order_apply(encoder->order, count, text);
    close_with(text, '}');
}

static void encode_table(struct encoder *encoder)
{
    lua_State *lua = encoder->lua;
    int depth = ++encoder->depth;
    if (depth > encoder->settings->encode_max_depth || depth > CJSON_DEPTH_LIMIT || !lua_checkstack(lua, 4))
        luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);

    bool marked = is_marked_as_array(lua);
    int length = marked ? (int)lua_objlen(lua, -1) : array_length(encoder);
    if (marked || length > 0)
        encode_array(encoder, length);
    else
        encode_object(encoder);
    encoder->depth--;
}

static void encode_value(struct encoder *encoder)
{
    lua_State *lua = encoder->lua;
    switch (lua_type(lua, -1)) {
    case LUA_TSTRING:
        encode_string(encoder->text, vm_to_slice(lua, -1));
        break;
    case LUA_TNUMBER:
        encode_number(encoder, -1);
        break;
    case LUA_TBOOLEAN:
        buffer_append(encoder->text, lua_toboolean(lua, -1) ? SLICE("true") : SLICE("false"));
        break;
    case LUA_TTABLE:
        encode_table(encoder);
        break;
    case LUA_TNIL:
    case LUA_TLIGHTUSERDATA: /* cjson.null is the only one that a script can have. */
        buffer_append(encoder->text, SLICE("null"));
        break;
    default:
        refuse(encoder, -1, "type not supported");
    }
    vm_check_text(lua, encoder->text);
}

int cjson_encode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    struct encoder encoder = {lua, cjson_settings_of(lua), vm_text(lua), &vm_of(lua)->pair_order};
    encoder.order->count = 0;
    encode_value(&encoder);
    vm_push_slice(lua, buffer_slice(encoder.text));
    return 1;
}
