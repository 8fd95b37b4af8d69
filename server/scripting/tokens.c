#include "server/scripting/tokens.h"

#include <ctype.h>

#include "storage/base/alloc.h"

static const char *const keywords[] = {
    "and",   "break", "do",  "else", "elseif", "end",    "false", "for",  "function", "if",    "in",
    "local", "nil",   "not", "or",   "repeat", "return", "then",  "true", "until",    "while", nullptr,
};

bool token_is_any(const struct token *token, const char *const *words)
{
    for (; *words; words++) {
        if (token_is(token, *words))
            return true;
    }
    return false;
}

static bool is_symbol_among(const struct token *token, const char *symbols)
{
    return token->kind == TOKEN_SYMBOL && token->text.len == 1 && token->text.data[0] &&
           strchr(symbols, token->text.data[0]);
}

static bool is_opening(const struct token *token)
{
    return is_symbol_among(token, "([{");
}

static bool is_closing(const struct token *token)
{
    return is_symbol_among(token, ")]}");
}

bool token_is_variable(const struct token *token)
{
    return token->kind == TOKEN_NAME && !is_symbol_among(token - 1, ".:");
}

bool tokens_is_global(const struct tokens *tokens, const struct token *token)
{
    return token_is_variable(token) && !map_get(&tokens->assigned_names, token->text);
}

const struct token *token_skip(const struct token *token)
{
    return token + 1 + (is_opening(token) ? token->span : 0);
}

bool token_continues_expression(const struct token *token)
{
    if (token->kind == TOKEN_SYMBOL)
        return !is_closing(token) && !is_symbol_among(token, ",;");
    return token->kind == TOKEN_STRING || token_is(token, "and") || token_is(token, "or");
}

/* Splitting the source. Each function takes what is left of it, and returns the length of its first token. */

static bool is_name_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_' || (uint8_t)byte >= 0x80;
}

static bool starts_with(struct slice rest, const char *text)
{
    return slice_starts_with(rest, slice_of(text));
}

/* For "[==[ ... ]==]". Zero if there is none. */
static size_t long_bracket_length(struct slice rest)
{
    if (!starts_with(rest, "["))
        return 0;
    size_t level = 0;
    while (1 + level < rest.len && rest.data[1 + level] == '=')
        level++;
    if (1 + level == rest.len || rest.data[1 + level] != '[')
        return 0;

    for (size_t at = level + 2; at < rest.len;) {
        if (rest.data[at++] != ']')
            continue;
        size_t signs_start = at;
        while (at < rest.len && rest.data[at] == '=')
            at++;
        if (at - signs_start == level && at < rest.len && rest.data[at] == ']')
            return at + 1;
    }
    return rest.len;
}

static size_t comment_length(struct slice rest)
{
    size_t len = 2 + long_bracket_length((struct slice){rest.data + 2, rest.len - 2});
    if (len > 2)
        return len;
    while (len < rest.len && rest.data[len] != '\n' && rest.data[len] != '\r')
        len++;
    return len;
}

static size_t quoted_length(struct slice rest)
{
    for (size_t at = 1; at < rest.len; at++) {
        if (rest.data[at] == '\\')
            at++;
        else if (rest.data[at] == rest.data[0])
            return at + 1;
    }
    return rest.len;
}

static size_t number_length(struct slice rest)
{
    char exponent = starts_with(rest, "0x") || starts_with(rest, "0X") ? 'p' : 'e';
    size_t len = 1;
    for (; len < rest.len; len++) {
        char byte = rest.data[len];
        bool is_sign = (byte == '+' || byte == '-') && tolower((uint8_t)rest.data[len - 1]) == exponent;
        if (!is_name_byte(byte) && byte != '.' && !is_sign)
            break;
    }
    return len;
}

static size_t symbol_length(struct slice rest)
{
    static const char *const longer[] = {"...", "..", "==", "~=", "<=", ">=", "::"};
    for (size_t i = 0; i < COUNT_OF(longer); i++) {
        if (starts_with(rest, longer[i]))
            return strlen(longer[i]);
    }
    return 1;
}

