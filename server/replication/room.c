#include "server/replication/room.h"

#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

#include "server/config.h"
#include "server/databases.h"
#include "server/memory/ceiling.h"
#include "server/persistence/load.h"
#include "server/persistence/persistence.h"
#include "server/persistence/snapshot.h"
#include "server/pipeline/errand.h"
#include "server/replication/history.h"
#include "server/replication/replicas.h"
#include "storage/base/log.h"
#include "storage/value.h"

/* Dropping less data than this fraction of the ceiling would win too little. */
enum { NEGLIGIBLE_DIVISOR = 16 };

/* About how much more a large collection takes in memory than in a snapshot. */
enum { EXPANSION_FACTOR = 3 };

enum { FREEING_POLL_US = 2000 };

/* The new data is taken to be as large as the old, or to fill maxmemory. */
bool room_may_run_out(void)
{
    size_t used = mem_used(), ceiling = ceiling_bytes();
    return used > ceiling / NEGLIGIBLE_DIVISOR && used + MAX(used, (size_t)config.maxmemory) > ceiling;
}

static void start_refusing(struct call *, void *)
{
    server_is_loading = true;
    load_note_start();
}

/* An errand of its own, so that it comes after the commands that were admitted before the last. One of those
 * may have made this server a primary. */
static void drop_data(struct call *call, void *context)
{
    struct room *room = context;
    if (*room->cancelled) {
        server_is_loading = false;
        return;
    }
    log_write(LOG_NOTICE, "Dropping the earlier data, as the full sync has reached memory-ceiling");
    replicas_drop_all("this server is having a full sync");
    history_forget();
    persistence_cancel_jobs();
    database_flush(call, -1, true);
    room->has_dropped_data = true;
}

/* The first thread to need room makes it, and the others wait for that. */
void room_make(struct room *room, size_t stored_bytes)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (mem_used() + stored_bytes * EXPANSION_FACTOR <= ceiling_bytes())
        return;
    pthread_mutex_lock(&lock);
    if (!room->has_dropped_data && !*room->cancelled) {
        errand_run(start_refusing, nullptr);
        errand_run(drop_data, room);
        while (!*room->cancelled && (snapshot_is_running() || reclaim_pending() > 0))
            usleep(FREEING_POLL_US);
    }
    pthread_mutex_unlock(&lock);
}

static void stop_refusing(struct call *call, void *is_installed)
{
    server_is_loading = false;
    if (*(bool *)is_installed)
        persistence_review(call, nullptr);
    else
        persistence_data_replaced(call);
}

/* With the data gone, only a shutdown can cancel. The server then stays loading, which leaves its files
 * alone. */
void room_finish(struct room *room, bool is_installed)
{
    if (room->has_dropped_data && (is_installed || !*room->cancelled))
        errand_run(stop_refusing, &is_installed);
}
