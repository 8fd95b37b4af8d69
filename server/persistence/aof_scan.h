/* Checks the commands of an append-only file, one after another, before they are run. */
#pragma once

#include "net/request.h"
#include "server/command.h"

enum scan_status {
    SCAN_COMMAND,
    SCAN_END,
    SCAN_TORN,    /* The file ends inside a command or transaction, perhaps in zeros that a power cut left. */
    SCAN_CORRUPT, /* It is not RESP. */
    SCAN_UNFIT    /* It is, but this server cannot run the command. */
};

/* Start it zeroed, but for `bytes` and both offsets. Free `arguments.items` afterwards. */
struct aof_scan {
    struct slice bytes;
    size_t offset; /* Of the next command, or of the one at fault. */
    size_t whole;  /* Where the last whole command or transaction ends. */
    bool in_transaction;
    const struct command *command; /* nullptr for an annotation, such as "#TS:1700000000". */
    struct arguments arguments;    /* The latest command's. */
    char cause[128];               /* After SCAN_CORRUPT and SCAN_UNFIT. */
};

enum scan_status aof_scan_next(struct aof_scan *scan);
