/* The arguments of the hash commands that take "FIELDS numfields field ...". There are three grammars, each
 * with Redis's own errors. Every function returns false after an error reply. */
#pragma once

#include "server/commands/deadline.h"
#include "server/commands/hash/fields.h"

enum deadline_condition { IF_ALWAYS, IF_NO_DEADLINE, IF_HAS_DEADLINE, IF_LATER, IF_EARLIER };

enum deadline_change {
    CHANGE_UNSTATED,
    CHANGE_KEEP,   /* KEEPTTL */
    CHANGE_REMOVE, /* PERSIST */
    CHANGE_SET,
};

enum field_condition { FIELDS_ANY, FIELDS_ALL_ABSENT, FIELDS_ALL_PRESENT };

struct field_options {
    struct fields fields;
    enum deadline_change change;
    int64_t deadline_ms; /* NO_DEADLINE unless the change is CHANGE_SET. */
    enum deadline_condition deadline_condition;
    bool needs_deadline; /* A further condition. */
    enum field_condition field_condition;
};

/* key FIELDS numfields field [field ...] */
bool options_parse_fields(struct call *call, struct fields *fields);

/* key time, then NX, XX, GT or LT and the fields in either order. */
bool options_parse_expire(struct call *call, enum deadline_unit unit, struct field_options *options);

/* key, then the options and fields of HGETEX, or of HSETEX if `with_values`, in any order. */
bool options_parse_access(struct call *call, bool with_values, struct field_options *options);
