#include "server/observe/observe.h"

#include <time.h>
#if defined(__x86_64__)
#include <cpuid.h>
#include <x86intrin.h>
#endif

#include "server/config.h"
#include "server/observe/durations.h"
#include "server/observe/hotkeys.h"
#include "server/observe/latency.h"
#include "server/observe/monitor.h"
#include "server/observe/slowlog.h"
#include "server/transaction.h"
#include "storage/base/alloc.h"

enum { SAMPLING_MASK = 255, FAST_COMMAND_US_MAX = 1000, CALIBRATION_NS = 2000000 };

uint8_t *observe_masks;
bool observe_everything;

/* Zero unless the processor's own counter, which is cheaper to read than the system's clock, is in use. */
static double ns_per_cycle;

static uint64_t steady_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#if defined(__x86_64__)
/* Reads both clocks at the same moment: the closest of a few tries, as a thread may be interrupted. */
static void read_both(uint64_t *cycles, uint64_t *ns)
{
    uint64_t closest = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        uint64_t before = __rdtsc(), now_ns = steady_ns(), spread = __rdtsc() - before;
        if (spread < closest) {
            closest = spread;
            *cycles = before;
            *ns = now_ns;
        }
    }
}

static void calibrate(void)
{
    enum { POWER_LEAF_OFFSET = 7, INVARIANT_COUNTER = 1 << 8 };
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(0x80000000 + POWER_LEAF_OFFSET, &eax, &ebx, &ecx, &edx) || !(edx & INVARIANT_COUNTER))
        return;
    uint64_t cycles[2] = {}, ns[2] = {};
    read_both(&cycles[0], &ns[0]);
    nanosleep(&(struct timespec){.tv_nsec = CALIBRATION_NS}, nullptr);
    read_both(&cycles[1], &ns[1]);
    ns_per_cycle = (double)(ns[1] - ns[0]) / (double)(cycles[1] - cycles[0]);
}

static uint64_t stopwatch_start(void)
{
    return ns_per_cycle > 0 ? __rdtsc() : steady_ns();
}
#else
static void calibrate(void)
{
}

static uint64_t stopwatch_start(void)
{
    return steady_ns();
}
#endif

static uint64_t stopwatch_elapsed_ns(uint64_t start)
{
    int64_t elapsed = (int64_t)(stopwatch_start() - start);
    if (elapsed < 0)
        return 0;
    return (uint64_t)(ns_per_cycle > 0 ? (int64_t)((double)elapsed * ns_per_cycle) : elapsed);
}

/* Redis does not flag these as fast, since they may free a large value or take many keys. Here large values
 * are freed in slices, and a call with many keys is observed anyway. */
static bool takes_constant_time(const struct command *command)
{
    /* EXEC's own task only begins the reply; its commands are observed by themselves. */
    static const char *const names[] = {"exec",   "set", "setex",  "psetex",    "mset",
                                        "msetnx", "del", "setbit", "rpoplpush", "lmove"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(command->name, names[i]) == 0)
            return true;
    }
    return command->flags & CMD_FAST;
}

const char *observe_choose_commands(void)
{
    int64_t threshold_us = config.slowlog_log_slower_than;
    observe_everything =
        monitor_count > 0 || hotkeys_running || (threshold_us >= 0 && threshold_us < FAST_COMMAND_US_MAX);
    for (size_t id = 0; observe_masks && id < command_count(); id++)
        observe_masks[id] = !observe_everything && takes_constant_time(command_at(id)) ? SAMPLING_MASK : 0;
    return nullptr;
}

void observe_setup(void)
{
    observe_masks = mem_zalloc_lines(command_count());
    observe_choose_commands();
    calibrate();
}

static void report_duration(const struct call *call, int64_t duration_us)
{
    int64_t threshold_us = config.slowlog_log_slower_than;
    if (threshold_us >= 0 && duration_us >= threshold_us && !(call->command->flags & CMD_SKIP_SLOWLOG))
        slowlog_add(call, duration_us);
    if (unlikely(duration_us >= 1000))
        latency_note(call->command->flags & CMD_FAST ? "fast-command" : "command", duration_us / 1000);
}

/* EXEC and the commands that hold no shard are shown when they are routed, and a woken one has been shown. */
static bool is_shown_as_it_runs(const struct call *call)
{
    return call->held && !(call->flags & CALL_WOKEN) && !command_is_exec(call->command);
}

void observe_run(struct call *call, uint64_t calls)
{
    /* A split command is timed by its first piece. */
    if (call->flags & CALL_LATER_PIECE) {
        call->command->run(call);
        return;
    }

    /* Scripts are flagged so, and are shown before the commands that they run. All others come after. */
    uint32_t flags = call->command->flags;
    bool monitored = unlikely(monitor_shows(call->command)) && is_shown_as_it_runs(call);
    if (monitored && (flags & CMD_SKIP_MONITOR))
        monitor_send(call, monitor_line(call));

    size_t reply_size = output_size(&call->reply->output);
    uint64_t start = stopwatch_start();
    call->command->run(call);
    uint64_t ns = stopwatch_elapsed_ns(start);

    if (monitored && !(flags & CMD_SKIP_MONITOR))
        monitor_send(call, monitor_line(call));
    /* A command that has blocked has no reply yet, and is timed when it runs again. */
    if (output_size(&call->reply->output) == reply_size)
        return;
    if (unlikely(hotkeys_running))
        hotkeys_note(call, ns, output_size(&call->reply->output) - reply_size);
    /* A call that was observed only for its size would skew the sample. */
    if (!(calls & observe_masks[call->command->id]))
        durations_add(call->command->id, ns);
    report_duration(call, (int64_t)(ns / 1000));
}
