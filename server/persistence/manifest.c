#include "server/persistence/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/request.h"
#include "server/config.h"
#include "server/config/text_file.h"
#include "storage/base/alloc.h"
#include "storage/base/number.h"

static void name_of_manifest(char name[FILE_NAME_BYTES])
{
    snprintf(name, FILE_NAME_BYTES, "%s.manifest", config.appendfilename);
}

static void add_part(struct manifest *manifest, const struct manifest_part *part)
{
    ARRAY_RESERVE(manifest->parts, manifest->capacity, manifest->count + 1);
    size_t place = part->type == PART_BASE ? 0 : manifest->count;
    memmove(&manifest->parts[place + 1], &manifest->parts[place], (manifest->count++ - place) * sizeof *part);
    manifest->parts[place] = *part;
}

/* Pairs that it does not know, such as Redis's replication offsets, are passed over. */
static const char *parse_part(const struct arguments *words, struct manifest_part *part)
{
    *part = (struct manifest_part){};
    for (size_t i = 0; i + 1 < words->count; i += 2) {
        struct slice key = words->items[i], value = words->items[i + 1];
        if (slice_is(key, "file") && !file_name_is_plain(value))
            return "the file name is a path";
        if (slice_is(key, "file"))
            memcpy(part->name, value.data, value.len);
        else if (slice_is(key, "seq") && !int_parse(value, &part->sequence))
            return "the sequence number is not a number";
        else if (slice_is(key, "type") && value.len == 1)
            part->type = (enum part_type)value.data[0];
    }
    if (words->count % 2 || !part->name[0] || part->sequence <= 0 || part->sequence == INT64_MAX)
        return "the line does not give a file and its sequence number";
    bool is_known = part->type == PART_BASE || part->type == PART_HISTORY || part->type == PART_INCREMENT;
    return is_known ? nullptr : "the file type is unknown";
}

static const char *check_place(const struct manifest *manifest, const struct manifest_part *part)
{
    if (part->type == PART_BASE && manifest->count && manifest->parts[0].type == PART_BASE)
        return "there is a second base";
    const struct manifest_part *last = manifest_last_increment(manifest);
    if (part->type == PART_INCREMENT && last && last->sequence >= part->sequence)
        return "the sequence numbers do not rise";
    return nullptr;
}

static const char *parse(struct manifest *manifest, struct buffer *text, size_t *offset)
{
    const char *cause = nullptr;
    struct arguments words = {};
    struct slice rest = buffer_slice(text), line;
    while (!cause && text_next_line(&rest, &line)) {
        if (line.len == 0 || line.data[0] == '#')
            continue;
        // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): an empty text has no line
        *offset = (size_t)(line.data - text->data);
        words.count = 0;
        struct manifest_part part;
        cause = request_split_line(text->data + *offset, line.len, &words) ? parse_part(&words, &part)
                                                                           : "a quote is not closed";
        cause = cause ? cause : check_place(manifest, &part);
        if (!cause)
            add_part(manifest, &part);
    }
    mem_free(words.items);
    return cause || manifest->count ? cause : "it lists no files";
}

