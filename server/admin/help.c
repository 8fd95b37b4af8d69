#include "server/admin/help.h"

#include <ctype.h>

#include "storage/base/alloc.h"

/* The caller frees it. */
static char *upper_case(const char *name)
{
    char *upper = mem_strndup(name, strlen(name));
    for (char *c = upper; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return upper;
}

void help_from_rows(struct call *call)
{
    const struct command *container = call->command->parent;
    struct buffer text = {}; /* The lines, each ended by a zero. */
    size_t count = 0;
    for (size_t id = 0; id < command_count(); id++) {
        const struct command *row = command_at(id);
        if (row->parent != container || row == call->command)
            continue;
        char *name = upper_case(strchr(row->name, '|') + 1);
        buffer_printf(&text, "%s%s%s%c    %s%c", name, row->syntax ? " " : "", row->syntax ? row->syntax : "",
                      '\0', row->summary, '\0');
        mem_free(name);
        count += 2;
    }

    const char **lines = mem_zalloc((count + 1) * sizeof *lines);
    for (size_t i = 0, offset = 0; i < count; offset += strlen(lines[i++]) + 1)
        lines[i] = text.data + offset;
    char *name = upper_case(container->name);
    reply_help(call->reply, name, lines);
    mem_free(name);
    mem_free(lines);
    buffer_free(&text);
}
