/* libFuzzer's entry points. SHERD_FUZZ_TARGET names the target. */
#include <stdlib.h>

#include "server/config/setting.h"
#include "storage/base/check.h"
#include "storage/base/random.h"
#include "tests/fuzz/invent.h"
#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static const struct fuzz_target *chosen_target(void)
{
    static const struct fuzz_target *target;
    if (target)
        return target;
    const char *name = getenv("SHERD_FUZZ_TARGET");
    for (size_t i = 0; name && i < fuzz_target_count; i++)
        target = strcmp(fuzz_targets[i].name, name) == 0 ? &fuzz_targets[i] : target;
    CHECK(target);
    fuzz_setup();
    return target;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen_target()->run((struct slice){(const char *)data, size});
    return 0;
}

/* Two targets look their input up in a table, so they are helped to whole entries of it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    random_seed(seed);
    struct buffer made = {};
    if (chosen_target()->run == fuzz_commands && random_below(4)) {
        if (size > 0 && data[size - 1] == '\n' && random_below(4))
            buffer_append(&made, (struct slice){(const char *)data, size});
        invent_command(&made);
    } else if (chosen_target()->run == fuzz_config && random_below(16) == 0) {
        const struct setting *setting = &settings[random_below(setting_count)];
        buffer_printf(&made, "%s\n", setting->name);
        setting_format(setting, &made);
    }
    if (made.len > 0 && made.len <= max_size) {
        size = made.len;
        memcpy(data, made.data, size);
    } else {
        size = LLVMFuzzerMutate(data, size, max_size);
    }
    buffer_free(&made);
    return size;
}
