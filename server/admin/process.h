/* The server as a process: daemonize, the pid file, the crash report, and what identifies this run. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { RUN_ID_LEN = 40 };

/* Set by process_start(). */
struct process {
    char run_id[RUN_ID_LEN + 1];
    int64_t started_steady_us;
};

extern struct process process;

/* Call once the configuration is loaded, and before any thread starts: it may fork. */
void process_start(void);
void process_end(void);

size_t process_resident_bytes(void);
