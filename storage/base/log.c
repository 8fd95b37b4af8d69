#include "storage/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "storage/base/clock.h"

enum { MESSAGE_MAX = 1024, PREFIX_MAX = 64, ESCAPE_BYTES = 4 };

static atomic_int lowest_level = LOG_NOTICE;
static atomic_int log_fd = STDOUT_FILENO;

void log_set_level(enum log_level level)
{
    lowest_level = (int)level;
}

bool log_set_file(const char *path)
{
    int fd = path[0] ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : STDOUT_FILENO;
    if (fd < 0)
        return false;
    int old_fd = atomic_exchange(&log_fd, fd);
    if (old_fd != STDOUT_FILENO)
        close(old_fd);
    return true;
}

int log_descriptor(void)
{
    return log_fd;
}

static size_t write_prefix(char line[PREFIX_MAX], enum log_level level)
{
    int64_t now_ms = clock_unix_ms();
    time_t seconds = now_ms / 1000;
    struct tm local;
    char date[32];
    strftime(date, sizeof date, "%d %b %Y %H:%M:%S", localtime_r(&seconds, &local));
    return (size_t)snprintf(line, PREFIX_MAX, "%d:M %s.%03d %c ", getpid(), date, (int)(now_ms % 1000),
                            ".-*#"[level]);
}

void log_write(enum log_level level, const char *format, ...)
{
    if ((int)level < lowest_level)
        return;
    int saved_errno = errno;

    char message[MESSAGE_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    char line[PREFIX_MAX + MESSAGE_MAX * ESCAPE_BYTES];
    size_t len = write_prefix(line, level);
    for (const unsigned char *c = (const unsigned char *)message; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            len += (size_t)snprintf(line + len, ESCAPE_BYTES + 1, "\\x%02x", *c);
        else
            line[len++] = (char)*c;
    }
    line[len++] = '\n';

    /* One write keeps the line whole among threads. If it fails there is nowhere to say so. */
    while (write(log_fd, line, len) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}
