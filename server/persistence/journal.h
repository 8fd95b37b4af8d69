/* The journal: every change, as one stream of RESP commands in the order's order. It has the SELECTs that it
 * needs, and a command, transaction or script with several effects is wrapped in MULTI and EXEC. So each
 * prefix that ends outside a MULTI is a state that the whole server passed through.
 *
 * A batch's effects join the stream when the batch is retired, which is a little after they were made.
 * Consumers and marks are called then: in stream order, by one thread at a time, which may hold shards and
 * so must not wait for the order, a home's lock or a peer. */
#pragma once

#include "server/call.h"

struct batch;

struct journal_consumer {
    /* Whole units only. They are borrowed. `end_offset` is the stream's length with them. */
    void (*append)(const struct output *units, uint64_t end_offset);
    struct journal_consumer *next; /* The journal's own. */
};

/* The consumer gets all that follows the frozen call, starting with a SELECT, or no more of it. Effects are
 * recorded only while there is a consumer. Neither may be called inside a transaction; use an errand. */
void journal_attach(struct call *call, struct journal_consumer *consumer);
void journal_detach(struct call *call, struct journal_consumer *consumer);

/* Has `reached` called when the consumers have had all up to the end of the call's unit, and nothing else.
 * What follows starts with a SELECT. */
void journal_mark(struct call *call, void (*reached)(void *context), void *context);

/* The stream's length so far. Any thread may ask. A client's `journal_offset` is in the same count. */
uint64_t journal_offset(void);

/* For the order's `retire` hook. */
void journal_retire(struct batch *batch);

/* Gives the consumers all that comes before a frozen call now, rather than after it. */
void journal_catch_up(struct call *call);

/* For a script that a shutdown cuts short after it has written. The data is then in a state that must not be
 * kept, so consumers get nothing more. Any thread may call these. */
void journal_halt(void);
bool journal_is_halted(void);
