#include "server/persistence/aof_scan.h"

#include <stdio.h>

#include "server/databases.h"
#include "server/transaction.h"
#include "storage/base/alloc.h"

enum { NAME_SHOWN_MAX = 40 };

static enum scan_status fail(struct aof_scan *scan, enum scan_status status, const char *cause)
{
    snprintf(scan->cause, sizeof scan->cause, "%s", cause);
    return status;
}

/* For a byte at `at` that does not belong there. */
static enum scan_status stumble(struct aof_scan *scan, size_t at, const char *cause)
{
    while (at < scan->bytes.len && scan->bytes.data[at] == '\0')
        at++;
    return at >= scan->bytes.len ? SCAN_TORN : fail(scan, SCAN_CORRUPT, cause);
}

static inline bool take(const struct aof_scan *scan, size_t *at, char wanted)
{
    bool found = *at < scan->bytes.len && scan->bytes.data[*at] == wanted;
    *at += found;
    return found;
}

/* Takes a line such as "$12\r\n". On failure `*at` is at the byte at fault. */
static inline bool take_header(const struct aof_scan *scan, size_t *at, char type, size_t *number)
{
    if (!take(scan, at, type))
        return false;
    size_t start = *at;
    for (*number = 0; *at < scan->bytes.len; ++*at) {
        unsigned digit = (unsigned)(scan->bytes.data[*at] - '0');
        if (digit > 9)
            break;
        /* The parser that replays the command refuses leading zeros. */
        bool follows_zero = *number == 0 && *at > start;
        *number = *number * 10 + digit;
        if (*number > INT32_MAX || follows_zero)
            return false;
    }
    return *at > start && take(scan, at, '\r') && take(scan, at, '\n');
}

static enum scan_status take_arguments(struct aof_scan *scan, size_t *at)
{
    size_t count, len;
    if (!take_header(scan, at, '*', &count))
        return stumble(scan, *at, "a command should start here");
    if (count == 0)
        return fail(scan, SCAN_CORRUPT, "a command is empty");
    struct arguments *arguments = &scan->arguments;
    for (arguments->count = 0; arguments->count < count;) {
        if (!take_header(scan, at, '$', &len))
            return stumble(scan, *at, "an argument has no valid length");
        if (len > scan->bytes.len - *at)
            return SCAN_TORN;
        ARRAY_RESERVE(arguments->items, arguments->capacity, arguments->count + 1);
        arguments->items[arguments->count++] = (struct slice){scan->bytes.data + *at, len};
        *at += len;
        if (!take(scan, at, '\r') || !take(scan, at, '\n'))
            return stumble(scan, *at, "an argument does not end where its length says");
    }
    return SCAN_COMMAND;
}

static enum scan_status check_command(struct aof_scan *scan)
{
    const struct slice *argv = scan->arguments.items;
    int argc = (int)scan->arguments.count;
    const struct command *command = scan->command = command_lookup(argv, argc);
    if (unlikely(!command || !command_arity_fits(command, argc))) {
        snprintf(scan->cause, sizeof scan->cause, "%s '%.*s'",
                 command ? "wrong number of arguments for" : "unknown command",
                 argv[0].len < NAME_SHOWN_MAX ? (int)argv[0].len : NAME_SHOWN_MAX, argv[0].data);
        return SCAN_UNFIT;
    }
    if (likely(command->flags & CMD_WRITE))
        return SCAN_COMMAND;

    int64_t db;
    bool is_multi = strcmp(command->name, "multi") == 0;
    if (is_multi || command_is_exec(command)) {
        if (scan->in_transaction == is_multi)
            return fail(scan, SCAN_CORRUPT, is_multi ? "MULTI inside a transaction" : "EXEC without MULTI");
        scan->in_transaction = is_multi;
    } else if (strcmp(command->name, "select") == 0) {
        if (!int_parse(argv[1], &db) || db < 0 || db >= database_count)
            return fail(scan, SCAN_UNFIT, "it selects a database beyond the setting databases");
    } else if (command->flags & (CMD_ADMIN | CMD_UNQUEUED) && !(command->acl & ACL_WRITE)) {
        snprintf(scan->cause, sizeof scan->cause, "'%s' does not belong in this file", command->name);
        return SCAN_UNFIT;
    }
    return SCAN_COMMAND;
}

enum scan_status aof_scan_next(struct aof_scan *scan)
{
    size_t at = scan->offset;
    if (at == scan->bytes.len)
        return scan->in_transaction ? SCAN_TORN : SCAN_END;
    enum scan_status status = SCAN_COMMAND;
    if (unlikely(scan->bytes.data[at] == '#')) {
        const char *line_end = memchr(scan->bytes.data + at, '\n', scan->bytes.len - at);
        if (!line_end)
            return SCAN_TORN;
        at = (size_t)(line_end + 1 - scan->bytes.data);
        scan->command = nullptr;
    } else {
        status = take_arguments(scan, &at);
        status = status == SCAN_COMMAND ? check_command(scan) : status;
    }
    if (status == SCAN_COMMAND) {
        scan->offset = at;
        scan->whole = scan->in_transaction ? scan->whole : at;
    }
    return status;
}
