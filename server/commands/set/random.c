/* SRANDMEMBER and SPOP. */
#include "server/args.h"
#include "server/commands/picks.h"
#include "server/commands/set/members.h"
#include "storage/types/item_queue.h"

enum {
    /* Keeps each journaled SREM of a huge SPOP to a size that any reader accepts. */
    SREM_MEMBERS_MAX = 1024,
    /* Redis rebuilds a set after popping this many times what is left. */
    REBUILD_RATIO = 5,
};

struct popping {
    const struct entry *set;
    struct item_queue members;
};

static void write_member(struct reply *reply, const struct entry *set, size_t place,
                         [[maybe_unused]] bool with_value)
{
    char text[INT_TEXT_MAX];
    reply_bulk(reply, set_member_at(set, place, text));
}

static size_t random_place(const struct entry *set)
{
    struct sample_source source = set_sample_source(set);
    return sample_one(&source);
}

static void cmd_srandmember(struct call *call)
{
    bool counted = call->argc > 2;
    struct picks picks;
    if (call->argc > 3) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    if (counted && !picks_parse(call, nullptr, &picks))
        return;

    struct entry set;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_SET, &set);
    if (state == KEY_FOUND && counted) {
        struct sample_source source = set_sample_source(&set);
        picks_reply(call, picks, &source, write_member);
    } else if (state == KEY_FOUND) {
        write_member(call->reply, &set, random_place(&set), false);
    } else if (state == KEY_MISSING && counted) {
        reply_array(call->reply, 0);
    } else if (state == KEY_MISSING) {
        reply_null(call->reply);
    }
}

static void pop_one(struct call *call, struct slice key, struct entry *set)
{
    char text[INT_TEXT_MAX];
    size_t place = random_place(set);
    struct slice member = set_member_at(set, place, text);
    reply_bulk(call->reply, member);
    call_journal(call, (struct slice[]){SLICE("SREM"), key, member}, 3);

    set_remove_at(set, place);
    call_changed(call, key, EVENT_SET, "spop");
    if (set_count(set) == 0)
        call_delete_emptied(call, key, set);
}

static void pop_all(struct call *call, struct slice key, struct entry *set)
{
    reply_members(call->reply, set);
    call_journal(call, (struct slice[]){SLICE("DEL"), key}, 2);
    call_changed_many(call, key, EVENT_SET, "spop", set_count(set));
    call_delete_emptied(call, key, set);
}

static bool copy_member(void *context, size_t place)
{
    struct popping *popping = context;
    char text[INT_TEXT_MAX];
    item_queue_add(&popping->members, set_member_at(popping->set, place, text));
    return true;
}

/* `count` is less than the size of the set. */
static void pop_some(struct call *call, struct slice key, struct entry *set, size_t count)
{
    struct popping popping = {set};
    struct sample_source source = set_sample_source(set);
    sample_distinct(&source, count, copy_member, &popping);

    reply_set(call->reply, count);
    struct slice srem[2 + SREM_MEMBERS_MAX];
    srem[0] = SLICE("SREM");
    srem[1] = key;
    for (size_t left = count; left;) {
        struct slice *members = srem + 2;
        size_t taken = 0;
        for (; taken < SREM_MEMBERS_MAX && item_queue_take(&popping.members, &members[taken]); taken++)
            reply_bulk(call->reply, members[taken]);
        set_remove_many(set, members, taken);
        call_journal(call, srem, 2 + (int)taken);
        left -= taken;
    }
    item_queue_free(&popping.members);

    if (set_count(set) * REBUILD_RATIO <= count)
        set_repack(set);
    call_changed_many(call, key, EVENT_SET, "spop", count);
}

static void cmd_spop(struct call *call)
{
    bool counted = call->argc > 2;
    int64_t count = 1;
    if (call->argc > 3) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    if (counted && !arg_count(call, call->argv[2], &count, nullptr))
        return;

    struct slice key = call->argv[1];
    struct entry set;
    enum key_state state = call_write_as(call, key, TYPE_SET, &set);
    if (state == KEY_WRONG_TYPE)
        return;

    if (!counted && state == KEY_MISSING)
        reply_null(call->reply);
    else if (!counted)
        pop_one(call, key, &set);
    else if (state == KEY_MISSING || count == 0)
        reply_set(call->reply, 0);
    else if ((size_t)count >= set_count(&set))
        pop_all(call, key, &set);
    else
        pop_some(call, key, &set, (size_t)count);
}

static const struct command set_random_commands[] = {
    {"srandmember", cmd_srandmember, .arity = -2, .flags = CMD_READONLY, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.0.0", .syntax = "key [count]",
     .summary = "Picks members of a set at random; a negative count allows repeats.",
     .tips = "nondeterministic_output", .differs = DIFFERS_ON_HUGE_COUNT},
    {"spop", cmd_spop, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "1.0.0", .syntax = "key [count]",
     .summary = "Removes random members from a set, and returns them.", .tips = "nondeterministic_output"},
};

COMMAND_FAMILY("set", set_random_commands)
