#include "storage/base/check.h"

#include <stdlib.h>

#include "storage/base/log.h"

void check_failed(const char *condition, const char *file, int line)
{
    log_write(LOG_WARNING, "Internal check failed at %s:%d: %s", file, line, condition);
    abort();
}
