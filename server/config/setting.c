#include "server/config/setting.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>

#include "storage/base/alloc.h"
#include "storage/base/log.h"
#include "storage/base/number.h"

union spare_value {
    char *text;
    bool on;
    int64_t number;
};

/* By row, for the rows that name no variable. */
static union spare_value *spare_values;

/* By row. */
static struct buffer *values_at_start;

static void *value_of(const struct setting *setting)
{
    if (setting->value)
        return setting->value;
    if (!spare_values)
        spare_values = mem_zalloc(setting_count * sizeof *spare_values);
    return &spare_values[setting - settings];
}

const char *setting_reason(const char *format, ...)
{
    static thread_local char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return text;
}

bool setting_list_next(const char **list, struct slice *item)
{
    if (!*list || !**list)
        return false;
    *item = (struct slice){*list, strcspn(*list, ",")};
    *list += item->len;
    *list += strspn(*list, ", ");
    return true;
}

/* The position of `word` in a list, or -1. */
static int64_t list_find(const char *list, struct slice word)
{
    struct slice item;
    for (int64_t position = 0; setting_list_next(&list, &item); position++) {
        if (item.len == word.len && strncasecmp(item.data, word.data, word.len) == 0)
            return position;
    }
    return -1;
}

const struct setting *setting_named(struct slice name)
{
    const struct setting *family = nullptr;
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (setting->kind == SETTING_FAMILY) {
            size_t prefix = strlen(setting->name) - 1;
            if (name.len > prefix && strncasecmp(name.data, setting->name, prefix) == 0)
                family = setting;
        } else if (slice_is(name, setting->name) || list_find(setting->aliases, name) >= 0) {
            return setting;
        }
    }
    return family;
}

/* Reads the leading digits of `text`, and leaves the rest in it. */
static bool take_digits(struct slice *text, int base, int64_t *value)
{
    size_t used = 0;
    for (*value = 0; used < text->len && text->data[used] >= '0' && text->data[used] < '0' + base; used++) {
        if (ckd_mul(value, *value, base) || ckd_add(value, *value, text->data[used] - '0'))
            return false;
    }
    *text = (struct slice){text->data + used, text->len - used};
    return used > 0;
}

bool bytes_parse(struct slice text, int64_t *bytes)
{
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {{"", 1},        {"b", 1},        {"k", 1000},       {"kb", 1 << 10},
                 {"m", 1000000}, {"mb", 1 << 20}, {"g", 1000000000}, {"gb", 1 << 30}};

    int64_t count;
    if (!take_digits(&text, 10, &count))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (slice_is(text, units[i].name))
            return !ckd_mul(bytes, count, units[i].bytes);
    }
    return false;
}

static const char *store_number(const struct setting *setting, struct slice text)
{
    int64_t number = 0;
    if (setting->kind == SETTING_BYTES && !bytes_parse(text, &number))
        return "argument must be a memory value";
    if (setting->kind == SETTING_NUMBER && !int_parse(text, &number))
        return "argument couldn't be parsed into an integer";
    if (setting->kind == SETTING_OCTAL && (!take_digits(&text, 8, &number) || text.len > 0))
        return "argument couldn't be parsed as an octal number";

    if (number < setting->min || number > setting->max) {
        if (setting->kind == SETTING_OCTAL)
            return setting_reason("argument must be between 0 and %" PRIo64 " inclusive",
                                  (uint64_t)setting->max);
        return setting_reason("argument must be between %" PRId64 " and %" PRId64 " inclusive", setting->min,
                              setting->max);
    }
    *(int64_t *)value_of(setting) = number;
    return nullptr;
}

static const char *store_choice(const struct setting *setting, struct slice text)
{
    int64_t position = list_find(setting->choices, text);
    if (position < 0)
        return setting_reason("argument(s) must be one of the following: %s", setting->choices);
    *(int64_t *)value_of(setting) = position;
    return nullptr;
}

static const char *store_text(const struct setting *setting, struct slice text)
{
    if (memchr(text.data, '\0', text.len))
        return "argument must not contain a zero byte";
    char **value = value_of(setting);
    char *copy = mem_strndup(text.data, text.len);
    mem_free(*value);
    *value = copy;
    return nullptr;
}

static const char *store_switch(const struct setting *setting, struct slice text)
{
    if (!slice_is(text, "yes") && !slice_is(text, "no"))
        return "argument must be 'yes' or 'no'";
    *(bool *)value_of(setting) = slice_is(text, "yes");
    return nullptr;
}

static const char *store_by_kind(const struct setting *setting, struct slice text)
{
    switch (setting->kind) {
    case SETTING_TEXT:
        return store_text(setting, text);
    case SETTING_SWITCH:
        return store_switch(setting, text);
    case SETTING_CHOICE:
        return store_choice(setting, text);
    case SETTING_CUSTOM:
        return setting->parse(text);
    case SETTING_FAMILY:
        return nullptr;
    default:
        return store_number(setting, text);
    }
}

const char *setting_store(const struct setting *setting, struct slice text)
{
    const char *error = store_by_kind(setting, text);
    if (error || !setting->refused || setting_is_initial(setting))
        return error;
    store_by_kind(setting, slice_of(setting->initial));
    return setting_reason("only \"%s\" is accepted: %s", setting->initial, setting->refused);
}

static struct slice choice_name(const struct setting *setting)
{
    const char *list = setting->choices;
    struct slice name = SLICE("");
    for (int64_t i = 0; i <= *(int64_t *)value_of(setting); i++)
        setting_list_next(&list, &name);
    return name;
}

void setting_format(const struct setting *setting, struct buffer *text)
{
    switch (setting->kind) {
    case SETTING_TEXT:
        buffer_append(text, slice_of(*(char **)value_of(setting)));
        break;
    case SETTING_SWITCH:
        buffer_append(text, *(bool *)value_of(setting) ? SLICE("yes") : SLICE("no"));
        break;
    case SETTING_NUMBER:
    case SETTING_BYTES:
        buffer_printf(text, "%" PRId64, *(int64_t *)value_of(setting));
        break;
    case SETTING_OCTAL:
        buffer_printf(text, "%" PRIo64, *(uint64_t *)value_of(setting));
        break;
    case SETTING_CHOICE:
        buffer_append(text, choice_name(setting));
        break;
    case SETTING_CUSTOM:
        setting->format(text);
        break;
    case SETTING_FAMILY:
        break;
    }
}

bool setting_reads_as(const struct setting *setting, struct slice text)
{
    struct buffer value = {};
    setting_format(setting, &value);
    bool same = slice_equal(buffer_slice(&value), text);
    buffer_free(&value);
    return same;
}

bool setting_is_initial(const struct setting *setting)
{
    int64_t bytes;
    if (setting->kind == SETTING_BYTES && bytes_parse(slice_of(setting->initial), &bytes))
        return bytes == *(int64_t *)value_of(setting);
    return setting_reads_as(setting, slice_of(setting->initial));
}

void settings_note_start(void)
{
    values_at_start = mem_zalloc(setting_count * sizeof *values_at_start);
    for (size_t i = 0; i < setting_count; i++)
        setting_format(&settings[i], &values_at_start[i]);
}

bool setting_has_changed_since_start(const struct setting *setting)
{
    return !setting_reads_as(setting, buffer_slice(&values_at_start[setting - settings]));
}

void setting_log_ignored(const struct setting *setting)
{
    log_write(LOG_NOTICE, "The setting '%s' has no effect: %s", setting->name, setting->ignored);
}
