#include "storage/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "storage/base/clock.h"

enum { MESSAGE_MAX = 1024, PREFIX_MAX = 64, ESCAPE_BYTES = 4 };
enum { LOG_FILE_FLAGS = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, LOG_FILE_MODE = 0644 };

static atomic_int lowest_level = LOG_NOTICE;
static int log_fd = STDOUT_FILENO;
static char log_path[PATH_MAX]; /* Empty for standard output. */

void log_set_level(enum log_level level)
{
    lowest_level = (int)level;
}

/* Only before other threads start. */
bool log_set_file(const char *path)
{
    int fd = path[0] ? open(path, LOG_FILE_FLAGS, LOG_FILE_MODE) : STDOUT_FILENO;
    if (fd < 0)
        return false;
    if (log_fd != STDOUT_FILENO)
        close(log_fd);
    log_fd = fd;
    snprintf(log_path, sizeof log_path, "%s", path);
    return true;
}

/* logrotate moves Redis's log away without sending a signal, since Redis opens it for each line. */
static void follow_rotation(void)
{
    struct stat named, held;
    if (!log_path[0] || (stat(log_path, &named) == 0 && fstat(log_fd, &held) == 0 &&
                         named.st_dev == held.st_dev && named.st_ino == held.st_ino))
        return;
    int fd = open(log_path, LOG_FILE_FLAGS, LOG_FILE_MODE);
    if (fd >= 0) {
        dup3(fd, log_fd, O_CLOEXEC);
        close(fd);
    }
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

    follow_rotation();
    /* One write keeps the line whole among threads. If it fails there is nowhere to say so. */
    while (write(log_fd, line, len) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}
