#include "server/scripting/lib/struct.h"

#include <ctype.h>
#include <limits.h>

#include "server/scripting/vm.h"

enum { INTEGER_SIZE_MAX = 32, NATIVE_ALIGNMENT = 8 };

struct format {
    lua_State *lua;
    const char *at;
    bool big_endian;
    size_t alignment;
    bool skips_unknown_letters; /* As Redis's struct.size does. */
};

struct field {
    char letter;
    size_t size;    /* Zero where it depends on the data. */
    size_t padding; /* Before it. */
};

static struct format format_argument(lua_State *lua)
{
    return (struct format){lua, luaL_checkstring(lua, 1), .alignment = 1};
}

static int read_count(struct format *format, int absent)
{
    if (!isdigit((uint8_t)*format->at))
        return absent;
    int64_t count = 0;
    while (isdigit((uint8_t)*format->at)) {
        count = count * 10 + (*format->at++ - '0');
        if (count > INT_MAX)
            luaL_error(format->lua, "integral size overflow");
    }
    return (int)count;
}

static void read_settings(struct format *format)
{
    while (*format->at && strchr(" <>!", *format->at)) {
        char letter = *format->at++;
        if (letter == '!') {
            int alignment = read_count(format, NATIVE_ALIGNMENT);
            if (__builtin_popcount((unsigned)alignment) != 1)
                luaL_error(format->lua, "alignment %d is not a power of 2", alignment);
            format->alignment = (size_t)alignment;
        } else if (letter != ' ') {
            format->big_endian = letter == '>';
        }
    }
}

static int read_size(struct format *format, char letter)
{
    if (strchr("bBx", letter))
        return 1;
    if (strchr("hH", letter))
        return 2;
    if (letter == 'f')
        return 4;
    if (strchr("lLTd", letter))
        return 8;
    if (letter == 's')
        return 0;
    if (letter == 'c')
        return read_count(format, 1);
    if (!strchr("iI", letter) && format->skips_unknown_letters && isalnum((uint8_t)letter))
        return 0;
    if (!strchr("iI", letter))
        luaL_argerror(format->lua, 1, lua_pushfstring(format->lua, "invalid format option '%c'", letter));

    int size = read_count(format, 4);
    if (size > INTEGER_SIZE_MAX)
        luaL_error(format->lua, "integral size %d is larger than limit of %d", size, INTEGER_SIZE_MAX);
    return size;
}

/* Reads the field that follows `offset` bytes of data. Returns false at the end of the format. */
static bool next_field(struct format *format, size_t offset, struct field *field)
{
    read_settings(format);
    if (!*format->at)
        return false;
    field->letter = *format->at++;
    field->size = (size_t)read_size(format, field->letter);
    field->padding = 0;
    if (field->size && field->letter != 'c') {
        size_t unit = field->size < format->alignment ? field->size : format->alignment;
        field->padding = (unit - (offset & (unit - 1))) & (unit - 1);
    }
    return true;
}

/* Where a number's byte of the given significance is. */
static size_t byte_position(const struct format *format, size_t size, size_t significance)
{
    return format->big_endian ? size - 1 - significance : significance;
}

static uint64_t bits_of_number(char letter, double number)
{
    float narrow = (float)number;
    if (letter == 'f')
        return load_u32(&narrow);
    if (letter == 'd')
        return load_u64(&number);
    return number >= 0x1p63 && number < 0x1p64 ? (uint64_t)number : (uint64_t)vm_number_to_integer(number);
}

static double number_of_bits(const struct field *field, uint64_t bits)
{
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};

    if (field->letter == 'f')
        return narrow.value;
    if (field->letter == 'd')
        return wide.value;
    if (isupper((uint8_t)field->letter))
        return (double)bits;
    size_t unused_bits = field->size > 0 && field->size < 8 ? 64 - 8 * field->size : 0;
    return (double)((int64_t)(bits << unused_bits) >> unused_bits);
}

