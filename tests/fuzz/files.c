/* Targets for the files that the server reads. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/acl/file.h"
#include "server/acl/users.h"
#include "server/config.h"
#include "server/config/setting.h"
#include "server/persistence/aof_scan.h"
#include "server/persistence/manifest.h"
#include "server/persistence/rdb_load.h"
#include "storage/base/alloc.h"
#include "tests/fuzz/executor.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/threads.h"

/* The manifest and the ACL file are read by name, so they get a directory, and take turns at one file. */
static char directory[] = "/tmp/sherd-fuzz-XXXXXX";
static char path[sizeof directory + FILE_NAME_BYTES];
static int file = -1;

static void remove_directory(void)
{
    unlink(path);
    rmdir(directory);
}

static void write_file(struct slice contents)
{
    if (file < 0) {
        CHECK(mkdtemp(directory) && atexit(remove_directory) == 0);
        snprintf(path, sizeof path, "%s/%s.manifest", directory, config.appendfilename);
        file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        CHECK(!setting_store(setting_named(SLICE("aclfile")), slice_of(path)));
        mem_free(config.appenddirname);
        config.appenddirname = mem_strndup(directory, strlen(directory));
    }
    CHECK(pwrite(file, contents.data, contents.len, 0) == (ssize_t)contents.len);
    CHECK(ftruncate(file, (off_t)contents.len) == 0);
}

/* Snapshots. */

struct trickle {
    struct slice rest;
    size_t step;
};

static ssize_t read_trickle(void *context, char *to, size_t len)
{
    struct trickle *trickle = context;
    len = len < trickle->step ? len : trickle->step;
    len = len < trickle->rest.len ? len : trickle->rest.len;
    memcpy(to, trickle->rest.data, len);
    trickle->rest = (struct slice){trickle->rest.data + len, trickle->rest.len - len};
    return (ssize_t)len;
}

static void check_keys_can_be_saved(void)
{
    struct slice script = SLICE("for db = 0, 1 do redis.call('SELECT', db) "
                                "for _, key in ipairs(redis.call('KEYS', '*')) do "
                                "local dump = redis.call('DUMP', key) "
                                "if dump then redis.call('RESTORE', key, 0, dump, 'REPLACE') end end end");
    CHECK(executor_run((struct slice[]){SLICE("EVAL"), script, SLICE("0")}, 3).data[0] != '-');
}

/* A whole file, whose checksum is ignored. A refusal gives a reason, and what loads can be saved and read. */
void fuzz_rdb(struct slice input)
{
    struct trickle trickle = {input, input.len % 2 ? input.len : 1 + input.len % 13};
    /* The size is only an upper bound, so the input may end before it. */
    struct rdb_source source = {.read = read_trickle,
                                .context = &trickle,
                                .size = input.len + 64,
                                .drop_before_ms = input.len % 3 ? 0 : INT64_C(1) << 40,
                                .skip_checksum = true};
    struct rdb_dataset dataset;
    struct buffer error = {};
    threads_put_off(true);
    bool loaded = rdb_load(&source, &dataset, &error);
    threads_put_off(false);
    CHECK(loaded == (error.len == 0));
    if (loaded) {
        CHECK(dataset.consumed + dataset.surplus.len + trickle.rest.len == input.len);
        dataset.libraries.len = 0; /* They are programs, which may loop. */
        CHECK(rdb_dataset_install(&dataset, nullptr, &error));
        check_keys_can_be_saved();
        executor_reset();
    }
    rdb_dataset_free(&dataset);
    buffer_free(&error);
}

/* The append-only file. */

