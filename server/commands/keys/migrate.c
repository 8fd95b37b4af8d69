/* MIGRATE. As in Redis it waits for the target, holding its keys, so that they are never on both sides or on
 * neither. Here that stops only the keys' shards and the thread that runs it. */
#include "net/dialogue.h"
#include "server/args.h"
#include "server/commands/keys/dump.h"
#include "storage/base/alloc.h"

enum {
    FIRST_OPTION = 6,
    DEFAULT_TIMEOUT_MS = 1000,
    /* Replies are read after this much has been sent, which bounds the memory on both sides. */
    ROUND_KEYS = 256,
    ROUND_BYTES = 1 << 20,
};

struct migration {
    bool copy, replace;
    const struct slice *credentials; /* A password, or a user and a password. */
    size_t credential_count;
    int64_t db, timeout_ms;
    struct slice *keys; /* Those that exist. */
    size_t key_count;
    struct slice *deletion; /* DEL, and the keys that have gone. */
    size_t deletion_count;

    struct dialogue target;
    struct buffer request, payload;
    struct buffer error; /* The first, as the reply's text. */
};

/* How many arguments the option at `index` takes with it. */
static int credentials_after(const struct slice *argv, int index)
{
    return slice_is(argv[index], "auth") ? 1 : slice_is(argv[index], "auth2") ? 2 : 0;
}

static void find_migrate_keys(const struct slice *argv, int argc, key_visitor *visit, void *context)
{
    const unsigned flags = KEY_RW | KEY_ACCESS | KEY_DELETE;
    for (int i = FIRST_OPTION; i < argc; i += 1 + credentials_after(argv, i)) {
        if (slice_is(argv[i], "keys")) {
            while (argv[3].len == 0 && ++i < argc)
                visit(context, i, flags);
            return;
        }
    }
    visit(context, 3, flags);
}

/* Finds the arguments that are keys. False after an error reply. */
static bool parse(struct call *call, struct migration *migration, int *first_key, int *keys_end)
{
    *first_key = 3;
    *keys_end = 4;
    for (int i = FIRST_OPTION; i < call->argc; i++) {
        int credentials = credentials_after(call->argv, i);
        if (slice_is(call->argv[i], "copy")) {
            migration->copy = true;
        } else if (slice_is(call->argv[i], "replace")) {
            migration->replace = true;
        } else if (credentials && i + credentials < call->argc) {
            migration->credentials = call->argv + i + 1;
            migration->credential_count = (size_t)credentials;
            i += credentials;
        } else if (!slice_is(call->argv[i], "keys")) {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        } else if (call->argv[3].len > 0) {
            reply_error(
                call->reply,
                "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string");
            return false;
        } else {
            *first_key = i + 1;
            *keys_end = call->argc;
            break;
        }
    }
    return arg_integer(call, call->argv[5], &migration->timeout_ms, nullptr) &&
           arg_integer(call, call->argv[4], &migration->db, nullptr);
}

static bool fail_io(struct migration *migration, const char *step)
{
    if (migration->error.len == 0)
        buffer_printf(&migration->error, "IOERR error or timeout %s", step);
    return false;
}

static void append_integer(struct buffer *request, int64_t value)
{
    char text[INT_TEXT_MAX];
    resp_append_bulk(request, (struct slice){text, int_format(text, value)});
}

static bool send_request(struct migration *migration)
{
    bool sent = dialogue_send(&migration->target, buffer_slice(&migration->request));
    migration->request.len = 0;
    return sent || fail_io(migration, "writing to target instance");
}

/* Returns false if no reply came. */
static bool read_reply(struct migration *migration, bool *accepted)
{
    struct slice line;
    if (!dialogue_read_line(&migration->target, &line))
        return fail_io(migration, "reading to target instance");
    *accepted = slice_starts_with(line, SLICE("+"));
    if (!*accepted && migration->error.len == 0) {
        int mark = slice_starts_with(line, SLICE("-"));
        buffer_printf(&migration->error, "ERR Target instance replied with error: %.*s", (int)line.len - mark,
                      line.data + mark);
    }
    return true;
}

static bool ask(struct migration *migration)
{
    bool accepted = false;
    return send_request(migration) && read_reply(migration, &accepted) && accepted;
}

/* No key is sent until the target has agreed, or it would land in database 0. */
static bool greet(struct migration *migration)
{
    struct buffer *request = &migration->request;
    if (migration->credential_count > 0) {
        resp_append_header(request, '*', 1 + migration->credential_count);
        resp_append_bulk(request, SLICE("AUTH"));
        for (size_t i = 0; i < migration->credential_count; i++)
            resp_append_bulk(request, migration->credentials[i]);
        if (!ask(migration))
            return false;
    }
    resp_append_header(request, '*', 2);
    resp_append_bulk(request, SLICE("SELECT"));
    append_integer(request, migration->db);
    return ask(migration);
}

