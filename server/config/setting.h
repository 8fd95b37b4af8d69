/* The table of settings, and reading and changing one setting as text. A setting is declared once, in a row
 * of settings.c; flags, the config file, CONFIG, --help and the documentation all read that row.
 * Change settings only before the server starts, or while it is frozen. */
#pragma once

#include "storage/base/buffer.h"

enum setting_kind {
    SETTING_TEXT,   /* char *, on the heap. */
    SETTING_SWITCH, /* bool: yes or no. */
    SETTING_NUMBER, /* int64_t. */
    SETTING_BYTES,  /* int64_t, with an optional unit such as mb. */
    SETTING_OCTAL,  /* int64_t. */
    SETTING_CHOICE, /* int64_t: the position in `choices`. */
    SETTING_CUSTOM, /* `parse` and `format` do the work. */
    SETTING_FAMILY, /* Stands for all names that start as its own does, up to the '*'. Holds no value. */
};

enum setting_flag {
    SETTING_FIXED = 1 << 0,     /* Only at start. */
    SETTING_PROTECTED = 1 << 1, /* CONFIG SET needs enable-protected-configs. */
    SETTING_SENSITIVE = 1 << 2, /* Its value is kept out of logs. */
    SETTING_WORDS = 1 << 3,     /* In a file or flag it takes several words, which are joined by spaces. */
    /* `apply` cannot fail, and overwrites more than the value holds. So CONFIG SET runs it last, and only for
     * a new value. */
    SETTING_IRREVERSIBLE = 1 << 4,
};

struct setting {
    const char *name;
    const char *initial;
    enum setting_kind kind;
    void *value; /* If nullptr, the value is kept only to be shown again. */
    int64_t min;
    int64_t max;
    const char *choices; /* Separated by ", ". */
    const char *aliases; /* Separated by ", ". */
    unsigned flags;

    /* Each row has one of these three. */
    const char *help;
    const char *ignored; /* Why it has no effect. */
    const char *refused; /* Why only its initial value is accepted. */

    /* Like `apply`, `parse` returns nullptr or the reason for failure. If it fails it changes nothing. */
    const char *(*parse)(struct slice text);
    void (*format)(struct buffer *text);

    /* Optional: puts the stored value into effect. Runs once all of a file or a CONFIG SET has been stored,
     * and again if that is undone. */
    const char *(*apply)(void);
};

extern const struct setting settings[];
extern const size_t setting_count;

/* By its name or an alias, in any letter case. nullptr if there is none. */
const struct setting *setting_named(struct slice name);

/* Takes the next item from a list such as `aliases`, which may be nullptr. Returns false at its end. */
bool setting_list_next(const char **list, struct slice *item);

/* Checks and stores a value, without applying it. Returns nullptr, or a reason that lasts until the next
 * call.
 */
const char *setting_store(const struct setting *setting, struct slice text);

/* Appends the value in the form that CONFIG GET shows, and that setting_store() reads. */
void setting_format(const struct setting *setting, struct buffer *text);

/* Whether setting_format() would give this text. */
bool setting_reads_as(const struct setting *setting, struct slice text);

bool setting_is_initial(const struct setting *setting);

/* Remembers the present values, as those with which the server started. */
void settings_note_start(void);
bool setting_has_changed_since_start(const struct setting *setting);

/* Formats a reason for failure, which lasts until this thread's next call. */
[[gnu::format(printf, 1, 2)]]
const char *setting_reason(const char *format, ...);

/* Says in the log that a setting has no effect, and why. */
void setting_log_ignored(const struct setting *setting);

/* Reads an amount such as "512mb": k, m and g are powers of 1000; kb, mb and gb are powers of 1024. */
bool bytes_parse(struct slice text, int64_t *bytes);