static char *append_zeros(struct buffer *text, size_t count)
{
    char *zeros = memset(buffer_reserve(text, count), 0, count);
    text->len += count;
    return zeros;
}

static int struct_pack(lua_State *lua)
{
    struct format format = format_argument(lua);
    struct buffer *text = vm_text(lua);
    int argument = 2;
    for (struct field field; next_field(&format, text->len, &field); vm_check_text(lua, text)) {
        append_zeros(text, field.padding);
        if (field.letter == 'x') {
            append_zeros(text, 1);
        } else if (field.letter == 'c' || field.letter == 's') {
            struct slice string = vm_check_slice(lua, argument++);
            /* Redis blames the argument after the string. */
            luaL_argcheck(lua, string.len >= field.size, argument, "string too short");
            buffer_append(text, (struct slice){string.data, field.size ? field.size : string.len});
            append_zeros(text, field.letter == 's');
        } else {
            uint64_t bits = bits_of_number(field.letter, luaL_checknumber(lua, argument++));
            char *bytes = append_zeros(text, field.size);
            for (size_t i = 0; i < field.size; i++, bits >>= 8)
                bytes[byte_position(&format, field.size, i)] = (char)bits;
        }
    }
    vm_push_slice(lua, buffer_slice(text));
    return 1;
}

/* Pops the length for "c0". */
static size_t take_previous_size(lua_State *lua, int first_result)
{
    if (lua_gettop(lua) < first_result || !lua_isnumber(lua, -1))
        luaL_error(lua, "format 'c0' needs a previous size");
    size_t size = (size_t)vm_number_to_integer(lua_tonumber(lua, -1));
    lua_pop(lua, 1);
    return size;
}

static int struct_unpack(lua_State *lua)
{
    struct format format = format_argument(lua);
    struct slice data = vm_check_slice(lua, 2);
    lua_Integer start = luaL_optinteger(lua, 3, 1);
    luaL_argcheck(lua, start != 0, 3, "offset must be 1 or greater");
    size_t offset = (size_t)start - 1;
    int first_result = lua_gettop(lua) + 1;

    for (struct field field; next_field(&format, offset, &field); offset += field.size) {
        if (field.letter == 'c' && field.size == 0)
            field.size = take_previous_size(lua, first_result);
        luaL_argcheck(lua, offset <= data.len && field.padding + field.size <= data.len - offset, 2,
                      "data string too short");
        luaL_checkstack(lua, 2, "too many results");
        offset += field.padding;

        const char *bytes = data.data + offset;
        if (field.letter == 'c') {
            lua_pushlstring(lua, bytes, field.size);
        } else if (field.letter == 's') {
            field.size = strlen(bytes) + 1;
            if (field.size > data.len - offset)
                luaL_error(lua, "unfinished string in data");
            lua_pushstring(lua, bytes);
        } else if (field.letter != 'x') {
            uint64_t bits = 0;
            for (size_t i = field.size; i-- > 0;)
                bits = bits << 8 | (uint8_t)bytes[byte_position(&format, field.size, i)];
            lua_pushnumber(lua, number_of_bits(&field, bits));
        }
    }
    lua_pushnumber(lua, (double)offset + 1);
    return lua_gettop(lua) - first_result + 1;
}

static int struct_size(lua_State *lua)
{
    struct format format = format_argument(lua);
    format.skips_unknown_letters = true;
    size_t size = 0;
    for (struct field field; next_field(&format, size, &field); size += field.padding + field.size) {
        luaL_argcheck(lua, field.letter != 's', 1, "option 's' has no fixed size");
        luaL_argcheck(lua, field.letter != 'c' || field.size, 1, "option 'c0' has no fixed size");
    }
    lua_pushnumber(lua, (double)size);
    return 1;
}

void struct_push_library(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", struct_pack},
        {"unpack", struct_unpack},
        {"size", struct_size},
        {nullptr, nullptr},
    };
    lua_newtable(lua);
    luaL_setfuncs(lua, functions, 0);
}
