#include "server/scripting/proof.h"

#include "server/command.h"
#include "server/scripting/tokens.h"

struct prover {
    struct tokens tokens;
    struct map key_names;   /* Variables that are somewhere declared as an element of KEYS. */
    struct map other_names; /* Variables that somewhere get another value. */
};

/* The tables KEYS and ARGV. */

static bool is_call_of_global(const struct prover *prover, const struct token *token, const char *name)
{
    return token_is(token, name) && tokens_is_global(&prover->tokens, token) && token_is(token + 1, "(");
}

/* For "in ipairs(T) do". Anywhere but in a loop's heading, these functions would hand out the table. */
static bool is_loop_over(const struct prover *prover, const struct token *table)
{
    return token_is(table - 3, "in") && token_is(table + 1, ")") && token_is(table + 2, "do") &&
           (is_call_of_global(prover, table - 2, "ipairs") || is_call_of_global(prover, table - 2, "pairs"));
}

static bool is_read_of_table(const struct prover *prover, const struct token *table)
{
    if (!tokens_is_global(&prover->tokens, table))
        return false;
    if (token_is(table + 1, "["))
        return !table[1 + table[1].span].assigned;
    if (token_continues_expression(table + 1) && !token_is(table - 1, "#"))
        return false;
    return token_is(table - 1, "#") || is_call_of_global(prover, table - 2, "unpack") ||
           is_loop_over(prover, table);
}

static bool is_only_read(const struct prover *prover, const char *table)
{
    for (const struct token *token = prover->tokens.first; token->kind != TOKEN_END; token++) {
        if (token_is(token, table) && token_is_variable(token) && !is_read_of_table(prover, token))
            return false;
    }
    return true;
}

static bool reaches_globals_indirectly(const struct prover *prover)
{
    static const char *const ways[] = {"_G", "load", "loadstring", nullptr};
    for (const struct token *token = prover->tokens.first; token->kind != TOKEN_END; token++) {
        if (token_is_variable(token) && token_is_any(token, ways))
            return true;
    }
    return false;
}

/* Variables that hold keys. Scopes are ignored: a name counts only if all variables of that name do. */

/* If a whole expression "T[...]" starts here, returns the token after it. */
static const struct token *after_element(const struct token *token)
{
    if (token->kind != TOKEN_NAME || !token_is(token + 1, "["))
        return nullptr;
    const struct token *after = token_skip(token + 1);
    return token_continues_expression(after) ? nullptr : after;
}

/* Sorts the names in "local a, b = KEYS[1], ARGV[1]", and returns the last of them. */
static struct token *sort_locals(struct prover *prover, struct token *name)
{
    struct token *last = name;
    while (token_is(last + 1, ","))
        last += 2;

    const struct token *value = token_is(last + 1, "=") ? last + 2 : nullptr;
    for (; name <= last; name += 2) {
        const struct token *after = value ? after_element(value) : nullptr;
        map_put(after && token_is(value, "KEYS") ? &prover->key_names : &prover->other_names, name->text,
                name);
        value = after && token_is(after, ",") ? after + 1 : nullptr;
    }
    return last;
}

/* For the `key` of "for i, key in ipairs(KEYS) do". */
static bool is_loop_key(const struct prover *prover, const struct token *name)
{
    return token_is(name - 3, "for") && token_is(name - 1, ",") && token_is(name + 4, "KEYS") &&
           is_loop_over(prover, name + 4);
}

static void sort_variables(struct prover *prover)
{
    for (struct token *token = prover->tokens.first; token->kind != TOKEN_END; token++) {
        if (token_is(token, "local") && token[1].kind == TOKEN_NAME)
            token = sort_locals(prover, token + 1);
        else if (token->assigned && token_is_variable(token))
            map_put(is_loop_key(prover, token) ? &prover->key_names : &prover->other_names, token->text,
                    token);
    }
}

static bool is_key_variable(const struct prover *prover, const struct token *name)
{
    /* These two can hold a string without having been declared. */
    if (token_is(name, "self") || token_is(name, "_VERSION"))
        return false;
    return map_get(&prover->key_names, name->text) && !map_get(&prover->other_names, name->text);
}

/* Calls of commands. */

enum { ARGUMENTS_MAX = 256 }; /* Lua allows no more in one call. */

struct call_site {
    const struct token *starts[ARGUMENTS_MAX];
    bool is_key[ARGUMENTS_MAX];
    int count;
    bool open_ended; /* The last argument may stand for any number of values. */
};

