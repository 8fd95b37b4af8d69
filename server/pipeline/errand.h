/* Errands: how a thread that is not a home, or code that has no call, gets a frozen call of its own.
 * An errand is a unit by itself, never part of a transaction, and has no client. */
#pragma once

#include "server/call.h"

struct batch;

typedef void errand_handler(struct call *call, void *context);

/* From any thread. Two errands that are posted without waiting may run in either order. */
void errand_post(errand_handler *run, void *context);

/* Also waits until it has run. Not for a home's thread, and only while the homes are running. */
void errand_run(errand_handler *run, void *context);

/* For the homes. */
bool errands_are_pending(void);
void errands_add(struct batch *batch);