static void check_manifest(struct slice text)
{
    write_file(text);
    struct manifest manifest = {.directory = -1};
    struct buffer error = {};
    bool valid = manifest_read(&manifest, &error);
    CHECK(valid == (error.len == 0) && (!valid || manifest.count > 0));
    for (size_t i = 0; valid && i < manifest.count; i++) {
        const struct manifest_part *part = &manifest.parts[i];
        CHECK(part->name[0] && !strchr(part->name, '/') && (part->type != PART_BASE || i == 0));
        CHECK(part->type == PART_HISTORY ||
              part->sequence < manifest_next_part(&manifest, part->type).sequence);
    }
    close(manifest.directory);
    mem_free(manifest.parts);
    buffer_free(&error);
}

/* What passes the scan is fed to the parser of requests, which must see the same command in it. */
static void check_parser_agrees(const struct aof_scan *scan, char *command, size_t len)
{
    struct arguments arguments = {};
    struct request request;
    CHECK(request_parse(command, len, &(struct request_limits){INT32_MAX}, &(struct request_progress){},
                        &arguments, &request) == REQUEST_COMPLETE);
    CHECK(request.size == len && arguments.count == scan->arguments.count);
    for (size_t i = 0; i < arguments.count; i++)
        CHECK(slice_equal(arguments.items[i], scan->arguments.items[i]));
    mem_free(arguments.items);
}

struct verdict {
    enum scan_status status;
    size_t whole;
};

/* Scans the first `len` bytes and then some zeros, as a power cut may leave them. */
static struct verdict scan_start_of(struct slice commands, size_t len, size_t zeros)
{
    char *bytes = memcpy(mem_zalloc(len + zeros), commands.data, len);
    struct aof_scan scan = {.bytes = {bytes, len + zeros}};
    enum scan_status status;
    for (size_t start = 0; (status = aof_scan_next(&scan)) == SCAN_COMMAND; start = scan.offset) {
        if (scan.command)
            check_parser_agrees(&scan, bytes + start, scan.offset - start);
    }
    CHECK(scan.whole <= scan.offset && scan.offset <= len);
    mem_free(scan.arguments.items);
    mem_free(bytes);
    return (struct verdict){status, scan.whole};
}

/* Cut anywhere, sound commands count as torn and not as damaged, and are sound again once cut back. */
static void check_commands(struct slice commands)
{
    size_t sound = scan_start_of(commands, commands.len, 0).whole;
    size_t cut = (commands.len * 31) % (sound + 1);
    struct verdict torn = scan_start_of(commands, cut, 0);
    CHECK(torn.status == (torn.whole == cut ? SCAN_END : SCAN_TORN));
    struct verdict padded = scan_start_of(commands, cut, 1 + commands.len % 64);
    CHECK(padded.status == SCAN_TORN && padded.whole == torn.whole);
    CHECK(scan_start_of(commands, torn.whole, 0).status == SCAN_END);
}

/* A manifest, which has no reason to start with a star; or else a file of commands. */
void fuzz_aof(struct slice input)
{
    if (!slice_starts_with(input, SLICE("*")))
        check_manifest(input);
    check_commands(input);
}

/* The ACL file. */

static bool describe_users_in(struct slice text, struct buffer *description)
{
    write_file(text);
    struct buffer error = {};
    bool loaded = acl_file_load(nullptr, &error);
    CHECK(loaded == (error.len == 0));
    for (size_t i = 0; i < users_count(); i++) {
        user_describe(user_at(i), description);
        buffer_append(description, SLICE("\n"));
    }
    buffer_free(&error);
    return loaded;
}

void fuzz_acl_file(struct slice text)
{
    struct buffer before = {}, saved = {}, saved_again = {};
    CHECK(describe_users_in(SLICE(""), &before));
    if (!describe_users_in(text, &saved)) {
        CHECK(slice_equal(buffer_slice(&saved), buffer_slice(&before)));
    } else if (!acl_saving_refusal()) {
        CHECK(describe_users_in(buffer_slice(&saved), &saved_again));
        CHECK(slice_equal(buffer_slice(&saved), buffer_slice(&saved_again)));
    } else {
        CHECK(memmem(text.data, text.len, "))", 2));
    }
    buffer_free(&before);
    buffer_free(&saved);
    buffer_free(&saved_again);
}
