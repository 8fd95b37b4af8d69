#include <ctype.h>
#include <stdlib.h>

#include "server/scripting/vm.h"
#include "storage/base/real.h"

/* The input is a Lua string, so a zero follows it. As in Redis, any zero ends it. */
struct decoder {
    lua_State *lua;
    const struct cjson_settings *settings;
    const char *start;
    const char *at;
    int depth;
};

/* Errors name what was found by cjson's names for its tokens. */
struct json_token {
    char kind; /* The punctuation itself; or SCALAR, whose value has been pushed; or END or INVALID. */
    const char *name;
    const char *position;
};

enum { END = '\0', SCALAR = 'v', INVALID = '!' };

/* A table that starts empty is rebuilt at its first, second, third and fifth entry. */
enum { RESERVED_SLOTS = 4 };

static struct json_token invalid(const char *position, const char *reason)
{
    return (struct json_token){INVALID, reason, position};
}

static bool is_string(struct json_token token)
{
    return token.kind == SCALAR && *token.position == '"';
}

/* Reads "\uXXXX". Negative if it is not there. */
static int32_t read_code_unit(const char *escape)
{
    if (escape[0] != '\\' || escape[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = tolower((uint8_t)escape[i]);
        if (!isxdigit(digit))
            return -1;
        unit = unit * 16 + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return unit;
}

static void append_utf8(struct buffer *text, int32_t code_point)
{
    static const uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    char *to = buffer_reserve(text, 4);
    to[0] = (char)(lead_bits[more] | code_point >> 6 * more);
    for (int i = 1; i <= more; i++)
        to[i] = (char)(0x80 | (code_point >> 6 * (more - i) & 0x3f));
    text->len += 1 + (size_t)more;
}

/* Both return the length of the escape, or zero if it is invalid. */

static size_t append_unicode_escape(struct buffer *text, const char *escape)
{
    int32_t first = read_code_unit(escape);
    if (first < 0 || (first >= 0xdc00 && first < 0xe000))
        return 0;
    if (first < 0xd800 || first >= 0xe000) {
        append_utf8(text, first);
        return 6;
    }
    int32_t second = read_code_unit(escape + 6);
    if (second < 0xdc00 || second >= 0xe000)
        return 0;
    append_utf8(text, 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff)));
    return 12;
}

static size_t append_short_escape(struct buffer *text, const char *escape)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, escape[1], sizeof letters - 1);
    if (!letter)
        return 0;
    buffer_append(text, (struct slice){&meanings[letter - letters], 1});
    return 2;
}

/* Up to the next quote or escape, or the end. */
static struct slice plain_run(const char *at)
{
    return (struct slice){at, strcspn(at, "\"\\")};
}

static struct json_token read_escaped_string(struct decoder *decoder)
{
    const char *start = decoder->at, *at = start + 1;
    struct buffer *text = vm_text(decoder->lua);
    for (;;) {
        struct slice plain = plain_run(at);
        buffer_append(text, plain);
        at += plain.len;
        if (*at == '"')
            break;
        if (*at == END)
            return invalid(at, "unexpected end of string");

        size_t escape_len = at[1] == 'u' ? append_unicode_escape(text, at) : append_short_escape(text, at);
        if (escape_len == 0)
            return invalid(at, at[1] == 'u' ? "invalid unicode escape code" : "invalid escape code");
        at += escape_len;
    }
    decoder->at = at + 1;
    vm_push_slice(decoder->lua, buffer_slice(text));
    return (struct json_token){SCALAR, "T_STRING", start};
}

static struct json_token read_string(struct decoder *decoder)
{
    const char *start = decoder->at;
    struct slice plain = plain_run(start + 1);
    if (plain.data[plain.len] != '"')
        return read_escaped_string(decoder);
    decoder->at = plain.data + plain.len + 1;
    vm_push_slice(decoder->lua, plain);
    return (struct json_token){SCALAR, "T_STRING", start};
}

/* As strtod(), but quicker for plain decimals. Returns the end of the number. */
static const char *parse_number(const char *start, double *number)
{
    const char *after = start + (*start == '-');
    while (isdigit((uint8_t)*after) || *after == '.')
        after++;
    if (!isalpha((uint8_t)*after) && double_parse((struct slice){start, (size_t)(after - start)}, number))
        return after;
    char *end;
    *number = strtod(start, &end);
    return end;
}

/* What strtod() reads but JSON forbids: a plus sign, hexadecimal, leading zeros, infinity and NaN. */
static bool is_lenient_number(const char *at)
{
    if (*at == '+')
        return true;
    at += *at == '-';
    if (*at == '0')
        return tolower((uint8_t)at[1]) == 'x' || isdigit((uint8_t)at[1]);
    return !isdigit((uint8_t)*at) && (strncasecmp(at, "inf", 3) == 0 || strncasecmp(at, "nan", 3) == 0);
}

