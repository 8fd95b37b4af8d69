#include "tests/simulation/stream_check.h"

#include "tests/simulation/effects.h"

#define SELECT_START "*2\r\n$6\r\nSELECT\r\n$1\r\n"

static int selected_db = -1;

static bool take(struct slice *rest, struct slice wanted)
{
    if (!slice_starts_with(*rest, wanted))
        return false;
    *rest = (struct slice){rest->data + wanted.len, rest->len - wanted.len};
    return true;
}

static void take_effect(struct slice *rest, const struct runner *runner, uint32_t index)
{
    if (take(rest, SLICE(SELECT_START))) {
        selected_db = rest->data[0] - '0';
        CHECK(take(rest, (struct slice){rest->data, 1}) && take(rest, SLICE("\r\n")));
    }
    CHECK(selected_db == runner->effects[index].db);
    CHECK(take(rest, effects_bytes_of(runner, index)));
}

/* Returns how many effects there were, without marks. */
static unsigned take_task(struct slice *rest, const struct batch *batch, uint32_t task)
{
    const struct runner *runner = &batch->runners[batch->tasks[task].runner];
    unsigned count = 0;
    for (uint32_t i = 0; i < runner->effect_count; i++) {
        if (runner->effects[i].task == task && runner->effects[i].db >= 0) {
            take_effect(rest, runner, i);
            count++;
        }
    }
    return count;
}

void stream_check(const struct batch *batch, struct slice bytes)
{
    const struct slice multi = SLICE("*1\r\n$5\r\nMULTI\r\n"), exec = SLICE("*1\r\n$4\r\nEXEC\r\n");
    for (uint32_t task = 0; task < batch->plan.task_count;) {
        uint32_t unit = task;
        struct slice rest = bytes;
        bool is_wrapped = take(&rest, multi);
        unsigned count = 0;
        for (; task < batch->plan.task_count && batch->tasks[task].unit == unit; task++)
            count += take_task(&rest, batch, task);
        CHECK(task > unit);
        if (count == 0)
            continue;
        CHECK(is_wrapped ? take(&rest, exec) : count == 1 || !batch->tasks[unit].client);
        bytes = rest;
    }
    CHECK(bytes.len == 0);
}
