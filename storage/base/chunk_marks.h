/* Where the extents of one chunk begin and end: two bits for each cache line. Private to extents.c.
 *
 * The bits of a whole chunk would cost four bytes for each thousand stored. So they come in windows, and a
 * window that lies inside one long block, where no bit was ever set, does not exist.
 *
 * One thread at a time may change the marks. Meanwhile any thread may measure a block that it owns. */
#pragma once

#include <stdatomic.h>

#include "storage/base/alloc.h"
#include "storage/base/extents.h"

enum {
    CHUNK_LINES = CHUNK_BYTES / CACHE_LINE,
    WINDOW_LINES = 512,
    WINDOW_WORDS = WINDOW_LINES / 64,
};

enum mark {
    MARK_BLOCK_END, /* The last line of a block. */
    MARK_HOLE_EDGE, /* The first and the last line of a free extent. */
    MARK_KINDS
};

/* Relaxed: a reader needs only its own block's bits, which were set before it was given the block. */
struct mark_window {
    _Atomic uint64_t words[WINDOW_WORDS][MARK_KINDS];
};

/* Zeroed, it has no marks. A window's pointer is stored with release, to publish its zeros to readers. */
struct chunk_marks {
    struct mark_window *_Atomic windows[CHUNK_LINES / WINDOW_LINES];
};

static inline struct mark_window *marks_window(const struct chunk_marks *marks, unsigned line)
{
    return atomic_load_explicit(&marks->windows[line / WINDOW_LINES], memory_order_acquire);
}

static inline uint64_t marks_word(const struct mark_window *window, enum mark kind, unsigned line)
{
    return atomic_load_explicit(&window->words[line / 64 % WINDOW_WORDS][kind], memory_order_relaxed);
}

static inline bool marks_test(const struct chunk_marks *marks, enum mark kind, unsigned line)
{
    const struct mark_window *window = marks_window(marks, line);
    return window && marks_word(window, kind, line) >> line % 64 & 1;
}

static inline void marks_set(struct chunk_marks *marks, enum mark kind, unsigned line, bool on)
{
    struct mark_window *window = marks_window(marks, line);
    if (!window) {
        window = mem_zalloc(sizeof *window);
        atomic_store_explicit(&marks->windows[line / WINDOW_LINES], window, memory_order_release);
    }
    uint64_t word = marks_word(window, kind, line), bit = (uint64_t)1 << line % 64;
    atomic_store_explicit(&window->words[line / 64 % WINDOW_WORDS][kind], on ? word | bit : word & ~bit,
                          memory_order_relaxed);
}

/* The length in lines of the block that starts at `first`. */
static inline unsigned marks_block_lines(const struct chunk_marks *marks, unsigned first)
{
    for (unsigned line = first;;) {
        const struct mark_window *window = marks_window(marks, line);
        uint64_t ends = window ? marks_word(window, MARK_BLOCK_END, line) >> line % 64 : 0;
        if (ends)
            return line + (unsigned)__builtin_ctzll(ends) + 1 - first;
        line += window ? 64 - line % 64 : WINDOW_LINES - line % WINDOW_LINES;
    }
}

/* Frees the windows. The chunk must have no blocks. */
static inline void marks_clear(struct chunk_marks *marks)
{
    for (unsigned line = 0; line < CHUNK_LINES; line += WINDOW_LINES) {
        mem_free(marks_window(marks, line));
        atomic_store_explicit(&marks->windows[line / WINDOW_LINES], NULL, memory_order_relaxed);
    }
}