static struct json_token read_number(struct decoder *decoder)
{
    const char *start = decoder->at;
    bool looks_like_json = *start == '-' || isdigit((uint8_t)*start);
    if (is_lenient_number(start) ? !decoder->settings->decode_invalid_numbers : !looks_like_json)
        return invalid(start, looks_like_json ? "invalid number" : "invalid token");

    double number;
    const char *end = parse_number(start, &number);
    if (end == start)
        return invalid(start, "invalid number");
    decoder->at = end;
    lua_pushnumber(decoder->lua, number);
    return (struct json_token){SCALAR, "T_NUMBER", start};
}

static bool skip_word(struct decoder *decoder, const char *word)
{
    if (*decoder->at != *word || strncmp(decoder->at, word, strlen(word)) != 0)
        return false;
    decoder->at += strlen(word);
    return true;
}

static struct json_token read_token(struct decoder *decoder)
{
    static const char *const punctuation[256] = {
        ['{'] = "T_OBJ_BEGIN", ['}'] = "T_OBJ_END", ['['] = "T_ARR_BEGIN", [']'] = "T_ARR_END",
        [':'] = "T_COLON",     [','] = "T_COMMA",   [END] = "T_END",
    };
    while (*decoder->at == ' ' || *decoder->at == '\t' || *decoder->at == '\n' || *decoder->at == '\r')
        decoder->at++;

    const char *start = decoder->at;
    if (punctuation[(uint8_t)*start]) {
        decoder->at += *start != END;
        return (struct json_token){*start, punctuation[(uint8_t)*start], start};
    }
    if (*start == '"')
        return read_string(decoder);
    if (skip_word(decoder, "true") || skip_word(decoder, "false")) {
        lua_pushboolean(decoder->lua, *start == 't');
        return (struct json_token){SCALAR, "T_BOOLEAN", start};
    }
    if (skip_word(decoder, "null")) {
        lua_pushlightuserdata(decoder->lua, nullptr);
        return (struct json_token){SCALAR, "T_NULL", start};
    }
    return read_number(decoder);
}

static void expect(const struct decoder *decoder, bool fits, const char *wanted, struct json_token found)
{
    if (!fits)
        luaL_error(decoder->lua, "Expected %s but found %s at character %d", wanted, found.name,
                   (int)(found.position - decoder->start) + 1);
}

/* Leaves on the stack the value that starts with `token`. */
static void decode_value(struct decoder *decoder, struct json_token token);

static void decode_members(struct decoder *decoder)
{
    struct json_token token = read_token(decoder);
    if (token.kind == '}')
        return;
    for (;; token = read_token(decoder)) {
        expect(decoder, is_string(token), "object key string", token);
        token = read_token(decoder);
        expect(decoder, token.kind == ':', "colon", token);
        decode_value(decoder, read_token(decoder));
        lua_rawset(decoder->lua, -3);

        token = read_token(decoder);
        if (token.kind == '}')
            return;
        expect(decoder, token.kind == ',', "comma or object end", token);
    }
}

static void decode_items(struct decoder *decoder)
{
    lua_State *lua = decoder->lua;
    if (decoder->settings->decode_array_with_array_mt) {
        lua_createtable(lua, 0, 1);
        lua_pushboolean(lua, true);
        lua_setfield(lua, -2, CJSON_ARRAY_MARK);
        lua_setmetatable(lua, -2);
    }

    struct json_token token = read_token(decoder);
    if (token.kind == ']')
        return;
    for (int i = 1;; i++, token = read_token(decoder)) {
        decode_value(decoder, token);
        lua_rawseti(lua, -2, i);

        token = read_token(decoder);
        if (token.kind == ']')
            return;
        expect(decoder, token.kind == ',', "comma or array end", token);
    }
}

static void decode_value(struct decoder *decoder, struct json_token token)
{
    if (token.kind == SCALAR)
        return;
    expect(decoder, token.kind == '{' || token.kind == '[', "value", token);

    int depth = ++decoder->depth;
    if (depth > decoder->settings->decode_max_depth || depth > CJSON_DEPTH_LIMIT ||
        !lua_checkstack(decoder->lua, 4))
        luaL_error(decoder->lua, "Found too many nested data structures (%d) at character %d", depth,
                   (int)(decoder->at - decoder->start));
    if (token.kind == '{') {
        lua_createtable(decoder->lua, 0, depth == 1 ? 2 * RESERVED_SLOTS : RESERVED_SLOTS);
        decode_members(decoder);
    } else {
        lua_createtable(decoder->lua, RESERVED_SLOTS, 0);
        decode_items(decoder);
    }
    decoder->depth--;
}

int cjson_decode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    struct slice json = vm_check_slice(lua, 1);
    if (json.len >= 2 && (!json.data[0] || !json.data[1]))
        return luaL_error(lua, "JSON parser does not support UTF-16 or UTF-32");

    struct decoder decoder = {lua, cjson_settings_of(lua), json.data, json.data};
    decode_value(&decoder, read_token(&decoder));
    struct json_token last = read_token(&decoder);
    expect(&decoder, last.kind == END, "the end", last);
    return 1;
}
