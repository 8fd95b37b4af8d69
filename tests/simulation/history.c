#include "tests/simulation/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "storage/base/check.h"

struct history *history_new(void)
{
    struct history *history = mmap(nullptr, sizeof *history, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(history != MAP_FAILED);
    return history;
}

void history_free(struct history *history)
{
    munmap(history, sizeof *history);
}

struct slice history_keep(struct history *history, struct slice text)
{
    CHECK(text.len <= HISTORY_TEXT_MAX - history->text_len);
    char *copy = history->text + history->text_len;
    if (text.len)
        memcpy(copy, text.data, text.len);
    history->text_len += text.len;
    return (struct slice){copy, text.len};
}

void history_add(struct history *history, struct event event)
{
    CHECK(history->event_count < EVENTS_MAX);
    event.text = history_keep(history, event.text);
    history->events[history->event_count++] = event;
}

static int compare_events(const void *a, const void *b)
{
    const struct event *first = a;
    const struct event *second = b;
    if (first->place != second->place)
        return first->place < second->place ? -1 : 1;
    return (int)first->kind - (int)second->kind;
}

void history_sort(struct history *history)
{
    qsort(history->events, history->event_count, sizeof *history->events, compare_events);
}

void history_print(const struct history *history)
{
    static const char *const names[] = {"", "times out\n", "is closed\n", "(the sweep)\n", "hangs up\n"};
    for (const struct event *event = history->events; event < history->events + history->event_count;
         event++) {
        printf("batch %" PRIu64 " task %u at %" PRId64 ": client %u %s%.*s", event->place >> 32,
               (uint32_t)event->place, event->now_ms % 100000, event->client + 1, names[event->kind],
               SLICE_ARGS(event->text));
    }
}
