/* The checked longjmp() refuses to change stacks. */
#undef _FORTIFY_SOURCE

#include "tests/simulation/fibers.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "shard/shards.h"
#include "shard/sync.h"
#include "storage/base/alloc.h"
#include "storage/base/check.h"
#include "storage/base/random.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/wrap.h"

/* ASan keeps each fiber's local variables on a "fake stack", which is put aside while another runs. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define note_leaving __sanitizer_start_switch_fiber
#define note_arrival __sanitizer_finish_switch_fiber
#else
#define note_leaving(fake_stack, stack, size) ((void)0)
#define note_arrival(fake_stack, from_stack, from_size) ((void)0)
#endif

enum { FIBERS_MAX = SHARDS_MAX + 8, STACK_BYTES = 512 * 1024, STALL_STEPS_MAX = 600 };

struct fiber {
    jmp_buf context; /* Unlike swapcontext(), a jump makes no system call. */
    char *stack;     /* nullptr until it first runs. */
    char *locals;    /* Its thread-local variables, while the block has another fiber's. */
    void *fake_stack;
    void *(*start)(void *argument);
    void *argument;
    bool (*condition)(void *subject); /* nullptr unless it is waiting. */
    void *subject;
    uint64_t stalled_until_step;
};

static struct fiber fibers[FIBERS_MAX];
static unsigned fiber_count;
static struct fiber *running;
static uint64_t step;

static unsigned blocks_max;
static unsigned blocks_left;
static unsigned stall_odds;

static struct {
    jmp_buf context;
    const void *stack;
    size_t stack_size;
    void *fake_stack;
} scheduler;

/* The program's block of thread-local variables, and what it held before any fiber ran. */
static struct {
    char *block;
    char *initial;
    size_t size;
    struct fiber *owner;
} locals;

static int find_locals(struct dl_phdr_info *program, [[maybe_unused]] size_t info_size, void *)
{
    for (int i = 0; i < program->dlpi_phnum; i++) {
        if (program->dlpi_phdr[i].p_type == PT_TLS)
            locals.size = program->dlpi_phdr[i].p_memsz;
    }
    locals.block = program->dlpi_tls_data;
    locals.initial = mem_strndup(locals.block, locals.size);
    return 1; /* The program comes first, and libraries keep theirs. */
}

/* Scheduling. */

void fibers_enable(void)
{
    dl_iterate_phdr(find_locals, nullptr);
}

static bool is_enabled(void)
{
    return locals.block != nullptr;
}

void fibers_set_preemption(unsigned blocks, unsigned odds)
{
    blocks_max = blocks;
    stall_odds = odds;
}

static void give_way(void)
{
    note_leaving(&running->fake_stack, scheduler.stack, scheduler.stack_size);
    if (!_setjmp(running->context))
        _longjmp(scheduler.context, 1);
    note_arrival(running->fake_stack, &scheduler.stack, &scheduler.stack_size);
}

static bool never(void *)
{
    return false;
}

static void enter_fiber(void)
{
    note_arrival(running->fake_stack, &scheduler.stack, &scheduler.stack_size);
    random_seed(chance_below(UINT32_MAX));
    running->start(running->argument);
    fiber_wait_until(never, nullptr);
}

static void jump_to(struct fiber *fiber)
{
    if (fiber->stack) {
        note_leaving(&scheduler.fake_stack, fiber->stack, STACK_BYTES);
        _longjmp(fiber->context, 1);
    }
    static ucontext_t first;
    fiber->stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(fiber->stack != MAP_FAILED && getcontext(&first) == 0);
    first.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
    makecontext(&first, enter_fiber, 0);
    note_leaving(&scheduler.fake_stack, fiber->stack, STACK_BYTES);
    setcontext(&first);
}

static void resume(struct fiber *fiber)
{
    if (locals.owner != fiber) {
        if (locals.owner)
            memcpy(locals.owner->locals, locals.block, locals.size);
        memcpy(locals.block, fiber->locals, locals.size);
        locals.owner = fiber;
    }
    blocks_left = blocks_max ? 1 + chance_below(blocks_max) : 0;
    running = fiber;
    if (!_setjmp(scheduler.context))
        jump_to(running);
    note_arrival(scheduler.fake_stack, nullptr, nullptr);
    running = nullptr;
}

bool fibers_step(void)
{
    step++;
    struct fiber *ready[FIBERS_MAX];
    unsigned count = 0;
    for (struct fiber *fiber = fibers; fiber < fibers + fiber_count; fiber++) {
        if (fiber->stalled_until_step <= step && (!fiber->condition || fiber->condition(fiber->subject)))
            ready[count++] = fiber;
    }
    if (count > 0)
        resume(ready[chance_below(count)]);
    return count > 0;
}

