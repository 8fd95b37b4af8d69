#include "storage/types/stream/id_tree.h"

#include "storage/base/alloc.h"
#include "storage/base/check.h"
#include "storage/base/prefetch.h"

/* Leaves and inner nodes have one shape; the items of an inner node are branches. The items in use may start
 * anywhere in the node, so that either side of a gap can be the one to move:
 *
 *     | header | free ... | item | item | item | free ... |
 *                         ^ start
 *
 * Only a leaf that is the root is ever smaller than NODE_BYTES, and only it may be empty. */
struct id_node {
    uint16_t start;
    uint16_t count;
    uint16_t capacity;
    uint16_t item_size;
    alignas(uint64_t) char items[];
};

/* No id under the child is below `lowest`. That of a node's first branch is never consulted. */
struct branch {
    struct stream_id lowest;
    struct id_node *child;
};

enum {
    NODE_BYTES = 1024,
    FIRST_CAPACITY = 2,
    /* Each level takes over twenty times as many insertions to fill as the one below. */
    LEVELS_MAX = 11,
    /* Enough for the index of a branch in its node. */
    INDEX_BITS = 6,
};

static_assert(NODE_BYTES / sizeof(struct branch) < 1 << INDEX_BITS && (LEVELS_MAX - 1) * INDEX_BITS < 64,
              "the way to a leaf fits in a word");

/* The way from the root to a place in a leaf, which is level 0. */
struct path {
    struct step {
        struct id_node *node;
        unsigned index;
    } steps[LEVELS_MAX];
};

static void *item_at(const struct id_node *node, unsigned index)
{
    return (char *)node->items + (size_t)(node->start + index) * node->item_size;
}

static struct stream_id id_at(const struct id_node *node, unsigned index)
{
    return *(struct stream_id *)item_at(node, index);
}

static struct branch *branch_at(const struct id_node *node, unsigned index)
{
    return item_at(node, index);
}

static unsigned full_capacity(size_t item_size)
{
    return (unsigned)((NODE_BYTES - sizeof(struct id_node)) / item_size);
}

static size_t node_bytes(size_t item_size, unsigned capacity)
{
    return sizeof(struct id_node) + capacity * item_size;
}

static struct id_node *node_new(struct id_tree *tree, size_t item_size, unsigned capacity)
{
    struct id_node *node = mem_alloc_movable(node_bytes(item_size, capacity));
    *node = (struct id_node){.capacity = (uint16_t)capacity, .item_size = (uint16_t)item_size};
    tally_change(tree->tally, 0, node_bytes(item_size, capacity));
    return node;
}

static void node_free(struct id_tree *tree, struct id_node *node)
{
    tally_change(tree->tally, node_bytes(node->item_size, node->capacity), 0);
    mem_free(node);
}

static void node_shift_to_front(struct id_node *node)
{
    memmove(node->items, item_at(node, 0), (size_t)node->count * node->item_size);
    node->start = 0;
}

/* Moves the items of `from`, from `index` on, to the end of `to`. */
static void node_move_tail(struct id_node *to, struct id_node *from, unsigned index)
{
    unsigned moved = from->count - index;
    node_shift_to_front(to);
    memcpy(item_at(to, to->count), item_at(from, index), (size_t)moved * from->item_size);
    to->count += moved;
    from->count -= moved;
}

/* Makes room for an item in a node that is not full. */
static void *node_open(struct id_node *node, unsigned index)
{
    if (node->start + node->count == node->capacity)
        node_shift_to_front(node);
    if (index < node->count)
        memmove(item_at(node, index + 1), item_at(node, index),
                (size_t)(node->count - index) * node->item_size);
    node->count++;
    return item_at(node, index);
}

static void node_close(struct id_node *node, unsigned index)
{
    node->count--;
    if (node->count == 0) {
        node->start = 0;
    } else if (index <= node->count / 2U) {
        if (index > 0)
            memmove(item_at(node, 1), item_at(node, 0), (size_t)index * node->item_size);
        node->start++;
    } else {
        memmove(item_at(node, index), item_at(node, index + 1),
                (size_t)(node->count - index) * node->item_size);
    }
}

/* The first index from `low` on whose id is not below `id`, or the count. The ends are tried first. */
static inline unsigned node_search(const struct id_node *node, unsigned low, struct stream_id id)
{
    if (low == node->count || !stream_id_less(id_at(node, low), id))
        return low;
    unsigned high = node->count - 1U;
    if (stream_id_less(id_at(node, high), id))
        return node->count;
    for (const char *line = item_at(node, low); line < (char *)item_at(node, high); line += CACHE_LINE)
        prefetch_line(line);
    while (high - low > 1) {
        unsigned middle = (low + high) / 2;
        if (stream_id_less(id_at(node, middle), id))
            low = middle;
        else
            high = middle;
    }
    return high;
}

