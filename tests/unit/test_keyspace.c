#include <criterion/criterion.h>
#include <stdio.h>

#include "storage/base/clock.h"
#include "storage/base/random.h"
#include "storage/keyspace.h"

enum { KEYS = 5000, SPAN_MS = 20000 };

static int64_t deadlines[KEYS]; /* Zero for an absent key. */

static void remove_due(void *, struct entry *entry)
{
    deadlines[load_u32(entry->payload)] = 0;
    keyspace_remove(entry);
}

/* Adds the key, or moves its record by changing its size, its deadline or both. */
static void change_key(struct keyspace *keyspace, uint32_t key, int64_t now_ms)
{
    char text[16];
    struct slice name = {text, (size_t)snprintf(text, sizeof text, "key:%u", key)};
    int64_t deadline_ms = random_below(4) ? now_ms + (int64_t)random_below(SPAN_MS) : NO_DEADLINE;
    size_t size = sizeof key + random_below(100);

    struct entry entry;
    if (!keyspace_find(keyspace, name, keyed_hash(name), &entry)) {
        keyspace_add(keyspace, name, keyed_hash(name), TYPE_STRING, size, deadline_ms, &entry);
        memcpy(entry.payload, &key, sizeof key);
    } else if (entry_deadline(&entry) != deadlines[key] || load_u32(entry.payload) != key) {
        cr_assert_fail("key %u differs from the model", key);
    } else if (random_below(2)) {
        entry_set_deadline(&entry, deadline_ms);
    } else if (random_below(2)) {
        entry_resize(&entry, size);
    } else {
        keyspace_detach(&entry);
        keyspace_attach(keyspace, name, keyed_hash(name), &entry);
    }
    deadlines[key] = entry_deadline(&entry);
}

Test(keyspace, a_sweep_finds_exactly_the_keys_that_are_due)
{
    random_seed(3);
    struct keyspace *keyspace = keyspace_new();
    int64_t now_ms = clock_unix_ms();
    for (int round = 0; round < 60; round++, now_ms += SPAN_MS / 40) {
        for (int change = 0; change < 1000; change++)
            change_key(keyspace, (uint32_t)random_below(KEYS), now_ms);
        while (!keyspace_sweep(keyspace, now_ms, &(size_t){200}, remove_due, nullptr))
            change_key(keyspace, (uint32_t)random_below(KEYS), now_ms + SPAN_MS);
        /* A due record may have moved behind the sweep, and is then left to the next one. */
        keyspace_sweep(keyspace, now_ms, &(size_t){SIZE_MAX}, remove_due, nullptr);

        size_t present = 0;
        size_t expiring = 0;
        for (int key = 0; key < KEYS; key++) {
            if (deadlines[key] && deadlines[key] < now_ms)
                cr_assert_fail("key %d outlived its deadline", key);
            present += deadlines[key] != 0;
            expiring += deadlines[key] && deadlines[key] != NO_DEADLINE;
        }
        cr_assert_eq(keyspace_count(keyspace), present);
        cr_assert_eq(keyspace->expiring, expiring);
    }
    keyspace_free(keyspace);
}

Test(keyspace, packed_records_keep_their_place_in_the_sweep)
{
    random_seed(4);
    struct keyspace *keyspace = keyspace_new();
    int64_t now_ms = clock_unix_ms();
    /* Lasting keys and expiring ones get records of one size, in pages of their own. */
    for (uint32_t key = 0; key < KEYS; key++) {
        struct slice name = {(const char *)&key, sizeof key};
        bool expires = key < KEYS / 2;
        struct entry entry;
        keyspace_add(keyspace, name, keyed_hash(name), TYPE_STRING, expires ? 32 : 40,
                     expires ? now_ms : NO_DEADLINE, &entry);
        memcpy(entry.payload, &key, sizeof key);
    }
    for (uint32_t key = 0; key < KEYS; key++) {
        struct slice name = {(const char *)&key, sizeof key};
        struct entry entry;
        if (key % 10 && keyspace_find(keyspace, name, keyed_hash(name), &entry))
            keyspace_remove(&entry);
    }
    size_t bytes = table_bytes(&keyspace->table);
    struct keyspace_defrag_cursor cursor = {};
    while (!keyspace_defragment(keyspace, &(struct defrag){.packs = true, .budget = 50}, &cursor))
        continue;
    cr_assert_lt(table_bytes(&keyspace->table), bytes / 3);

    cr_assert(keyspace_sweep(keyspace, now_ms + SPAN_MS, &(size_t){SIZE_MAX}, remove_due, nullptr));
    cr_assert_eq(keyspace->expiring, 0);
    cr_assert_eq(keyspace_count(keyspace), KEYS / 20);
    keyspace_free(keyspace);
}
