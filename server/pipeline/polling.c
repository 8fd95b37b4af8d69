#include "server/pipeline/polling.h"

#include "server/config.h"
#include "storage/base/clock.h"

enum { REST_TURNS_MAX = 1024 };

bool polling_goes_on(struct polling *polling, bool had_input, bool in_bulk, int64_t now_us)
{
    if (!had_input && in_bulk)
        polling->until_us = 0;
    if (!had_input) {
        if (now_us < polling->until_us)
            return true;
        if (polling->until_us) {
            polling->rest_turns = polling->next_rest;
            if (polling->next_rest < REST_TURNS_MAX)
                polling->next_rest = polling->next_rest * 2 + 1;
        }
        polling->until_us = 0;
        return false;
    }

    if (polling->until_us)
        polling->next_rest -= (polling->next_rest + 3) / 4;
    polling->until_us = 0;
    if (polling->rest_turns > 0)
        polling->rest_turns--;
    else if (config.busy_poll_us > 0 && !in_bulk)
        polling->until_us = clock_steady_us() + config.busy_poll_us;
    return polling->until_us != 0;
}
