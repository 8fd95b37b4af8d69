#include "server/scripting/dialect.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "server/scripting/tokens.h"
#include "storage/base/alloc.h"
#include "storage/base/buffer.h"

struct rewrite {
    struct buffer text;
    const char *copied_to; /* In the source. */
};

static void copy_up_to(struct rewrite *rewrite, const char *end)
{
    buffer_append(&rewrite->text, (struct slice){rewrite->copied_to, (size_t)(end - rewrite->copied_to)});
    rewrite->copied_to = end;
}

static void insert_after(struct rewrite *rewrite, const struct token *token, struct slice text)
{
    copy_up_to(rewrite, token->text.data + token->text.len);
    buffer_append(&rewrite->text, text);
}

/* Lua 5.1 drops a backslash that starts no escape. LuaJIT refuses it, or reads \x, \z and \u its own way. */
static void drop_idle_backslashes(struct rewrite *rewrite, struct slice quoted)
{
    static const char escapes[] = "abfnrtv0123456789\\\"'\r\n";
    for (size_t at = 1; at + 1 < quoted.len; at++) {
        if (quoted.data[at] != '\\')
            continue;
        if (!memchr(escapes, quoted.data[at + 1], sizeof escapes - 1)) {
            copy_up_to(rewrite, quoted.data + at);
            /* What follows is neither a digit nor a letter of an escape, so it joins nothing before it. */
            rewrite->copied_to++;
        }
        at++;
    }
}

/* LuaJIT would read 1LL, 1ULL and 1i as values of its foreign function interface. */
static bool is_lua_number(struct slice text)
{
    char *terminated = mem_strndup(text.data, text.len);
    char *end;
    (void)strtod(terminated, &end);
    bool valid = *end == '\0';
    mem_free(terminated);
    return valid;
}

/* If a whole expression that calls a built-in function starts at `callee`, returns its opening parenthesis.
 */
static const struct token *builtin_call_at(const struct tokens *tokens, const struct token *callee)
{
    static const char *const functions[] = {"error",  "tonumber", "type",         "unpack",       "assert",
                                            "rawget", "rawset",   "getmetatable", "setmetatable", nullptr};
    static const char *const libraries[] = {"redis",  "server", "cjson", "cmsgpack", "struct",
                                            "string", "table",  "math",  "bit",      nullptr};
    if (!tokens_is_global(tokens, callee))
        return nullptr;

    const struct token *open = callee + 1;
    if (token_is_any(callee, libraries) && token_is(open, "."))
        open += 2;
    else if (!token_is_any(callee, functions))
        return nullptr;
    return token_is(open, "(") && open->span && !token_continues_expression(token_skip(open)) ? open
                                                                                              : nullptr;
}

/* LuaJIT drops the caller's frame in a tail call even to a C function, and an error raised there has lost its
 * line. So such a call is wrapped in something that passes on its results. This opens the wrapper, if one
 * is needed after this "return", and returns the token after which to close it. */
static const struct token *wrap_tail_call(struct rewrite *rewrite, const struct tokens *tokens,
                                          const struct token *keyword)
{
    static const char *const not_one_result[] = {"assert",     "byte",       "encode_sparse_array",
                                                 "find",       "foreach",    "foreachi",
                                                 "frexp",      "gfind",      "gmatch",
                                                 "gsub",       "insert",     "match",
                                                 "modf",       "randomseed", "remove",
                                                 "sort",       "unpack",     "unpack_limit",
                                                 "unpack_one", nullptr};
    const struct token *open = builtin_call_at(tokens, keyword + 1);
    if (!open)
        return nullptr;

    if (!token_is_any(open - 1, not_one_result))
        insert_after(rewrite, keyword, SLICE("("));
    else if (!map_get(&tokens->assigned_names, SLICE("select")))
        insert_after(rewrite, keyword, SLICE(" select(1,"));
    else
        return nullptr;
    return open + open->span;
}

/* Returns the first malformed number, or nullptr. */
static const struct token *rewrite_tokens(struct rewrite *rewrite, const struct tokens *tokens)
{
    const struct token *tail_call_end = nullptr;
    for (const struct token *token = tokens->first; token->kind != TOKEN_END; token++) {
        if (token->kind == TOKEN_NUMBER && !is_lua_number(token->text))
            return token;
        if (token->kind == TOKEN_STRING && token->text.data[0] != '[') {
            drop_idle_backslashes(rewrite, token->text);
        } else if (token == tail_call_end) {
            insert_after(rewrite, token, SLICE(")"));
            tail_call_end = nullptr;
        } else if (!tail_call_end && token_is(token, "return")) {
            tail_call_end = wrap_tail_call(rewrite, tokens, token);
        }
    }
    return nullptr;
}

static void push_malformed_number(lua_State *lua, struct slice source, const char *chunk_name,
                                  struct slice number)
{
    size_t line = 1;
    for (const char *at = source.data; at < number.data; at++)
        line += *at == '\n';
    struct buffer message = {};
    buffer_printf(&message, "%.60s:%zu: malformed number near '%.*s'", chunk_name + (chunk_name[0] == '@'),
                  line, SLICE_ARGS(number));
    lua_pushlstring(lua, message.data, message.len);
    buffer_free(&message);
}

bool dialect_load(lua_State *lua, struct slice source, const char *chunk_name)
{
    struct tokens tokens;
    tokens_scan(&tokens, source);

    /* The space keeps LuaJIT from skipping a first line that starts with '#'. */
    struct rewrite rewrite = {.copied_to = source.data};
    buffer_append(&rewrite.text, SLICE(" "));
    const struct token *malformed = rewrite_tokens(&rewrite, &tokens);
    copy_up_to(&rewrite, source.data + source.len);

    bool loaded = false;
    if (malformed)
        push_malformed_number(lua, source, chunk_name, malformed->text);
    else
        loaded = luaL_loadbufferx(lua, rewrite.text.data, rewrite.text.len, chunk_name, "t") == 0;
    buffer_free(&rewrite.text);
    tokens_free(&tokens);
    return loaded;
}
