#include "storage/types/string.h"

#include "storage/base/alloc.h"
#include "storage/base/number.h"
#include "storage/value.h"

/* Redis embeds a string if it fits in one cache line together with its key and their headers. */
enum { EMBEDDED_KEY_AND_VALUE_MAX = 41 };

void string_assign(struct entry *entry, struct slice bytes, enum string_form form)
{
    size_t size = string_payload_size(bytes.len);
    if (entry->size != size || entry_is_boxed(entry))
        entry_reset(entry, TYPE_STRING, size, entry_deadline(entry));
    string_fill(entry, bytes);
    entry_set_form(entry, form);
}

char *string_resize(struct entry *entry, size_t len)
{
    entry_set_form(entry, STRING_EDITED);
    if (entry_is_boxed(entry)) {
        struct blob *blob = blob_resize(entry_box(entry), len);
        if (blob != entry_box(entry))
            entry_set_box(entry, blob);
        return blob->data;
    }
    if (len <= STRING_INLINE_MAX)
        return entry_resize(entry, len);

    struct blob *blob = blob_new_movable(len);
    memcpy(blob->data, entry->payload, entry->size);
    entry_set_box(entry, blob);
    return blob->data;
}

char *string_extend(struct entry *entry, size_t len)
{
    size_t old_len = string_bytes(entry).len;
    if (len <= old_len)
        return string_resize(entry, old_len);
    char *bytes = string_resize(entry, len);
    memset(bytes + old_len, 0, len - old_len);
    return bytes;
}

static bool is_integer(const struct entry *entry)
{
    int64_t value;
    return entry_form(entry) == STRING_WHOLE && int_parse(string_bytes(entry), &value);
}

static bool is_raw(const struct entry *entry)
{
    if (entry_form(entry) == STRING_EDITED)
        return true;
    return entry_key(entry).len + string_bytes(entry).len > EMBEDDED_KEY_AND_VALUE_MAX && !is_integer(entry);
}

enum string_form string_form_when_moved(const struct entry *entry)
{
    return is_raw(entry) ? STRING_EDITED : (enum string_form)entry_form(entry);
}

static const char *string_encoding(const struct entry *entry)
{
    if (is_raw(entry))
        return "raw";
    return is_integer(entry) ? "int" : "embstr";
}

static void *share_box(const void *box, [[maybe_unused]] unsigned form)
{
    return blob_retain((struct blob *)box);
}

static bool release_box(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    blob_release(box);
    *budget -= *budget > 0;
    return true;
}

static size_t box_bytes(const void *box, [[maybe_unused]] unsigned form)
{
    return mem_size(blob_block(box));
}

static bool box_defragment(struct entry *entry, struct defrag *defrag, struct defrag_cursor *)
{
    struct blob *blob = entry_box(entry);
    if (!defrag->packs && blob_has_one_holder(blob)) {
        ptrdiff_t offset = (char *)blob - (char *)blob_block(blob);
        entry_set_box(entry, (char *)defrag_relocate(defrag, blob_block(blob)) + offset);
    }
    return true;
}

static const struct value_ops string_ops = {
    .name = "string",
    .encoding = string_encoding,
    .copy = share_box,
    .release = release_box,
    .bytes = box_bytes,
    .defragment = box_defragment,
};

VALUE_TYPE(TYPE_STRING, string_ops)
