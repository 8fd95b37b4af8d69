#include "server/admin/syntax.h"

#include <ctype.h>

#include "server/admin/command_info.h"
#include "storage/base/alloc.h"

enum node_kind { NODE_VALUE, NODE_TOKEN, NODE_BLOCK, NODE_ONE_OF };

struct node {
    enum node_kind kind;
    struct slice name;
    struct slice token; /* Empty if none. */
    bool optional;
    bool multiple;
    bool repeats_token;
    struct node *children;
    size_t count;
    size_t capacity;
};

static void add_child(struct node *parent, struct node child)
{
    ARRAY_RESERVE(parent->children, parent->capacity, parent->count + 1);
    parent->children[parent->count++] = child;
}

static void free_children(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        free_children(&node->children[i]);
    mem_free(node->children);
}

/* A block or a choice with one child is just that child. */
static struct node simplified(struct node node)
{
    if (node.count > 0)
        node.name = node.children[0].name;
    if (node.count != 1)
        return node;
    struct node only = node.children[0];
    mem_free(node.children);
    return only;
}

static struct node word_node(struct slice word)
{
    bool is_value = false;
    for (size_t i = 0; i < word.len; i++)
        is_value |= islower((unsigned char)word.data[i]) != 0;
    return (struct node){
        .kind = is_value ? NODE_VALUE : NODE_TOKEN, .name = word, .token = is_value ? SLICE("") : word};
}

static void add_word(struct node *block, struct slice word)
{
    struct node node = word_node(word);
    struct node *last = block->count ? &block->children[block->count - 1] : nullptr;
    if (node.kind == NODE_VALUE && last && last->kind == NODE_TOKEN && !last->optional) {
        last->kind = NODE_VALUE;
        last->name = word;
    } else {
        add_child(block, node);
    }
}

/* If `group` is a "[a b ...]" that repeats what `block` ends with, makes that end a repeated node. */
static bool absorb_repetition(struct node *block, const struct node *group)
{
    size_t count = group->kind == NODE_BLOCK ? group->count : 1;
    const struct node *items = group->kind == NODE_BLOCK ? group->children : group;
    if (!group->multiple || count == 0 || count > block->count)
        return false;
    struct node *tail = block->children + block->count - count;
    for (size_t i = 0; i < count; i++) {
        if (!slice_equal(tail[i].name, items[i].name))
            return false;
    }

    struct node joined = {.kind = NODE_BLOCK};
    for (size_t i = 0; i < count; i++)
        add_child(&joined, tail[i]);
    struct node repeated = simplified(joined);
    if (count > 1 && repeated.children[0].kind == NODE_VALUE && items[0].token.len == 0) {
        repeated.token = repeated.children[0].token;
        repeated.children[0].token = SLICE("");
    }
    repeated.multiple = true;
    repeated.repeats_token = count == 1 && items[0].token.len > 0;
    block->count -= count;
    add_child(block, repeated);
    return true;
}

static struct node parse_choice(const char **text);

/* After the opening bracket. */
static void add_group(struct node *block, const char **text, bool optional)
{
    struct node group = parse_choice(text);
    *text += **text != '\0';
    if (absorb_repetition(block, &group)) {
        free_children(&group);
        return;
    }
    group.optional |= optional;
    add_child(block, group);
}

static struct node parse_sequence(const char **text)
{
    struct node block = {.kind = NODE_BLOCK};
    bool repeats = false;
    for (*text += strspn(*text, " "); **text && !strchr("|]>", **text); *text += strspn(*text, " ")) {
        if (**text == '[' || **text == '<') {
            bool optional = *(*text)++ == '[';
            add_group(&block, text, optional);
            continue;
        }
        struct slice word = {*text, strcspn(*text, " |[]<>")};
        *text += word.len;
        if (slice_is(word, "..."))
            repeats = true;
        else
            add_word(&block, word);
    }
    struct node sequence = simplified(block);
    sequence.multiple |= repeats;
    return sequence;
}

static struct node parse_choice(const char **text)
{
    struct node choice = {.kind = NODE_ONE_OF};
    add_child(&choice, parse_sequence(text));
    while (**text == '|') {
        ++*text;
        add_child(&choice, parse_sequence(text));
    }
    return simplified(choice);
}

