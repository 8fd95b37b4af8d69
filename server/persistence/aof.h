/* The life of the append-only file: turning it on and off, and rewriting it. Unless it says otherwise, a
 * function needs a frozen call. */
#pragma once

#include "server/admin/info.h"
#include "server/persistence/manifest.h"

/* For the loading thread, and for frozen calls while there is no rewrite. */
extern struct manifest aof_manifest;

/* On the loading thread. The first keeps other servers off the files; the second starts journaling to the
 * end of the loaded ones. They return 0 or an errno value. */
int aof_claim(void);
int aof_resume(void);

/* Likewise: gives a new directory its manifest, with one empty increment. */
int aof_list_increment(void);

void aof_schedule_rewrite(void);
bool aof_is_rewriting(void);
void aof_cancel_rewrite(void);

/* Whether aof_do_due_work() has any. A home's lock is enough to ask. */
bool aof_has_due_work(bool may_rewrite);

/* Brings the file into line with the setting, and starts a rewrite if one is due. Only from an errand. */
void aof_do_due_work(struct call *call, bool may_rewrite);

/* Whether the files on disk hold all the data, which they do not until the first rewrite is over. */
bool aof_is_complete(void);

void aof_info(struct info *info);