bool manifest_read(struct manifest *manifest, struct buffer *error)
{
    if (manifest->directory >= 0)
        close(manifest->directory);
    manifest->count = 0;
    manifest->directory = open(config.appenddirname, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    char name[FILE_NAME_BYTES];
    name_of_manifest(name);
    struct buffer text = {};
    int failure = manifest->directory < 0 ? errno : file_read(manifest->directory, name, &text);
    manifest->exists = failure != ENOENT;
    size_t offset = 0;
    const char *cause = nullptr;
    if (manifest->exists)
        cause = failure ? strerror(failure) : parse(manifest, &text, &offset);
    if (cause)
        buffer_printf(error, "%s/%s at offset %zu: %s", config.appenddirname, name, offset, cause);
    buffer_free(&text);
    return !cause;
}

int manifest_make_directory(struct manifest *manifest)
{
    if (manifest->directory >= 0)
        return 0;
    if (mkdir(config.appenddirname, 0755) != 0 && errno != EEXIST)
        return errno;
    int parent = file_open_working_directory();
    if (parent >= 0) {
        fsync(parent);
        close(parent);
    }
    manifest->directory = open(config.appenddirname, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return manifest->directory < 0 ? errno : 0;
}

static int write_parts(struct manifest *manifest, const struct manifest_part *parts, size_t count)
{
    struct buffer text = {};
    for (size_t i = 0; i < count; i++) {
        buffer_append(&text, SLICE("file "));
        text_append_word(&text, slice_of(parts[i].name));
        buffer_printf(&text, " seq %" PRId64 " type %c\n", parts[i].sequence, parts[i].type);
    }
    char name[FILE_NAME_BYTES];
    name_of_manifest(name);
    int error = file_replace(manifest->directory, name, buffer_slice(&text));
    buffer_free(&text);
    manifest->exists |= !error;
    return error;
}

int manifest_append(struct manifest *manifest, const struct manifest_part *part)
{
    CHECK(part->type == PART_INCREMENT);
    add_part(manifest, part);
    int error = write_parts(manifest, manifest->parts, manifest->count);
    manifest->count -= error != 0;
    return error;
}

int manifest_replace(struct manifest *manifest, const struct manifest_part *parts, size_t count)
{
    int error = write_parts(manifest, parts, count);
    if (error)
        return error;
    for (size_t old = 0; old < manifest->count; old++) {
        bool stays = false;
        for (size_t i = 0; i < count; i++)
            stays |= strcmp(parts[i].name, manifest->parts[old].name) == 0;
        if (!stays)
            unlinkat(manifest->directory, manifest->parts[old].name, 0);
    }
    manifest->count = 0;
    for (size_t i = 0; i < count; i++)
        add_part(manifest, &parts[i]);
    return 0;
}

struct manifest_part manifest_next_part(const struct manifest *manifest, enum part_type type)
{
    struct manifest_part part = {.sequence = 1, .type = type};
    for (size_t i = 0; i < manifest->count; i++) {
        if (manifest->parts[i].type == type)
            part.sequence = manifest->parts[i].sequence + 1;
    }
    snprintf(part.name, sizeof part.name, "%s.%" PRId64 ".%s", config.appendfilename, part.sequence,
             type == PART_BASE ? "base.rdb" : "incr.aof");
    return part;
}

const struct manifest_part *manifest_last_increment(const struct manifest *manifest)
{
    for (size_t i = manifest->count; i-- > 0;) {
        if (manifest->parts[i].type == PART_INCREMENT)
            return &manifest->parts[i];
    }
    return nullptr;
}

struct manifest_totals manifest_totals(const struct manifest *manifest)
{
    struct manifest_totals totals = {};
    for (size_t i = 0; i < manifest->count; i++) {
        struct file_facts facts = file_facts(manifest->directory, manifest->parts[i].name);
        if (manifest->parts[i].type == PART_HISTORY)
            continue;
        totals.bytes += facts.size;
        if (facts.modified_ns > totals.modified_ns)
            totals.modified_ns = facts.modified_ns;
    }
    return totals;
}

bool manifest_directory_has_data(const struct manifest *manifest)
{
    struct dirent **names;
    int count = manifest->directory < 0 ? -1 : scandirat(manifest->directory, ".", &names, nullptr, nullptr);
    if (count < 0)
        return false;
    size_t prefix_len = strlen(config.appendfilename);
    bool found = false;
    for (int i = 0; i < count; i++) {
        const char *name = names[i]->d_name;
        found |= strncmp(name, config.appendfilename, prefix_len) == 0 && name[prefix_len] == '.' &&
                 (strstr(name, ".base.") || strstr(name, ".incr.")) &&
                 file_facts(manifest->directory, name).size > 0;
        free(names[i]); /* The C library allocated them. */
    }
    free(names);
    return found;
}