static bool is_one_of(struct slice name, const char *const *words)
{
    while (*words && !slice_is(name, *words))
        words++;
    return *words;
}

struct writer {
    struct reply *reply;
    unsigned key_specs;
    unsigned keys_seen;
};

/* The syntax gives no types, so a value's follows from its name. */
static const char *type_of(const struct writer *writer, const struct node *node)
{
    static const char *const kinds[] = {
        [NODE_TOKEN] = "pure-token", [NODE_BLOCK] = "block", [NODE_ONE_OF] = "oneof"};
    static const char *const keys[] = {"key", "key1", "key2",    "newkey",    "source", "destination",
                                       "src", "dst",  "destkey", "sourcekey", nullptr};
    static const char *const integers[] = {"count",  "numkeys", "numfields", "offset",       "index",
                                           "cursor", "limit",   "seconds",   "milliseconds", "db",
                                           "bits",   "rank",    "len",       nullptr};
    static const char *const doubles[] = {"score", "longitude", "latitude", "radius",
                                          "width", "height",    nullptr};
    static const char *const times[] = {"unix-time-seconds", "unix-time-milliseconds", nullptr};

    if (node->kind != NODE_VALUE)
        return kinds[node->kind];
    if (writer->key_specs > 0 && is_one_of(node->name, keys))
        return "key";
    if (is_one_of(node->name, integers))
        return "integer";
    if (is_one_of(node->name, doubles))
        return "double";
    if (is_one_of(node->name, times))
        return "unix-time";
    return slice_is(node->name, "pattern") ? "pattern" : "string";
}

static void reply_lower_case(struct reply *reply, const char *field, struct slice name)
{
    char lower[64];
    size_t len = name.len < sizeof lower ? name.len : sizeof lower;
    for (size_t i = 0; i < len; i++)
        lower[i] = (char)tolower((unsigned char)name.data[i]);
    reply_text(reply, field);
    reply_bulk(reply, (struct slice){lower, len});
}

static void write_flags(struct reply *reply, const struct node *node)
{
    reply_text(reply, "flags");
    reply_set(reply, (size_t)node->optional + node->multiple + node->repeats_token);
    if (node->optional)
        reply_status(reply, "optional");
    if (node->multiple)
        reply_status(reply, "multiple");
    if (node->repeats_token)
        reply_status(reply, "multiple_token");
}

static void write_nodes(struct writer *writer, const struct node *nodes, size_t count)
{
    struct reply *reply = writer->reply;
    reply_array(reply, count);
    for (const struct node *node = nodes; node < nodes + count; node++) {
        const char *type = type_of(writer, node);
        bool is_key = strcmp(type, "key") == 0, has_flags = node->optional || node->multiple;
        bool is_leaf = node->kind == NODE_VALUE || node->kind == NODE_TOKEN;
        reply_map(reply, (size_t)3 + is_key + (node->token.len > 0) + has_flags);
        reply_lower_case(reply, "name", node->name);
        reply_text(reply, "type");
        reply_text(reply, type);
        if (is_leaf)
            reply_lower_case(reply, "display_text", node->name);
        if (is_key) {
            reply_text(reply, "key_spec_index");
            reply_integer(reply, writer->keys_seen);
            writer->keys_seen += writer->keys_seen + 1 < writer->key_specs;
        }
        if (node->token.len > 0) {
            reply_text(reply, "token");
            reply_bulk(reply, node->token);
        }
        if (has_flags)
            write_flags(reply, node);
        if (!is_leaf) {
            reply_text(reply, "arguments");
            write_nodes(writer, node->children, node->count);
        }
    }
}

void syntax_reply_arguments(struct reply *reply, const struct command *command)
{
    struct writer writer = {reply, (unsigned)command_key_spec_count(command)};
    const char *text = command->syntax;
    struct node root = parse_choice(&text);
    if (root.kind == NODE_BLOCK && !root.optional && !root.multiple)
        write_nodes(&writer, root.children, root.count);
    else
        write_nodes(&writer, &root, 1);
    free_children(&root);
}
