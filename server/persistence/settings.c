#include "server/persistence/settings.h"

#include <inttypes.h>

#include "server/config.h"
#include "server/config/text_file.h"
#include "server/databases.h"
#include "server/persistence/dump.h"
#include "server/persistence/files.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/errand.h"

static bool server_has_started(void)
{
    return shard_count > 0;
}

/* As in Redis, the lines of a config file add up, while an empty one, or CONFIG SET, starts afresh. */
const char *persistence_parse_save_rules(struct slice text)
{
    struct save_rule rules[SAVE_RULES_MAX];
    memcpy(rules, config.save_rules, sizeof rules);
    size_t count = server_has_started() || text.len == 0 ? 0 : config.save_rule_count;
    for (struct slice seconds, changes; text_next_word(&text, &seconds); count++) {
        if (count == SAVE_RULES_MAX || !text_next_word(&text, &changes) ||
            !int_parse(seconds, &rules[count].seconds) || !int_parse(changes, &rules[count].changes) ||
            rules[count].seconds < 1 || rules[count].changes < 0)
            return "Invalid save parameters";
    }
    memcpy(config.save_rules, rules, sizeof rules);
    config.save_rule_count = count;
    return nullptr;
}

void persistence_format_save_rules(struct buffer *text)
{
    for (size_t i = 0; i < config.save_rule_count; i++)
        buffer_printf(text, "%s%" PRId64 " %" PRId64, i ? " " : "", config.save_rules[i].seconds,
                      config.save_rules[i].changes);
}

void persistence_default_save_rules(void)
{
    if (config.file[0] && !config.appendonly && !config_mentions("save"))
        persistence_parse_save_rules(SLICE("3600 1 300 100 60 10000"));
}

static bool are_shutdown_options(const char *options)
{
    struct slice text = slice_of(options), word;
    unsigned choices = 0;
    while (text_next_word(&text, &word)) {
        if (slice_is(word, "save") || slice_is(word, "nosave"))
            choices++;
        else if (!slice_is(word, "default") && !slice_is(word, "now") && !slice_is(word, "force"))
            return false;
    }
    return choices <= 1;
}

const char *persistence_apply_settings(void)
{
    if (!file_name_is_plain(slice_of(config.dbfilename)))
        return "dbfilename can't be a path, just a filename";
    if (!file_name_is_plain(slice_of(config.appendfilename)))
        return "appendfilename can't be a path, just a filename";
    if (!file_name_is_plain(slice_of(config.appenddirname)))
        return "appenddirname can't be a path, just a dirname";
    if (!are_shutdown_options(config.shutdown_on_sigint) || !are_shutdown_options(config.shutdown_on_sigterm))
        return "the shutdown options are default, now, force, and one of save and nosave";
    if (server_has_started()) {
        dump_configure();
        errand_post(persistence_review, nullptr);
    }
    return nullptr;
}
