#include "server/config/usage.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/config/setting.h"
#include "server/lifecycle.h"

static void print_kind(const struct setting *setting)
{
    switch (setting->kind) {
    case SETTING_SWITCH:
        printf("yes, no");
        break;
    case SETTING_CHOICE:
        printf("%s", setting->choices);
        break;
    case SETTING_OCTAL:
        printf("octal");
        break;
    case SETTING_NUMBER:
    case SETTING_BYTES:
        printf("%s", setting->kind == SETTING_BYTES ? "bytes" : "number");
        if (setting->max < INT32_MAX && setting->kind == SETTING_NUMBER)
            printf(" from %" PRId64 " to %" PRId64, setting->min, setting->max);
        break;
    default:
        printf("%s", setting->flags & SETTING_WORDS ? "words" : "text");
    }
}

/* scripts/generate_docs.py reads this layout. */
static void print_setting(const struct setting *setting, const char *text)
{
    printf("  --%s <", setting->name);
    print_kind(setting);
    printf(">  (default \"%s\"", setting->initial);
    if (setting->flags & SETTING_FIXED)
        printf("; only at start");
    if (setting->flags & SETTING_PROTECTED)
        printf("; protected");
    if (setting->aliases)
        printf("; also %s", setting->aliases);
    printf(")\n      %s\n", text);
}

static void print_help(void)
{
    printf("Usage: sherd [CONFIG_FILE | -] [--SETTING VALUE ...]\n"
           "       sherd --version | --help\n\n"
           "A multithreaded server that speaks Redis's protocol. Flags override the file, which is in\n"
           "redis.conf's format; - reads it from standard input. Bytes take units, as in 100mb.\n\n"
           "Settings:\n");
    for (size_t i = 0; i < setting_count; i++) {
        if (settings[i].help)
            print_setting(&settings[i], settings[i].help);
    }
    printf("\nAccepted only with their default:\n");
    for (size_t i = 0; i < setting_count; i++) {
        if (settings[i].refused)
            print_setting(&settings[i], settings[i].refused);
    }
    printf("\nAccepted, with no effect:\n");
    for (size_t i = 0; i < setting_count; i++) {
        if (settings[i].ignored)
            print_setting(&settings[i], settings[i].ignored);
    }
}

bool usage_print_if_asked(const char *argument)
{
    if (strcmp(argument, "--version") == 0 || strcmp(argument, "-v") == 0)
        printf("sherd %s (compatible with Redis %s)\n", SHERD_VERSION, REDIS_VERSION);
    else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        print_help();
    else
        return false;
    return true;
}
