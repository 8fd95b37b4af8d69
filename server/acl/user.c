#include "server/acl/user.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "server/config/text_file.h"
#include "storage/base/alloc.h"
#include "storage/base/hex.h"

static struct selector *add_selector(struct user *user)
{
    ARRAY_RESERVE(user->selectors, user->selector_capacity, user->selector_count + 1);
    return &user->selectors[user->selector_count++];
}

static void keep_selectors(struct user *user, size_t count)
{
    while (user->selector_count > count)
        selector_free(&user->selectors[--user->selector_count]);
}

static void append_password(struct user *user, struct password password)
{
    ARRAY_RESERVE(user->passwords, user->password_capacity, user->password_count + 1);
    user->passwords[user->password_count++] = password;
    user->needs_no_password = false;
}

void user_init(struct user *user, struct slice name)
{
    *user = (struct user){.name = mem_strndup(name.data, name.len)};
    selector_init(add_selector(user));
}

void user_init_copy(struct user *user, const struct user *from)
{
    *user = (struct user){.unrestricted = from->unrestricted,
                          .enabled = from->enabled,
                          .needs_no_password = from->needs_no_password,
                          .skips_sanitizing = from->skips_sanitizing,
                          .name = mem_strndup(from->name, strlen(from->name))};
    for (size_t i = 0; i < from->password_count; i++)
        append_password(user, from->passwords[i]);
    for (size_t i = 0; i < from->selector_count; i++)
        selector_init_copy(add_selector(user), &from->selectors[i]);
}

void user_free(struct user *user)
{
    keep_selectors(user, 0);
    mem_free(user->selectors);
    mem_free(user->passwords);
    mem_free(user->name);
}

static struct password digest_of(struct slice text)
{
    struct password password;
    SHA256((const unsigned char *)text.data, text.len, password.digest);
    return password;
}

static bool parse_digest(struct slice hex, struct password *password)
{
    static const char digits[] = "0123456789abcdef";
    *password = (struct password){};
    if (hex.len != PASSWORD_HEX_LEN)
        return false;
    for (size_t i = 0; i < hex.len; i++) {
        const char *digit = memchr(digits, hex.data[i], sizeof digits - 1);
        if (!digit)
            return false;
        password->digest[i / 2] = (unsigned char)(password->digest[i / 2] << 4 | (digit - digits));
    }
    return true;
}

static struct password *find_password(const struct user *user, const struct password *password)
{
    for (size_t i = 0; i < user->password_count; i++) {
        if (CRYPTO_memcmp(&user->passwords[i], password, sizeof *password) == 0)
            return &user->passwords[i];
    }
    return nullptr;
}

/* '>' adds and '<' removes a password; '#' and '!' do the same by its digest. */
static const char *apply_password_rule(struct user *user, char sign, struct slice text)
{
    struct password password;
    if (sign == '>' || sign == '<')
        password = digest_of(text);
    else if (!parse_digest(text, &password))
        return "The password hash must be exactly 64 characters and contain only lowercase hexadecimal "
               "characters";

    struct password *found = find_password(user, &password);
    if (sign == '>' || sign == '#') {
        if (!found)
            append_password(user, password);
        return nullptr;
    }
    if (!found)
        return "The password you are trying to remove from the user does not exist";
    user->password_count--;
    memmove(found, found + 1, (size_t)(user->passwords + user->password_count - found) * sizeof *found);
    return nullptr;
}

static const char *apply_selector(struct user *user, struct slice rules)
{
    struct selector *selector = add_selector(user);
    selector_init(selector);
    const char *error = nullptr;
    for (struct slice rule; !error && text_next_word(&rules, &rule);)
        error = selector_apply(selector, rule);
    return error;
}

static void reset(struct user *user)
{
    user->enabled = user->needs_no_password = user->skips_sanitizing = false;
    user->password_count = 0;
    keep_selectors(user, 0);
    selector_init(add_selector(user));
}

static bool ends_selector(struct slice word)
{
    return word.len > 0 && word.data[word.len - 1] == ')';
}

