/* Splitting a line into words, with Redis's quoting. */
#include <ctype.h>

#include "net/request.h"

static int hex_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

/* `*from` is at a backslash inside double quotes, with at least one byte after it. */
static char read_escape(char **from, const char *end)
{
    char *escape = *from + 1;
    if (escape[0] == 'x' && end - escape > 2 && isxdigit((unsigned char)escape[1]) &&
        isxdigit((unsigned char)escape[2])) {
        *from += 4;
        return (char)(hex_value(escape[1]) * 16 + hex_value(escape[2]));
    }
    *from += 2;
    switch (escape[0]) {
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 't':
        return '\t';
    case 'b':
        return '\b';
    case 'a':
        return '\a';
    default:
        return escape[0];
    }
}

/* `*from` is at the opening quote. The closing one must end the word. */
static bool read_quoted(char **from, const char *end, char **to)
{
    char quote = *(*from)++;
    while (*from < end && **from != quote) {
        bool escaped = **from == '\\' && *from + 1 < end;
        if (escaped && quote == '"') {
            *(*to)++ = read_escape(from, end);
            continue;
        }
        if (escaped && (*from)[1] == '\'')
            ++*from;
        *(*to)++ = *(*from)++;
    }
    if (*from == end)
        return false;
    ++*from;
    return *from == end || isspace((unsigned char)**from);
}

bool request_split_line(char *line, size_t len, struct arguments *arguments)
{
    const char *end = line + len;
    char *from = line;
    for (;;) {
        while (from < end && isspace((unsigned char)*from))
            from++;
        if (from == end)
            return true;

        char *word = from;
        char *to = from;
        while (from < end && *from != ' ' && *from != '\n' && *from != '\r' && *from != '\t') {
            if (*from != '"' && *from != '\'') {
                *to++ = *from++;
                continue;
            }
            if (!read_quoted(&from, end, &to))
                return false;
            break;
        }
        arguments_add(arguments, (struct slice){word, (size_t)(to - word)});
    }
}
