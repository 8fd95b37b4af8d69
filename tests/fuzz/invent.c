#include "tests/fuzz/invent.h"

#include <ctype.h>

#include "storage/base/random.h"
#include "tests/fuzz/executor.h"

#define PICK(array) ((array)[random_below(COUNT_OF(array))])

static const char *const keys[] = {"string", "list",  "set", "set2",        "hash",   "hash2",
                                   "zset",   "zset2", "geo", "hyperloglog", "stream", "new"};

// clang-format off
static const char *const awkward[] = {
    "-1", "-2", "1.5", "\"\"", "b", "*", "-", "+", "$", ">", "(1", "[a", "inf", "-inf", "nan", "1e308", "1e-320", "1-1",
    "1-*", "u8", "i64", "#1", "km", "63", "64", "255", "65536", "2147483647", "2147483648", "-2147483649",
    "4294967295", "4294967296", "4611686018427387904", "-4611686018427387903", "9223372036854775807",
    "-9223372036854775807", "-9223372036854775808", "18446744073709551615", "281474976710655",
    "18446744073709551615-18446744073709551615",
};
// clang-format on

static const char *key_for(const struct command *command)
{
    static const char *const groups[][2] = {{"sorted-set", "zset"}, {"bitmap", "string"}, {"bf", "new"}};
    const char *wanted = command->group;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        wanted = strcmp(command->group, groups[i][0]) == 0 ? groups[i][1] : wanted;
    const char *key = PICK(keys);
    for (int tries = 0; tries < 20 && strncmp(key, wanted, strlen(wanted)) != 0; tries++)
        key = PICK(keys);
    return key;
}

static bool contains(struct slice word, const char *part)
{
    return memmem(word.data, word.len, part, strlen(part)) != nullptr;
}

static struct slice argument_for(const struct command *command, struct slice word)
{
    static const char *const small[] = {"0", "1", "1", "1", "2", "3"};
    if (isupper((unsigned char)word.data[0]))
        return word;
    if (contains(word, "num") && random_below(4))
        return SLICE("1");
    if (contains(word, "key") || contains(word, "source") || contains(word, "dest"))
        return slice_of(key_for(command));
    bool is_name = contains(word, "field") || contains(word, "member") || contains(word, "group") ||
                   contains(word, "consumer");
    if (random_below(is_name ? 4 : 2) == 0)
        return slice_of(PICK(awkward));
    return is_name ? SLICE("a") : slice_of(PICK(small));
}

/* Moves to the bracket that closes the current group or, if `or_bar`, to the end of the current alternative.
 */
static const char *skip_group(const char *syntax, bool or_bar)
{
    for (int depth = 0; *syntax; syntax++) {
        depth += strchr("[<(", *syntax) ? 1 : strchr("]>)", *syntax) ? -1 : 0;
        if (depth < 0 || (depth == 0 && or_bar && *syntax == '|'))
            break;
    }
    return syntax;
}

void invent_command(struct buffer *line)
{
    const struct command *command;
    do
        command = command_at(random_below(command_count()));
    while (!executor_accepts(command));
    for (const char *letter = command->name; *letter; letter++)
        buffer_append(line, *letter == '|' ? SLICE(" ") : (struct slice){letter, 1});

    for (const char *syntax = command->syntax ? command->syntax : ""; *syntax;) {
        struct slice word = {syntax, strcspn(syntax, " []<>()|")};
        syntax += word.len ? word.len : 1;
        if (word.len && word.data[0] != '.') {
            buffer_append(line, SLICE(" "));
            buffer_append(line, argument_for(command, word));
        } else if (word.data[0] == '|' || (word.data[0] == '[' && random_below(2))) {
            syntax = skip_group(syntax, false);
        } else if (strchr("[<(", word.data[0])) {
            while (*skip_group(syntax, true) == '|' && random_below(3))
                syntax = skip_group(syntax, true) + 1;
        }
    }
    buffer_append(line, SLICE("\n"));
}