bool fibers_end_a_stall(void)
{
    unsigned first = chance_below(fiber_count);
    for (unsigned i = 0; i < fiber_count; i++) {
        struct fiber *fiber = &fibers[(first + i) % fiber_count];
        if (fiber->stalled_until_step > step) {
            fiber->stalled_until_step = 0;
            return true;
        }
    }
    return false;
}

void fiber_stall(unsigned steps)
{
    running->stalled_until_step = step + steps;
    give_way();
}

void fiber_wait_until(bool (*condition)(void *subject), void *subject)
{
    while (is_enabled() && !condition(subject)) {
        if (!running) {
            CHECK(fibers_step() || fibers_end_a_stall());
            continue;
        }
        running->condition = condition;
        running->subject = subject;
        give_way();
        running->condition = nullptr;
    }
}

void __sanitizer_cov_trace_pc(void); // NOLINT(bugprone-reserved-identifier)
void __sanitizer_cov_trace_pc(void)  // NOLINT(bugprone-reserved-identifier)
{
    if (!running || !blocks_left || --blocks_left > 0)
        return;
    if (stall_odds && chance_one_in(stall_odds))
        fiber_stall(chance_below(STALL_STEPS_MAX));
    else
        give_way();
}

/* What the server calls. */

DECLARE_WRAP(pthread_create);
DECLARE_WRAP(pthread_detach);
DECLARE_WRAP(pthread_setname_np);
DECLARE_WRAP(pthread_mutex_lock);
DECLARE_WRAP(pthread_cond_wait);
DECLARE_WRAP(pthread_cond_signal);
DECLARE_WRAP(pthread_cond_broadcast);
DECLARE_WRAP(sem_wait);
DECLARE_WRAP(short_lock_take);
DECLARE_WRAP(spin_pause);

int WRAPPED(pthread_create)(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                            void *argument)
{
    if (!is_enabled())
        return REAL(pthread_create)(thread, attributes, start, argument);
    CHECK(fiber_count < FIBERS_MAX);
    struct fiber *fiber = &fibers[fiber_count++];
    fiber->start = start;
    fiber->argument = argument;
    fiber->locals = mem_strndup(locals.initial, locals.size);
    *thread = pthread_self();
    return 0;
}

int WRAPPED(pthread_detach)([[maybe_unused]] pthread_t thread)
{
    return 0;
}

int WRAPPED(pthread_setname_np)([[maybe_unused]] pthread_t thread, [[maybe_unused]] const char *name)
{
    return 0;
}

static bool mutex_is_free(void *mutex)
{
    return pthread_mutex_trylock(mutex) == 0 && pthread_mutex_unlock(mutex) == 0;
}

int WRAPPED(pthread_mutex_lock)(pthread_mutex_t *mutex)
{
    fiber_wait_until(mutex_is_free, mutex);
    return REAL(pthread_mutex_lock)(mutex);
}

/* Any signal wakes every waiter, which is allowed. */
static _Atomic uint64_t signal_count;

static bool has_been_signalled(void *count_before)
{
    return signal_count != *(uint64_t *)count_before;
}

int WRAPPED(pthread_cond_wait)(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    if (!is_enabled())
        return REAL(pthread_cond_wait)(condition, mutex);
    uint64_t count_before = signal_count;
    pthread_mutex_unlock(mutex);
    fiber_wait_until(has_been_signalled, &count_before);
    return WRAPPED(pthread_mutex_lock)(mutex);
}

int WRAPPED(pthread_cond_signal)(pthread_cond_t *condition)
{
    signal_count++;
    return REAL(pthread_cond_signal)(condition);
}

int WRAPPED(pthread_cond_broadcast)(pthread_cond_t *condition)
{
    signal_count++;
    return REAL(pthread_cond_broadcast)(condition);
}

static bool semaphore_is_posted(void *semaphore)
{
    int value;
    return sem_getvalue(semaphore, &value) == 0 && value > 0;
}

int WRAPPED(sem_wait)(sem_t *semaphore)
{
    fiber_wait_until(semaphore_is_posted, semaphore);
    return REAL(sem_wait)(semaphore);
}

static bool short_lock_is_free(void *lock)
{
    return !ck_spinlock_fas_locked(&((struct short_lock *)lock)->lock);
}

void WRAPPED(short_lock_take)(struct short_lock *lock)
{
    fiber_wait_until(short_lock_is_free, lock);
    REAL(short_lock_take)(lock);
}

void WRAPPED(spin_pause)(void)
{
}
