#include "server/acl/file.h"

#include <errno.h>

#include "net/request.h"
#include "server/acl/users.h"
#include "server/config.h"
#include "server/config/text_file.h"
#include "storage/base/alloc.h"

struct declared_users {
    struct user *items;
    size_t count;
    size_t capacity;
};

/* ACL files know no quoting, so a password may hold quotes. */
static void split_at_blanks(struct slice line, struct arguments *words)
{
    words->count = 0;
    for (struct slice word; text_next_word(&line, &word);) {
        ARRAY_RESERVE(words->items, words->capacity, words->count + 1);
        words->items[words->count++] = word;
    }
}

/* Only a rule that names commands is repeated: any other could be a mistyped password. */
static void explain(const struct rule_error *failure, struct buffer *error)
{
    if (!failure->cause)
        buffer_printf(error, "Unmatched parenthesis in selector definition");
    else if (failure->rule.data[0] == '+' || failure->rule.data[0] == '-')
        buffer_printf(error, "Error in applying operation '%.*s': %s", SLICE_ARGS(failure->rule),
                      failure->cause);
    else
        buffer_printf(error, "%s", failure->cause);
}

/* `words` are the name and the rules. */
static bool build_user(struct user *user, const struct slice *words, size_t count, struct buffer *error)
{
    if (!text_fits_one_word(words[0])) {
        buffer_printf(error, "Spaces not allowed in ACL usernames");
        return false;
    }
    user_init(user, words[0]);
    struct rule_error failure;
    if (user_apply(user, words + 1, count - 1, &failure))
        return true;
    explain(&failure, error);
    buffer_free(&failure.rule);
    user_free(user);
    return false;
}

static bool refuse_duplicate(struct slice name, struct buffer *error)
{
    buffer_printf(error, "Duplicate user '%.*s' found", SLICE_ARGS(name));
    return false;
}

bool acl_declare_user(const struct slice *words, size_t count, struct buffer *error)
{
    static bool has_declared_default;
    struct user user, *existing = user_named(words[0]);
    if (existing && (existing != &default_user || has_declared_default))
        return refuse_duplicate(words[0], error);
    if (!build_user(&user, words, count, error))
        return false;
    has_declared_default |= existing == &default_user;
    users_store(&user);
    return true;
}

static bool is_declared(const struct declared_users *declared, struct slice name)
{
    for (size_t i = 0; i < declared->count; i++) {
        if (slice_equal(slice_of(declared->items[i].name), name))
            return true;
    }
    return false;
}

static bool read_line(const struct arguments *words, struct declared_users *declared, struct buffer *error)
{
    if (words->count < 2 || !slice_is(words->items[0], "user")) {
        buffer_printf(error, "should start with user keyword followed by the username");
        return false;
    }
    if (is_declared(declared, words->items[1]))
        return refuse_duplicate(words->items[1], error);
    ARRAY_RESERVE(declared->items, declared->capacity, declared->count + 1);
    if (!build_user(&declared->items[declared->count], words->items + 1, words->count - 1, error))
        return false;
    declared->count++;
    return true;
}

static bool read_users(struct slice text, struct declared_users *declared, struct buffer *error)
{
    struct arguments words = {};
    struct buffer cause = {};
    struct slice line;
    for (size_t number = 1; text_next_line(&text, &line); number++) {
        if (line.len == 0 || line.data[0] == '#')
            continue;
        split_at_blanks(line, &words);
        cause.len = 0;
        if (!read_line(&words, declared, &cause))
            buffer_printf(error, "%s:%zu: %.*s. ", config.aclfile, number, SLICE_ARGS(cause));
    }
    mem_free(words.items);
    buffer_free(&cause);
    if (error->len > 0)
        buffer_printf(error, "WARNING: ACL errors detected, no change to the previously active ACL rules was "
                             "performed");
    return error->len == 0;
}

