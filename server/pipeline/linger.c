#include "server/pipeline/linger.h"

#include "net/loop.h"
#include "storage/base/alloc.h"

/* A message waits for about as long as the sends themselves would take, and never above a millisecond. */
enum { BASE_US = 200, PER_CLIENT_US = 8, LONGEST_US = 1000 };

void linger_add(struct lingering *linger, struct client *client, int64_t now_us)
{
    if (client->lingers)
        return;
    if (linger->count == 0)
        linger->since_us = now_us;
    ARRAY_RESERVE(linger->clients, linger->capacity, linger->count + 1);
    linger->clients[linger->count++] = client;
    client->lingers = true;
}

void linger_end(struct lingering *linger)
{
    for (size_t i = 0; i < linger->count; i++) {
        linger->clients[i]->lingers = false;
        loop_queue_output(&linger->clients[i]->connection);
    }
    linger->count = 0;
}

bool linger_goes_on(struct lingering *linger, bool input_was_pipelined, int64_t now_us)
{
    int64_t waited_us = now_us - linger->since_us;
    if (!input_was_pipelined || waited_us >= LONGEST_US ||
        waited_us >= BASE_US + PER_CLIENT_US * (int64_t)linger->count)
        linger_end(linger);
    return linger->count > 0;
}