static void append_restore(struct call *call, struct migration *migration, const struct entry *entry)
{
    int64_t ttl_ms = 0;
    if (entry_deadline(entry) != NO_DEADLINE)
        ttl_ms = entry_deadline(entry) > call->now_ms ? entry_deadline(entry) - call->now_ms : 1;
    dump_payload(&migration->payload, entry);

    struct buffer *request = &migration->request;
    resp_append_header(request, '*', 4 + migration->replace);
    resp_append_bulk(request, SLICE("RESTORE"));
    resp_append_bulk(request, entry_key(entry));
    append_integer(request, ttl_ms);
    resp_append_bulk(request, buffer_slice(&migration->payload));
    if (migration->replace)
        resp_append_bulk(request, SLICE("REPLACE"));
}

/* Sends some of the keys from *next on, and deletes those that the target accepts. A key that is named twice
 * may be gone by its second turn. */
static bool move_some(struct call *call, struct migration *migration, size_t *next)
{
    struct slice sent[ROUND_KEYS];
    size_t count = 0;
    struct entry entry;
    for (; *next < migration->key_count && count < ROUND_KEYS && migration->request.len < ROUND_BYTES;
         ++*next) {
        if (call_peek(call, migration->keys[*next], &entry)) {
            append_restore(call, migration, &entry);
            sent[count++] = migration->keys[*next];
        }
    }
    if (!send_request(migration))
        return false;
    for (size_t i = 0; i < count; i++) {
        bool accepted = false;
        if (!read_reply(migration, &accepted))
            return false;
        if (accepted && !migration->copy && call_write(call, sent[i], &entry)) {
            call_delete_and_report(call, sent[i], &entry);
            migration->deletion[migration->deletion_count++] = sent[i];
        }
    }
    return true;
}

static void move_all(struct call *call, struct migration *migration)
{
    int64_t timeout_ms = migration->timeout_ms > 0 ? migration->timeout_ms : DEFAULT_TIMEOUT_MS;
    enum dialogue_start start = dialogue_open(&migration->target, call->argv[1], call->argv[2], timeout_ms);
    if (start != DIALOGUE_OPEN) {
        /* Redis notices a refusal only when it first writes. */
        fail_io(migration,
                start == DIALOGUE_REFUSED ? "writing to target instance" : "connecting to the client");
        return;
    }
    bool connected = greet(migration);
    for (size_t next = 0; connected && next < migration->key_count;)
        connected = move_some(call, migration, &next);
    dialogue_close(&migration->target);
}

static void cmd_migrate(struct call *call)
{
    struct migration migration = {};
    int first_key, keys_end;
    if (!parse(call, &migration, &first_key, &keys_end))
        return;
    size_t named = (size_t)(keys_end - first_key);
    migration.keys = mem_alloc((2 * named + 1) * sizeof(struct slice));
    migration.deletion = migration.keys + named;
    migration.deletion[migration.deletion_count++] = SLICE("DEL");
    for (int i = first_key; i < keys_end; i++) {
        struct entry entry;
        if (call_read(call, call->argv[i], &entry))
            migration.keys[migration.key_count++] = call->argv[i];
    }

    if (migration.key_count > 0)
        move_all(call, &migration);
    if (migration.deletion_count > 1)
        call_journal(call, migration.deletion, (int)migration.deletion_count);
    if (migration.error.len > 0)
        reply_errorf(call->reply, "%.*s", SLICE_ARGS(buffer_slice(&migration.error)));
    else
        reply_status(call->reply, migration.key_count > 0 ? "OK" : "NOKEY");

    mem_free(migration.keys);
    buffer_free(&migration.request);
    buffer_free(&migration.payload);
    buffer_free(&migration.error);
}

static const struct command migrate_rows[] = {
    {"migrate", cmd_migrate, .arity = -6, .flags = CMD_WRITE, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
     .keys = {KEY_AT(3, KEY_RW | KEY_ACCESS | KEY_DELETE),
              {.keyword = "KEYS",
               .search = KEYS_IN_RANGE,
               .index = -2,
               .last = -1,
               .step = 1,
               .flags = KEY_RW | KEY_ACCESS | KEY_DELETE | KEY_INCOMPLETE}},
     .find_keys = find_migrate_keys, .tips = "nondeterministic_output", .since = "2.6.0",
     .syntax =
         "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] "
         "[KEYS key [key ...]]",
     .summary = "Moves or copies keys to another server.",
     .differs = "Each call makes a connection of its own, without TLS; none is kept for the next."},
};

COMMAND_FAMILY("generic", migrate_rows)