static inline bool node_has_at(const struct id_node *node, unsigned index, struct stream_id id)
{
    return index < node->count && stream_id_equal(id_at(node, index), id);
}

/* Fills the path to where `id` is or belongs, and returns its item or nullptr. The tree must have a root. */
static inline void *descend(const struct id_tree *tree, struct stream_id id, struct path *path)
{
    struct id_node *node = tree->root;
    for (unsigned level = tree->height; level > 0; level--) {
        unsigned index = node_search(node, 1, id);
        if (!node_has_at(node, index, id))
            index--;
        path->steps[level] = (struct step){node, index};
        node = branch_at(node, index)->child;
    }
    unsigned index = node_search(node, 0, id);
    path->steps[0] = (struct step){node, index};
    return node_has_at(node, index, id) ? item_at(node, index) : nullptr;
}

void id_tree_init(struct id_tree *tree, size_t item_size, struct tally *tally)
{
    *tree = (struct id_tree){.tally = tally, .item_size = (uint16_t)item_size};
}

bool id_tree_release(struct id_tree *tree, size_t *budget)
{
    for (; tree->root && *budget > 0; --*budget) {
        struct id_node *parent = nullptr, *node = tree->root;
        for (unsigned level = tree->height; level > 0 && node->count > 0; level--) {
            parent = node;
            node = branch_at(node, node->count - 1U)->child;
        }
        node_free(tree, node);
        if (parent)
            parent->count--;
        else
            id_tree_init(tree, tree->item_size, tree->tally);
    }
    return !tree->root;
}

void id_tree_clear(struct id_tree *tree)
{
    size_t budget = SIZE_MAX;
    id_tree_release(tree, &budget);
}

static bool path_is_at_end(const struct id_tree *tree, const struct path *path)
{
    for (unsigned level = 1; level <= tree->height; level++) {
        if (path->steps[level].index + 1 < path->steps[level].node->count)
            return false;
    }
    return path->steps[0].index == path->steps[0].node->count;
}

static void add_level(struct id_tree *tree, struct path *path)
{
    struct id_node *root = node_new(tree, sizeof(struct branch), full_capacity(sizeof(struct branch)));
    *(struct branch *)node_open(root, 0) = (struct branch){STREAM_ID_MIN, tree->root};
    tree->root = root;
    tree->height++;
    CHECK(tree->height < LEVELS_MAX);
    path->steps[tree->height] = (struct step){root, 0};
}

/* Inserts an item with this id into the path's node at `level`, splitting full nodes on the way up.
 * A split at the end of the tree leaves the old node full, since ids mostly arrive in order. */
static void *insert(struct id_tree *tree, struct path *path, unsigned level, unsigned index,
                    struct stream_id id, bool at_end)
{
    struct id_node *node = path->steps[level].node, *right = nullptr;
    if (node->count == node->capacity) {
        unsigned kept = at_end ? node->count : node->count / 2U;
        right = node_new(tree, node->item_size, node->capacity);
        node_move_tail(right, node, kept);
        if (index >= kept) {
            node = right;
            index -= kept;
        }
    }
    struct stream_id *item = node_open(node, index);
    *item = id;

    if (right) {
        if (level == tree->height)
            add_level(tree, path);
        unsigned place = path->steps[level + 1].index + 1;
        struct branch *branch = insert(tree, path, level + 1, place, id_at(right, 0), at_end);
        branch->child = right;
    }
    return item;
}

/* A root leaf grows by doubling, so that short lists stay small. */
static struct id_node *grow_root(struct id_tree *tree)
{
    struct id_node *old = tree->root;
    unsigned doubled = old->capacity * 2U, full = full_capacity(tree->item_size);
    if (old->capacity < full) {
        tree->root = node_new(tree, tree->item_size, doubled < full ? doubled : full);
        node_move_tail(tree->root, old, 0);
        node_free(tree, old);
    }
    return tree->root;
}

void *id_tree_put(struct id_tree *tree, struct stream_id id, bool *added)
{
    if (unlikely(!tree->root))
        tree->root = node_new(tree, tree->item_size, FIRST_CAPACITY);

    struct path path;
    struct stream_id *item = descend(tree, id, &path);
    if (added)
        *added = !item;
    if (item)
        return item;

    tree->count++;
    struct step *leaf = &path.steps[0];
    if (likely(leaf->node->count < leaf->node->capacity)) {
        item = node_open(leaf->node, leaf->index);
        *item = id;
        return item;
    }
    if (tree->height == 0)
        leaf->node = grow_root(tree);
    return insert(tree, &path, 0, leaf->index, id, path_is_at_end(tree, &path));
}

