/* Lua source as tokens, with just enough structure for the dialect's rewrites and for the key proof.
 * Any bytes can be scanned; the marks are exact or err towards "assigned" if the source compiles. */
#pragma once

#include "storage/map.h"

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_KEYWORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_SYMBOL };

struct token {
    struct slice text;
    uint32_t span; /* For a bracket, the distance to its partner; zero if it has none. */
    uint8_t kind;
    bool assigned; /* It ends the target of an assignment, or is a name being declared. */
};

/* How far beyond either end of the tokens a reader may look. It finds TOKEN_END there. */
enum { TOKENS_MARGIN = 8 };

struct tokens {
    struct token *first; /* They run up to a TOKEN_END. */
    struct token *items;
    size_t count;
    size_t capacity;
    struct map assigned_names;
};

/* The tokens borrow the source. */
void tokens_scan(struct tokens *tokens, struct slice source);
void tokens_free(struct tokens *tokens);

static inline bool token_is(const struct token *token, const char *text)
{
    return slice_equal(token->text, slice_of(text));
}

/* `words` ends with nullptr. */
bool token_is_any(const struct token *token, const char *const *words);

/* A name that stands for a variable, and not for a field or method. */
bool token_is_variable(const struct token *token);

/* Whether it is a variable that the source never declares or assigns, and so is one of the globals. */
bool tokens_is_global(const struct tokens *tokens, const struct token *token);

/* The next token, or the one after the partner of an opening bracket. */
const struct token *token_skip(const struct token *token);

/* Whether an expression that is complete before this token goes on with it. */
bool token_continues_expression(const struct token *token);
