#include <criterion/criterion.h>

#include "net/request.h"
#include "storage/base/alloc.h"
#include "storage/base/buffer.h"

/* Parses `text` as it would arrive `step` bytes at a time, and describes what came of it. */
static void describe(struct slice text, size_t step, struct buffer *description)
{
    char *input = mem_strndup(text.data, text.len);
    const struct request_limits limits = {.bulk_bytes = 1000};
    struct request_progress progress = {};
    struct arguments arguments = {};
    struct request request;
    enum request_status status = REQUEST_INCOMPLETE;
    size_t parsed = 0;
    for (size_t arrived = 0; arrived < text.len && status != REQUEST_INVALID;) {
        arrived = arrived + step < text.len ? arrived + step : text.len;
        while ((status = request_parse(input + parsed, arrived - parsed, &limits, &progress, &arguments,
                                       &request)) == REQUEST_COMPLETE) {
            for (size_t i = 0; i < arguments.count; i++)
                buffer_printf(description, "<%.*s>", SLICE_ARGS(arguments.items[i]));
            buffer_printf(description, ";");
            arguments.count = 0;
            parsed += request.size;
        }
    }
    buffer_printf(description, "%s", status == REQUEST_INVALID ? request.error : "");
    mem_free(arguments.items);
    mem_free(input);
}

Test(request, reads_the_same_however_the_bytes_are_split)
{
    const char *const cases[][2] = {
        {"*2\r\n$3\r\nGET\r\n$12\r\nkey\r\nwith\r\nx\r\n*1\r\n$0\r\n\r\n", "<GET><key\r\nwith\r\nx>;<>;"},
        {"*0\r\n*-1\r\n\r\nPING\n", ";;;<PING>;"},
        {"SET \"a\\x41\\n\" 'it\\'s'  b\"c d\"\r\n", "<SET><aA\n><it's><bc d>;"},
        {"*2\r\n$3\r\nGET\r\n$5\r\nab", ""},
        {"GET \"open\r\n", "unbalanced quotes in request"},
        {"GET \"a\"b\r\n", "unbalanced quotes in request"},
        {"*01\r\n", "invalid multibulk length"},
        {"*2147483648\r\n", "invalid multibulk length"},
        {"*2\r\n$1\r\na\r\n$-1\r\n", "invalid bulk length"},
        {"*1\r\n$1001\r\n", "invalid bulk length"},
        {"*1\r\n:1\r\n", "expected '$', got ':'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t step = 1; step <= strlen(cases[i][0]); step++) {
            struct buffer description = {};
            describe(slice_of(cases[i][0]), step, &description);
            cr_assert_str_eq(description.data, cases[i][1], "case %zu in steps of %zu", i, step);
            buffer_free(&description);
        }
    }
}
