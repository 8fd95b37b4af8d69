#include "server/acl/users.h"

#include "server/admin/clients.h"
#include "server/pubsub.h"
#include "storage/base/alloc.h"

struct user default_user;

/* Stands in for a deleted user while its clients' last commands drain. With no selector, it allows nothing.
 */
static struct user nobody = {.name = "(deleted)"};

static struct user **users;
static size_t user_count;
static size_t user_capacity;

/* Where the name is, or belongs. */
static size_t position_of(struct slice name)
{
    size_t low = 0, high = user_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(slice_of(users[middle]->name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct user *user)
{
    size_t position = position_of(slice_of(user->name));
    ARRAY_RESERVE(users, user_capacity, user_count + 1);
    memmove(users + position + 1, users + position, (user_count++ - position) * sizeof(struct user *));
    users[position] = user;
}

void users_init_default(struct user *user)
{
    const struct slice rules[] = {SLICE("on"), SLICE("~*"), SLICE("&*"), SLICE("+@all")};
    struct rule_error error;
    user_init(user, SLICE("default"));
    CHECK(user_apply(user, rules, COUNT_OF(rules), &error));
    user_set_password(user, slice_of(config.requirepass));
}

void users_setup(void)
{
    users_init_default(&default_user);
    insert(&default_user);
}

const char *users_apply_requirepass(void)
{
    if (user_count > 0)
        user_set_password(&default_user, slice_of(config.requirepass));
    return nullptr;
}

size_t users_count(void)
{
    return user_count;
}

struct user *user_at(size_t index)
{
    return users[index];
}

struct user *user_named(struct slice name)
{
    size_t position = position_of(name);
    return position < user_count && slice_equal(slice_of(users[position]->name), name) ? users[position]
                                                                                       : nullptr;
}

void users_store(struct user *user)
{
    struct user *place = user_named(slice_of(user->name));
    if (place) {
        user_free(place);
        *place = *user;
    } else {
        place = mem_alloc(sizeof *place);
        *place = *user;
        insert(place);
    }
}

struct deletion {
    const struct user *user;
    struct client *current;
};

static bool close_if_of_user(void *context, struct client *client)
{
    const struct deletion *deletion = context;
    if (client->user == deletion->user) {
        client->user = &nobody;
        if (!client->killed)
            client_dismiss(client, deletion->current);
    }
    return true;
}

void users_delete(struct user *user, struct client *current)
{
    CHECK(user != &default_user);
    /* One that has just been killed may still have commands in the order, which will look at its user. */
    clients_visit_even_killed(close_if_of_user, &(struct deletion){user, current});

    size_t position = position_of(slice_of(user->name));
    memmove(users + position, users + position + 1, (--user_count - position) * sizeof(struct user *));
    user_free(user);
    mem_free(user);
}

static bool may_hear(const void *user, struct slice channel, bool is_pattern)
{
    return user_allows_channel(user, channel, is_pattern);
}

static bool close_if_forbidden(void *current, struct client *client)
{
    if (client->subscriber && !client->user->unrestricted &&
        !pubsub_all_subscriptions(client, may_hear, client->user))
        client_dismiss(client, current);
    return true;
}

void users_close_forbidden_subscribers(struct client *current)
{
    clients_visit(close_if_forbidden, current);
}
