/* The options of XADD, and those of XTRIM, which are some of the same. */
#pragma once

#include "server/commands/stream/common.h"

enum id_choice { ID_AUTOMATIC, ID_AUTOMATIC_SEQ, ID_GIVEN };

struct add_options {
    struct stream_trim trim;

    /* The rest is for XADD. */
    int id_index; /* The fields follow this argument. It may be past the end. */
    enum id_choice id_choice;
    struct stream_id id;
    bool must_exist;
    const struct slice *producer; /* nullptr without IDMP or IDMPAUTO. */
    const struct slice *token;    /* nullptr without IDMP. */
};

/* Both return false after an error reply. */
bool add_options_parse(struct call *call, struct add_options *options);
bool add_options_parse_trim(struct call *call, struct add_options *options);
