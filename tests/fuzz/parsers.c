/* Targets that call one parser directly. */
#include <ctype.h>
#include <lauxlib.h>

#include "net/request.h"
#include "server/acl/user.h"
#include "server/config/setting.h"
#include "server/config/text_file.h"
#include "server/scripting/proof.h"
#include "storage/base/alloc.h"
#include "storage/base/glob.h"
#include "tests/fuzz/targets.h"

/* Parses the input as it arrives in pieces of `step` bytes, and lists the arguments and the error. */
static void describe_requests(struct slice input, size_t step, struct buffer *description)
{
    char *bytes = memcpy(mem_alloc(input.len), input.data, input.len);
    struct request_progress progress = {};
    struct arguments arguments = {};
    struct request request;
    enum request_status status = REQUEST_INCOMPLETE;
    for (size_t parsed = 0, arrived = 0; arrived < input.len && status != REQUEST_INVALID;) {
        arrived = input.len - arrived > step ? arrived + step : input.len;
        while ((status = request_parse(bytes + parsed, arrived - parsed, &(struct request_limits){1 << 20},
                                       &progress, &arguments, &request)) == REQUEST_COMPLETE) {
            parsed += request.size;
            for (size_t i = 0; i < arguments.count; i++) {
                buffer_printf(description, "%zu of %zu, %zu:", i, arguments.count, arguments.items[i].len);
                buffer_append(description, arguments.items[i]);
            }
            arguments.count = 0;
        }
    }
    buffer_printf(description, "end %s", status == REQUEST_INVALID ? request.error : "");
    mem_free(arguments.items);
    mem_free(bytes);
}

/* How the bytes are cut up must not matter. */
void fuzz_resp(struct slice input)
{
    struct buffer whole = {};
    struct buffer in_pieces = {};
    describe_requests(input, input.len, &whole);
    describe_requests(input, 1 + input.len % 7, &in_pieces);
    CHECK(slice_equal(buffer_slice(&whole), buffer_slice(&in_pieces)));
    buffer_free(&whole);
    buffer_free(&in_pieces);
}

/* A text, a line end, and a pattern. A star before a glob can only make it match more. */
void fuzz_glob(struct slice input)
{
    struct slice text = fuzz_take_line(&input);
    struct buffer starred = {};
    buffer_append(&starred, SLICE("*"));
    buffer_append(&starred, input);
    CHECK(!glob_match(input, text) || !text.len || glob_match(buffer_slice(&starred), text));
    CHECK(!glob_match_nocase(input, text) || !text.len || glob_match_nocase(buffer_slice(&starred), text));
    buffer_free(&starred);
    fuzz_lua_pattern(text, input);
}

/* Splits a config file into lines and words. Each word, quoted as by CONFIG REWRITE, must read back. */
static void check_quoting(struct slice text)
{
    struct arguments words = {}, again = {};
    struct buffer quoted = {};
    for (struct slice line; text_next_line(&text, &line);) {
        char *copy = memcpy(mem_alloc(line.len), line.data, line.len);
        words.count = again.count = quoted.len = 0;
        request_split_line(copy, line.len, &words);
        for (size_t i = 0; i < words.count; i++) {
            text_append_word(&quoted, words.items[i]);
            buffer_append(&quoted, SLICE(" "));
        }
        CHECK(words.count == 0 || request_split_line(quoted.data, quoted.len, &again));
        CHECK(again.count == words.count);
        for (size_t i = 0; i < words.count; i++)
            CHECK(slice_equal(words.items[i], again.items[i]));
        mem_free(copy);
    }
    buffer_free(&quoted);
    mem_free(words.items);
    mem_free(again.items);
}

/* A setting's name, a line end, and a value. What is shown of a stored value must store the same again. */
void fuzz_config(struct slice input)
{
    check_quoting(input);
    const struct setting *setting = setting_named(fuzz_take_line(&input));
    /* Storing a protected setting may touch the file system. */
    if (!setting || setting->flags & SETTING_PROTECTED)
        return;
    struct buffer before = {}, shown = {}, shown_again = {};
    setting_format(setting, &before);
    if (!setting_store(setting, input)) {
        setting_format(setting, &shown);
        CHECK(!setting_store(setting, buffer_slice(&shown)));
        setting_format(setting, &shown_again);
        CHECK(slice_equal(buffer_slice(&shown), buffer_slice(&shown_again)));
        CHECK(!setting_store(setting, buffer_slice(&before)));
    }
    buffer_free(&before);
    buffer_free(&shown);
    buffer_free(&shown_again);
}

/* Applies rules that are separated by spaces, as in an ACL file, and describes the user if they are valid. */
static bool describe_rules(struct slice rules, struct buffer *description)
{
    struct arguments words = {};
    for (size_t start = 0, end = 0; end <= rules.len; end++) {
        if (end < rules.len && rules.data[end] != ' ')
            continue;
        ARRAY_RESERVE(words.items, words.capacity, words.count + 1);
        if (end > start)
            words.items[words.count++] = (struct slice){rules.data + start, end - start};
        start = end + 1;
    }
    struct user user;
    struct rule_error error = {};
    user_init(&user, SLICE("u"));
    bool valid = user_apply(&user, words.items, words.count, &error);
    user_check(&user, command_named(SLICE("mset")), (struct slice[]){SLICE("mset"), SLICE("k"), SLICE("v")},
               3);
    if (valid)
        user_describe(&user, description);
    buffer_free(&error.rule);
    user_free(&user);
    mem_free(words.items);
    return valid;
}

/* Whether a rule inside a selector may end in a parenthesis. Such a user is never saved. */
static bool has_inner_parenthesis(struct slice rules)
{
    for (size_t i = 1; i < rules.len; i++) {
        char next = rules.data[i];
        if (rules.data[i - 1] == ')' && (next == ')' || (next != ' ' && isspace((unsigned char)next))))
            return true;
    }
    return false;
}

/* One user's rules, or a file of users. A user who has been saved must load again, unchanged. */
void fuzz_acl(struct slice input)
{
    if (memchr(input.data, '\n', input.len))
        fuzz_acl_file(input);
    const size_t opening = SLICE("user u ").len;
    struct buffer saved = {}, saved_again = {};
    if (describe_rules(input, &saved) && !has_inner_parenthesis(input)) {
        CHECK(describe_rules((struct slice){saved.data + opening, saved.len - opening}, &saved_again));
        CHECK(slice_equal(buffer_slice(&saved), buffer_slice(&saved_again)));
    }
    buffer_free(&saved);
    buffer_free(&saved_again);
}

/* The check is made only of sources that compile. */
void fuzz_proof(struct slice input)
{
    static lua_State *lua;
    if (!lua)
        lua = luaL_newstate();
    if (luaL_loadbufferx(lua, input.data, input.len, "fuzz", "t") == 0)
        proof_of(input);
    lua_settop(lua, 0);
}
