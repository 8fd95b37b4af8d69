/* The names of the ACL categories, without their '@', in the order in which Redis lists them. */
#pragma once

#include "server/command.h"

struct category_name {
    const char *name;
    uint32_t bit; /* An enum acl_category, or zero if sherd has none of its commands. */
};

extern const struct category_name category_names[];
extern const size_t category_count;

/* In any letter case. nullptr if there is none. */
const struct category_name *category_named(struct slice name);
