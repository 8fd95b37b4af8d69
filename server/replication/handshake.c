#include "server/replication/handshake.h"

#include <inttypes.h>
#include <stdio.h>

#include "storage/base/number.h"

/* Valkey picks its RDB version by what a replica says it is, and old ones cannot hold fields' deadlines. */
#define NEWEST_VALKEY_UNDERSTOOD "9.1.0"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* The rest of the line, or nullptr if it starts otherwise. */
static const char *after(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : nullptr;
}

static bool ask(struct wire *wire, const char *const *words, char line[WIRE_LINE_MAX])
{
    return wire_send(wire, words) && wire_read_line(wire, line);
}

static bool log_in(struct wire *wire, const struct introduction *introduction)
{
    char line[WIRE_LINE_MAX];
    if (!ask(wire, WORDS("PING"), line))
        return false;
    if (line[0] != '+' && !after(line, "-NOAUTH") && !after(line, "-NOPERM"))
        return wire_fail(wire, "PING was answered with %s", line);

    const char *user = introduction->user, *password = introduction->password;
    if (!password[0])
        return true;
    return ask(wire, user[0] ? WORDS("AUTH", user, password) : WORDS("AUTH", password), line) &&
           (line[0] == '+' || wire_fail(wire, "AUTH was answered with %s", line));
}

/* Errors are ignored, as not every primary knows every option. */
static bool describe_self(struct wire *wire, const struct introduction *introduction)
{
    char line[WIRE_LINE_MAX], port[INT_TEXT_MAX + 1];
    snprintf(port, sizeof port, "%" PRId64, introduction->announce_port);
    const char *ip = introduction->announce_ip;
    return ask(wire, WORDS("REPLCONF", "listening-port", port), line) &&
           (!ip[0] || ask(wire, WORDS("REPLCONF", "ip-address", ip), line)) &&
           ask(wire, WORDS("REPLCONF", "capa", "eof", "capa", "psync2"), line) &&
           ask(wire, WORDS("REPLCONF", "version", NEWEST_VALKEY_UNDERSTOOD), line);
}

/* Copies the id at the start of `text`, and returns what follows it, or nullptr. */
static const char *take_id(const char *text, char id[REPLICATION_ID_LEN + 1])
{
    if (!text || strcspn(text, " ") != REPLICATION_ID_LEN)
        return nullptr;
    memcpy(id, text, REPLICATION_ID_LEN);
    id[REPLICATION_ID_LEN] = '\0';
    return text + REPLICATION_ID_LEN;
}

static bool parse_full_answer(const char *line, struct sync_answer *answer)
{
    const char *rest = take_id(after(line, "+FULLRESYNC "), answer->id);
    int64_t offset;
    if (!rest || !rest[0] || !int_parse(slice_of(rest + 1), &offset) || offset < 0 || offset > INT64_MAX / 2)
        return false;
    answer->is_full = true;
    answer->offset = (uint64_t)offset;
    return true;
}

bool handshake_run(struct wire *wire, const struct introduction *introduction, struct sync_answer *answer)
{
    bool can_continue = introduction->id[0];
    char line[WIRE_LINE_MAX], next_byte[INT_TEXT_MAX + 1];
    snprintf(next_byte, sizeof next_byte, "%" PRId64, can_continue ? (int64_t)introduction->offset + 1 : -1);
    const char *const *psync = WORDS("PSYNC", can_continue ? introduction->id : "?", next_byte,
                                     introduction->takes_over ? "FAILOVER" : nullptr);
    if (!log_in(wire, introduction) || !describe_self(wire, introduction) || !ask(wire, psync, line))
        return false;

    *answer = (struct sync_answer){.offset = introduction->offset};
    if (can_continue && after(line, "+CONTINUE")) {
        if (!take_id(after(line, "+CONTINUE "), answer->id))
            memcpy(answer->id, introduction->id, sizeof answer->id);
        return true;
    }
    return parse_full_answer(line, answer) || wire_fail(wire, "PSYNC was answered with %s", line);
}

bool handshake_read_snapshot_head(struct wire *wire, struct snapshot_head *head)
{
    char line[WIRE_LINE_MAX];
    if (!wire_read_line(wire, line))
        return false;
    head->size = -1;
    return take_id(after(line, "$EOF:"), head->mark) ||
           (line[0] == '$' && int_parse(slice_of(line + 1), &head->size) && head->size > 0) ||
           wire_fail(wire, "the primary sent %s instead of a snapshot", line);
}