static void replace_users(struct declared_users *declared, struct client *current)
{
    if (!is_declared(declared, SLICE("default"))) {
        ARRAY_RESERVE(declared->items, declared->capacity, declared->count + 1);
        users_init_default(&declared->items[declared->count++]);
    }
    for (size_t i = users_count(); i-- > 0;) {
        if (!is_declared(declared, slice_of(user_at(i)->name)))
            users_delete(user_at(i), current);
    }
    while (declared->count > 0)
        users_store(&declared->items[--declared->count]);
    if (current)
        users_close_forbidden_subscribers(current);
}

bool acl_file_load(struct client *current, struct buffer *error)
{
    struct buffer text = {};
    struct declared_users declared = {};
    const char *unreadable = text_file_read(config.aclfile, &text);
    if (unreadable)
        buffer_printf(error, "Error loading ACLs, opening file '%s': %s", config.aclfile, unreadable);
    bool loaded = !unreadable && read_users(buffer_slice(&text), &declared, error);
    if (loaded)
        replace_users(&declared, current);

    while (declared.count > 0)
        user_free(&declared.items[--declared.count]);
    mem_free(declared.items);
    buffer_free(&text);
    return loaded;
}

/* Whether the user's rules, split at blanks as files split them, mean the same. */
static bool rules_read_back(const struct user *user)
{
    struct buffer line = {}, line_again = {};
    struct arguments words = {};
    user_describe(user, &line);
    size_t opening = strlen("user ") + strlen(user->name);
    split_at_blanks((struct slice){line.data + opening, line.len - opening}, &words);

    struct user again;
    struct rule_error failure;
    user_init(&again, slice_of(user->name));
    if (user_apply(&again, words.items, words.count, &failure))
        user_describe(&again, &line_again);
    bool same = slice_equal(buffer_slice(&line), buffer_slice(&line_again));
    user_free(&again);
    mem_free(words.items);
    buffer_free(&failure.rule);
    buffer_free(&line);
    buffer_free(&line_again);
    return same;
}

const char *acl_saving_refusal(void)
{
    for (size_t i = 0; i < users_count(); i++) {
        if (*config.aclfile && !*user_at(i)->name)
            return "an ACL file cannot hold a user whose name is empty";
        if (!rules_read_back(user_at(i)))
            return "a selector has a rule that ends in ')', which a file cannot hold; in a pattern, write "
                   "'[)]'";
    }
    return nullptr;
}

bool acl_file_save(void)
{
    struct buffer text = {};
    for (size_t i = 0; i < users_count(); i++) {
        user_describe(user_at(i), &text);
        buffer_append(&text, SLICE("\n"));
    }
    bool saved = text_file_replace(config.aclfile, buffer_slice(&text));
    int cause = errno;
    buffer_free(&text);
    errno = cause;
    return saved;
}

/* Without a line of its own the default user follows requirepass, which is what an operator expects. */
static bool is_implied(struct slice description)
{
    struct user implied;
    struct buffer text = {};
    users_init_default(&implied);
    user_describe(&implied, &text);
    bool same = slice_equal(buffer_slice(&text), description);
    user_free(&implied);
    buffer_free(&text);
    return same;
}

void acl_append_config_lines(struct buffer *text)
{
    struct buffer line = {};
    struct arguments words = {};
    for (size_t i = 0; i < users_count(); i++) {
        line.len = 0;
        user_describe(user_at(i), &line);
        if (user_at(i) == &default_user && is_implied(buffer_slice(&line)))
            continue;
        split_at_blanks(buffer_slice(&line), &words);
        for (size_t word = 0; word < words.count; word++) {
            if (word == 1 && !*user_at(i)->name)
                buffer_append(text, SLICE("\"\" "));
            text_append_word(text, words.items[word]);
            buffer_append(text, word + 1 < words.count ? SLICE(" ") : SLICE("\n"));
        }
    }
    mem_free(words.items);
    buffer_free(&line);
}
