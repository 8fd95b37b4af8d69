/* The thread that makes the heap's next chunk resident, so that no shard is held while the system finds it.
 */
#pragma once

/* Call before any thread that stores data starts. Without it, growth is only less smooth. */
void preparer_start(void);
