/* The way back: a finished batch's replies and pushes go to their clients, in the order of its tasks. */
#pragma once

#include "server/pipeline/batch.h"

/* The order's `retire` hook: sends the batch's pushes to the homes of their clients. */
void deliver_retire(struct plan *plan);

/* On the home thread, for one letter from its mailbox. */
void deliver_mail(struct mail *mail);

/* On the home thread: gives a finished batch's replies to its clients, and clears it. */
void deliver_batch(struct batch *batch);