/* Joins the children at `index` and after it, if that leaves room to spare. */
static bool try_join(struct id_tree *tree, struct id_node *parent, unsigned index, bool leaves)
{
    struct id_node *left = branch_at(parent, index)->child, *right = branch_at(parent, index + 1)->child;
    if (left->count + right->count > left->capacity * 3 / 4)
        return false;
    if (!leaves)
        branch_at(right, 0)->lowest = branch_at(parent, index + 1)->lowest;
    node_move_tail(left, right, 0);
    node_free(tree, right);
    node_close(parent, index + 1);
    return true;
}

/* Frees or joins the node at `level` if it has become sparse. Returns whether its parent lost a branch. */
static bool shrink(struct id_tree *tree, const struct path *path, unsigned level)
{
    struct id_node *node = path->steps[level].node, *parent = path->steps[level + 1].node;
    unsigned index = path->steps[level + 1].index;
    if (node->count == 0) {
        node_free(tree, node);
        node_close(parent, index);
        return true;
    }
    if (node->count > node->capacity / 2)
        return false;
    return (index > 0 && try_join(tree, parent, index - 1, level == 0)) ||
           (index + 1 < parent->count && try_join(tree, parent, index, level == 0));
}

bool id_tree_remove(struct id_tree *tree, struct stream_id id, void *removed)
{
    struct path path;
    void *item = tree->root ? descend(tree, id, &path) : nullptr;
    if (!item)
        return false;
    if (removed)
        memcpy(removed, item, tree->item_size);
    node_close(path.steps[0].node, path.steps[0].index);
    tree->count--;

    unsigned level = 0;
    while (level < tree->height && shrink(tree, &path, level))
        level++;
    while (tree->height > 0 && tree->root->count == 1) {
        struct id_node *old = tree->root;
        tree->root = branch_at(old, 0)->child;
        tree->height--;
        node_free(tree, old);
    }
    return true;
}

void *id_tree_find(const struct id_tree *tree, struct stream_id id)
{
    struct path path;
    return tree->root ? descend(tree, id, &path) : nullptr;
}

struct id_walk id_walk_from(const struct id_tree *tree, struct stream_id id)
{
    if (!tree->root)
        return (struct id_walk){tree};
    struct path path;
    descend(tree, id, &path);

    /* Past the end of a leaf, climb until there is a branch to the right, and take its first item. */
    unsigned level = 0;
    struct step step = path.steps[0];
    while (step.index == step.node->count) {
        if (level == tree->height)
            return (struct id_walk){tree};
        step = path.steps[++level];
        step.index++;
    }
    for (; level > 0; level--)
        step = (struct step){branch_at(step.node, step.index)->child, 0};
    return (struct id_walk){tree, item_at(step.node, step.index), item_at(step.node, step.node->count - 1U)};
}

struct id_walk id_walk_after(const struct id_tree *tree, struct stream_id id)
{
    return stream_id_increment(&id) ? id_walk_from(tree, id) : (struct id_walk){tree};
}

void *id_tree_from(const struct id_tree *tree, struct stream_id id)
{
    return id_walk_from(tree, id).item;
}

void *id_tree_last(const struct id_tree *tree)
{
    if (tree->count == 0)
        return nullptr;
    const struct id_node *node = tree->root;
    for (unsigned level = tree->height; level > 0; level--)
        node = branch_at(node, node->count - 1U)->child;
    return item_at(node, node->count - 1U);
}

/* `place` is the way to a leaf: a digit of INDEX_BITS for each level of branches, the root's highest.
 * Relocates the nodes on that way and returns the leaf, or nullptr if there is none. Moves *place on. */
static struct id_node *relocate_way(struct id_tree *tree, struct defrag *defrag, size_t *place)
{
    struct id_node *node = tree->root = defrag_relocate(defrag, tree->root);
    for (unsigned level = tree->height; level > 0; level--) {
        unsigned shift = (level - 1) * INDEX_BITS;
        unsigned index = (*place >> shift) % (1 << INDEX_BITS);
        if (index >= node->count) {
            size_t lower_digits = ((size_t)1 << (shift + INDEX_BITS)) - 1;
            *place = (*place | lower_digits) + 1;
            return nullptr;
        }
        struct branch *branch = branch_at(node, index);
        node = branch->child = defrag_relocate(defrag, branch->child);
    }
    ++*place;
    return node;
}

bool id_tree_relocate(struct id_tree *tree, struct defrag *defrag, size_t *place,
                      id_item_relocator *relocate_item, void *context)
{
    while (tree->root && *place >> (tree->height * INDEX_BITS) == 0) {
        if (defrag->budget == 0)
            return false;
        struct id_node *leaf = relocate_way(tree, defrag, place);
        for (unsigned i = 0; leaf && relocate_item && i < leaf->count; i++)
            relocate_item(context, item_at(leaf, i));
    }
    return true;
}
