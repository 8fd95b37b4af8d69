/* Gives each target the files in its folder of the corpus, without libFuzzer. */
#include <glob.h>
#include <stdio.h>

#include "storage/base/buffer.h"
#include "storage/base/check.h"
#include "tests/fuzz/targets.h"

enum { INPUT_BYTES_MAX = 64 * 1024 };

static size_t replay(const struct fuzz_target *target, const char *corpus)
{
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/%s/*", corpus, target->name);
    glob_t found;
    CHECK(glob(pattern, 0, nullptr, &found) == 0);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++) {
        struct buffer input = {};
        FILE *file = fopen(found.gl_pathv[i], "rb");
        CHECK(file);
        input.len = fread(buffer_reserve(&input, INPUT_BYTES_MAX), 1, INPUT_BYTES_MAX, file);
        CHECK(feof(file) && fclose(file) == 0);
        target->run(buffer_slice(&input));
        buffer_free(&input);
    }
    globfree(&found);
    return count;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "Usage: %s CORPUS_FOLDER\n", argv[0]);
        return 2;
    }
    fuzz_setup();
    size_t count = 0;
    for (size_t i = 0; i < fuzz_target_count; i++)
        count += replay(&fuzz_targets[i], argv[1]);
    printf("%zu fuzzer inputs replayed.\n", count);
    return 0;
}
