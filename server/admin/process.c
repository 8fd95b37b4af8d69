#include "server/admin/process.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/config.h"
#include "storage/base/check.h"
#include "storage/base/clock.h"
#include "storage/base/hex.h"
#include "storage/base/log.h"
#include "storage/base/number.h"

enum { BACKTRACE_FRAMES = 64 };

struct process process;
static bool has_pidfile;

/* Kept open, since a shard's thread reads it between commands, and opening is most of the cost. */
static int memory_status_fd = -1;

static void write_to_log(struct slice text)
{
    while (write(log_descriptor(), text.data, text.len) < 0 && errno == EINTR)
        continue;
}

/* Takes no lock and allocates nothing, since the crash may have happened inside either. */
static void report_crash(int signal_number)
{
    if (config.crash_log_enabled) {
        char number[INT_TEXT_MAX];
        void *frames[BACKTRACE_FRAMES];
        write_to_log(SLICE("\nsherd " SHERD_VERSION " crashed with signal "));
        write_to_log((struct slice){number, int_format(number, signal_number)});
        write_to_log(SLICE(". Backtrace (addr2line -f -i -e sherd OFFSET names a frame):\n"));
        backtrace_symbols_fd(frames, backtrace(frames, BACKTRACE_FRAMES), log_descriptor());
    }
    /* The handler has been reset, so this ends the process as the signal would have, core dump included. */
    raise(signal_number);
}

static void catch_crashes(void)
{
    /* The first backtrace loads a library, which must not happen in the handler. */
    void *frame;
    backtrace(&frame, 1);

    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* A sanitizer's own handler reports more. */
        struct sigaction action = {.sa_handler = report_crash, .sa_flags = (int)SA_RESETHAND}, old;
        if (sigaction(signals[i], nullptr, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(signals[i], &action, nullptr);
    }
}

/* As in Redis, failure is not fatal: stock files name a folder that only root may write to. */
static void write_pidfile(void)
{
    FILE *file = fopen(config.pidfile, "we");
    if (file) {
        fprintf(file, "%d\n", (int)getpid());
        has_pidfile = fclose(file) == 0;
    }
    if (!has_pidfile)
        log_write(LOG_WARNING, "Cannot write the pid file %s: %s", config.pidfile, strerror(errno));
}

void process_start(void)
{
    if (config.daemonize && daemon(true, false) != 0) {
        log_write(LOG_WARNING, "Cannot run in the background: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
    if (*config.pidfile)
        write_pidfile();
    catch_crashes();
    memory_status_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);

    hex_write_random(process.run_id, RUN_ID_LEN);
    process.started_steady_us = clock_steady_us();
}

void process_end(void)
{
    if (has_pidfile)
        unlink(config.pidfile);
}

size_t process_resident_bytes(void)
{
    /* The second number is the resident pages. */
    char line[128] = {};
    const char *second = pread(memory_status_fd, line, sizeof line - 1, 0) > 0 ? strchr(line, ' ') : nullptr;
    return second ? strtoull(second, nullptr, 10) * (size_t)sysconf(_SC_PAGESIZE) : 0;
}
