/* A short, blocking exchange with another server over TCP. No step waits longer than the timeout without
 * making progress, except for looking a name up, which has the resolver's own limits. */
#pragma once

#include "storage/base/slice.h"

enum { DIALOGUE_LINE_MAX = 4096 };

struct dialogue {
    int fd;
    int timeout_ms;
    bool broken;
    size_t start, end; /* Of what is unread in `received`. */
    char received[DIALOGUE_LINE_MAX];
};

enum dialogue_start { DIALOGUE_OPEN, DIALOGUE_REFUSED, DIALOGUE_UNREACHABLE };

/* Tries each address of the host in turn. Only an open dialogue is to be closed. */
enum dialogue_start dialogue_open(struct dialogue *dialogue, struct slice host, struct slice port,
                                  int64_t timeout_ms);
void dialogue_close(struct dialogue *dialogue);

bool dialogue_send(struct dialogue *dialogue, struct slice bytes);

/* The line is without its ending, and lasts until the next is read. One that is too long is a failure. */
bool dialogue_read_line(struct dialogue *dialogue, struct slice *line);