static const char *apply_rule(struct user *user, struct slice rule)
{
    if (rule.len == 0)
        return nullptr;
    char sign = rule.data[0];
    if (sign == '>' || sign == '<' || sign == '#' || sign == '!')
        return apply_password_rule(user, sign, (struct slice){rule.data + 1, rule.len - 1});
    if (sign == '(' && ends_selector(rule))
        return apply_selector(user, (struct slice){rule.data + 1, rule.len - 2});

    if (slice_is(rule, "on") || slice_is(rule, "off")) {
        user->enabled = slice_is(rule, "on");
    } else if (slice_is(rule, "nopass") || slice_is(rule, "resetpass")) {
        user->needs_no_password = slice_is(rule, "nopass");
        user->password_count = 0;
    } else if (slice_is(rule, "sanitize-payload") || slice_is(rule, "skip-sanitize-payload")) {
        user->skips_sanitizing = slice_is(rule, "skip-sanitize-payload");
    } else if (slice_is(rule, "clearselectors")) {
        keep_selectors(user, 1);
    } else if (slice_is(rule, "reset")) {
        reset(user);
    } else {
        return selector_apply(&user->selectors[0], rule);
    }
    return nullptr;
}

/* Joins the words of the rule at words[*next]. Returns false if its parenthesis is never closed. */
static bool take_rule(const struct slice *words, size_t count, size_t *next, struct buffer *rule)
{
    struct slice first = words[(*next)++];
    rule->len = 0;
    buffer_append(rule, first);
    while (first.len > 0 && first.data[0] == '(' && !ends_selector(buffer_slice(rule))) {
        if (*next == count) {
            rule->len = first.len;
            return false;
        }
        buffer_append(rule, SLICE(" "));
        buffer_append(rule, words[(*next)++]);
    }
    return true;
}

bool user_apply(struct user *user, const struct slice *words, size_t count, struct rule_error *error)
{
    *error = (struct rule_error){};
    for (size_t next = 0; next < count;) {
        if (!take_rule(words, count, &next, &error->rule))
            return false;
        error->cause = apply_rule(user, buffer_slice(&error->rule));
        if (error->cause)
            return false;
    }
    buffer_free(&error->rule);
    user->unrestricted = selector_is_unrestricted(&user->selectors[0]);
    return true;
}

void user_set_password(struct user *user, struct slice password)
{
    user->password_count = 0;
    user->needs_no_password = true;
    if (password.len > 0)
        append_password(user, digest_of(password));
}

bool user_accepts_password(const struct user *user, struct slice password)
{
    struct password digest = digest_of(password);
    return user->enabled && (user->needs_no_password || find_password(user, &digest));
}

struct denial user_check(const struct user *user, const struct command *command, const struct slice *argv,
                         int argc)
{
    /* Of the selectors' refusals, Redis reports the one that came closest. */
    struct denial closest = {DENIED_COMMAND};
    for (size_t i = 0; i < user->selector_count; i++) {
        struct denial denial = selector_check(&user->selectors[i], command, argv, argc);
        if (denial.reason == DENIED_NOTHING)
            return denial;
        if (denial.reason > closest.reason ||
            (denial.reason == closest.reason && denial.argument > closest.argument))
            closest = denial;
    }
    return closest;
}

bool user_allows_channel(const struct user *user, struct slice channel, bool is_pattern)
{
    for (size_t i = 0; i < user->selector_count; i++) {
        if (selector_allows_channel(&user->selectors[i], channel, is_pattern))
            return true;
    }
    return false;
}

void user_describe(const struct user *user, struct buffer *text)
{
    buffer_printf(text, "user %s %s %s%ssanitize-payload ", user->name, user->enabled ? "on" : "off",
                  user->needs_no_password ? "nopass " : "", user->skips_sanitizing ? "skip-" : "");
    for (size_t i = 0; i < user->password_count; i++) {
        char hex[PASSWORD_HEX_LEN];
        hex_write(hex, user->passwords[i].digest, PASSWORD_DIGEST_BYTES);
        buffer_printf(text, "#%.*s ", PASSWORD_HEX_LEN, hex);
    }
    selector_describe(&user->selectors[0], text);
    text->len--;
    for (size_t i = 1; i < user->selector_count; i++) {
        buffer_append(text, SLICE(" ("));
        selector_describe(&user->selectors[i], text);
        text->data[text->len - 1] = ')';
    }
}
