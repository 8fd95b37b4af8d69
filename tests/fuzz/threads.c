#include "tests/fuzz/threads.h"

#include <pthread.h>

#include "shard/shards.h"
#include "storage/base/check.h"
#include "tests/simulation/wrap.h"

static bool is_putting_off;

/* Such a thread's id is its index. */
static struct {
    void *(*start)(void *argument);
    void *argument;
} waiting[SHARDS_MAX];
static size_t waiting_count;

DECLARE_WRAP(pthread_create);
DECLARE_WRAP(pthread_join);
DECLARE_WRAP(pthread_setname_np);

void threads_put_off(bool put_off)
{
    is_putting_off = put_off;
    waiting_count = 0;
}

int WRAPPED(pthread_create)(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                            void *argument)
{
    if (!is_putting_off)
        return REAL(pthread_create)(thread, attributes, start, argument);
    CHECK(waiting_count < SHARDS_MAX);
    waiting[waiting_count].start = start;
    waiting[waiting_count].argument = argument;
    *thread = waiting_count++;
    return 0;
}

int WRAPPED(pthread_join)(pthread_t thread, void **result)
{
    if (!is_putting_off)
        return REAL(pthread_join)(thread, result);
    waiting[thread].start(waiting[thread].argument);
    return 0;
}

int WRAPPED(pthread_setname_np)(pthread_t thread, const char *name)
{
    return is_putting_off ? 0 : REAL(pthread_setname_np)(thread, name);
}