static struct token first_token(struct slice rest)
{
    uint8_t byte = (uint8_t)rest.data[0];
    if (isdigit(byte) || (byte == '.' && rest.len > 1 && isdigit((uint8_t)rest.data[1])))
        return (struct token){{rest.data, number_length(rest)}, .kind = TOKEN_NUMBER};
    if (is_name_byte((char)byte)) {
        struct token token = {{rest.data, 1}};
        while (token.text.len < rest.len && is_name_byte(rest.data[token.text.len]))
            token.text.len++;
        token.kind = token_is_any(&token, keywords) ? TOKEN_KEYWORD : TOKEN_NAME;
        return token;
    }
    size_t string_len = byte == '"' || byte == '\'' ? quoted_length(rest) : long_bracket_length(rest);
    if (string_len)
        return (struct token){{rest.data, string_len}, .kind = TOKEN_STRING};
    return (struct token){{rest.data, symbol_length(rest)}, .kind = TOKEN_SYMBOL};
}

static void append(struct tokens *tokens, struct token token)
{
    ARRAY_RESERVE(tokens->items, tokens->capacity, tokens->count + 1);
    tokens->items[tokens->count++] = token;
}

static void append_margin(struct tokens *tokens)
{
    for (int i = 0; i < TOKENS_MARGIN; i++)
        append(tokens, (struct token){SLICE(""), .kind = TOKEN_END});
}

static void split(struct tokens *tokens, struct slice rest)
{
    append_margin(tokens);
    while (rest.len) {
        size_t len = 1;
        if (starts_with(rest, "--")) {
            len = comment_length(rest);
        } else if (!isspace((uint8_t)rest.data[0])) {
            struct token token = first_token(rest);
            append(tokens, token);
            len = token.text.len;
        }
        rest = (struct slice){rest.data + len, rest.len - len};
    }
    append_margin(tokens);
    tokens->first = tokens->items + TOKENS_MARGIN;
}

/* Marking the structure. */

static void pair_brackets(struct tokens *tokens)
{
    struct token **open = mem_alloc(tokens->count * sizeof(struct token *));
    size_t depth = 0;
    for (struct token *token = tokens->first; token->kind != TOKEN_END; token++) {
        if (is_opening(token)) {
            open[depth++] = token;
        } else if (is_closing(token) && depth) {
            struct token *partner = open[--depth];
            partner->span = token->span = (uint32_t)(token - partner);
        }
    }
    mem_free(open);
}

static void mark_assigned(struct tokens *tokens, struct token *token)
{
    token->assigned = true;
    if (token_is_variable(token))
        map_put(&tokens->assigned_names, token->text, token);
}

/* Marks "a, b, c". */
static void mark_names(struct tokens *tokens, struct token *name)
{
    for (; name->kind == TOKEN_NAME; name += 2) {
        mark_assigned(tokens, name);
        if (!token_is(name + 1, ","))
            break;
    }
}

/* Marks the name and parameters in "a.b:c(x, y)". */
static void mark_function_heading(struct tokens *tokens, struct token *token)
{
    if (token->kind == TOKEN_NAME)
        mark_assigned(tokens, token);
    while (token->kind == TOKEN_NAME || is_symbol_among(token, ".:"))
        token++;
    if (token_is(token, "("))
        mark_names(tokens, token + 1);
}

/* Goes back over a target such as "f(x).y[z]", from its last token to the one before its first. */
static struct token *before_target(struct token *token)
{
    for (;;) {
        if (is_closing(token))
            token -= token->span + 1;
        else if (token->kind == TOKEN_STRING)
            token--;
        else if (token->kind != TOKEN_NAME)
            return token;
        else if (token_is_variable(token))
            return token - 1;
        else
            token -= 2;
    }
}

static void mark_targets(struct tokens *tokens, struct token *separator)
{
    do {
        mark_assigned(tokens, separator - 1);
        separator = before_target(separator - 1);
    } while (token_is(separator, ","));
}

void tokens_scan(struct tokens *tokens, struct slice source)
{
    *tokens = (struct tokens){};
    split(tokens, source);
    pair_brackets(tokens);
    for (struct token *token = tokens->first; token->kind != TOKEN_END; token++) {
        if (token_is(token, "local") || token_is(token, "for"))
            mark_names(tokens, token + 1);
        else if (token_is(token, "function"))
            mark_function_heading(tokens, token + 1);
        else if (token_is(token, "="))
            mark_targets(tokens, token);
    }
}

void tokens_free(struct tokens *tokens)
{
    mem_free(tokens->items);
    map_clear(&tokens->assigned_names);
}