static bool is_key_expression(const struct prover *prover, const struct token *start, const struct token *end)
{
    if (end == start + 1)
        return is_key_variable(prover, start);
    if (token_is(start, "KEYS"))
        return after_element(start) == end;
    return is_call_of_global(prover, start, "unpack") && token_is(start + 2, "KEYS") &&
           !token_continues_expression(start + 3) && token_skip(start + 1) == end;
}

static bool may_give_several_values(const struct token *last)
{
    /* A string is the argument of a call unless an operator or separator comes before it. */
    if (last->kind == TOKEN_STRING)
        return !token_is(last - 1, ",") && !token_is(last - 1, "(") && !token_is(last - 1, "..");
    return token_is(last, ")") || token_is(last, "}") || token_is(last, "...");
}

static bool read_call_site(const struct prover *prover, const struct token *open, struct call_site *site)
{
    const struct token *close = open + open->span;
    site->count = 0;
    for (const struct token *start = open + 1; start < close;) {
        const struct token *end = start;
        for (; end < close && !token_is(end, ","); end = token_skip(end)) {
            if (token_is(end, "function"))
                return false; /* The commas in its body would pass for separators. */
        }
        if (site->count == ARGUMENTS_MAX)
            return false;
        site->starts[site->count] = start;
        site->is_key[site->count++] = is_key_expression(prover, start, end);
        start = end + 1;
    }
    site->open_ended = may_give_several_values(close - 1);
    return site->count > 0;
}

static const struct command *command_of(const struct call_site *site)
{
    struct slice words[2];
    int count = 0;
    for (; count < 2 && count < site->count; count++) {
        const struct token *word = site->starts[count];
        if (word->kind != TOKEN_STRING || word->text.data[0] == '[' || token_continues_expression(word + 1))
            break;
        words[count] = (struct slice){word->text.data + 1, word->text.len - 2};
    }
    const struct command *command = count ? command_lookup(words, count) : nullptr;
    return command && !command->has_subcommands ? command : nullptr;
}

static bool spec_finds_only_keys(const struct key_spec *spec, const struct call_site *site)
{
    if (spec->search != KEYS_IN_RANGE || spec->keyword || spec->share)
        return false;

    int last = spec->last >= 0 ? spec->index + spec->last : site->count + spec->last;
    if (site->open_ended && (spec->last < 0 || last >= site->count - 1)) {
        last = site->count - 1;
        if (!site->is_key[last])
            return false;
    }
    for (int i = (uint8_t)spec->index; i <= last && i < site->count; i += spec->step) {
        if (!site->is_key[i])
            return false;
    }
    return true;
}

static bool call_uses_only_keys(const struct prover *prover, const struct token *open)
{
    struct call_site site;
    if (!token_is(open, "(") || !read_call_site(prover, open, &site))
        return false;
    const struct command *command = command_of(&site);
    if (!command || command->more_flags || command->flags & (CMD_SOLO | CMD_FREEZE))
        return false;
    if (command->find_keys && command->keys[0].search == KEYS_NONE)
        return false;

    for (int i = 0; i < KEY_SPECS_MAX && command->keys[i].search != KEYS_NONE; i++) {
        if (!spec_finds_only_keys(&command->keys[i], &site))
            return false;
    }
    return true;
}

static bool all_calls_use_only_keys(const struct prover *prover)
{
    for (const struct token *token = prover->tokens.first; token->kind != TOKEN_END; token++) {
        if (!token_is_variable(token) || !(token_is(token, "redis") || token_is(token, "server")))
            continue;
        if (!token_is(token + 1, "."))
            return false;
        bool runs_command = token_is(token + 2, "call") || token_is(token + 2, "pcall");
        if (runs_command && !call_uses_only_keys(prover, token + 3))
            return false;
    }
    return true;
}

struct proof proof_of(struct slice source)
{
    struct prover prover = {};
    struct proof proof = {};
    tokens_scan(&prover.tokens, source);
    if (!reaches_globals_indirectly(&prover) && is_only_read(&prover, "KEYS")) {
        sort_variables(&prover);
        proof.uses_only_declared_keys = all_calls_use_only_keys(&prover);
        proof.leaves_arguments_alone = is_only_read(&prover, "ARGV");
    }
    map_clear(&prover.key_names);
    map_clear(&prover.other_names);
    tokens_free(&prover.tokens);
    return proof;
}
