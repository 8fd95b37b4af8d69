/* Changing the tree. A node's "width" is its number of items or children. Functions that take a parent and
 * a `level` work on that branch's children, which are leaves at level 0. */
#include "storage/base/alloc.h"
#include "storage/types/zset/node.h"

enum {
    /* A sibling with less room than this would be full again too soon to be worth sharing with. */
    SHARE_ROOM_MIN = 3,
    /* A node dissolves into its siblings only if this much room is left, or they would soon split. */
    DISSOLVE_ROOM_MIN = 8,
};

static struct leaf *leaf_new(struct ztree *tree)
{
    tree->leaf_count++;
    return mem_zalloc_movable(sizeof(struct leaf));
}

static struct branch *branch_new(struct ztree *tree)
{
    tree->branch_count++;
    return mem_zalloc_movable(sizeof(struct branch));
}

static void node_free(struct ztree *tree, void *node, bool is_leaf)
{
    if (is_leaf)
        tree->leaf_count--;
    else
        tree->branch_count--;
    mem_free(node);
}

static void move_items(struct leaf *to, unsigned to_index, const struct leaf *from, unsigned from_index,
                       unsigned count)
{
    memmove(to->prefixes + to_index, from->prefixes + from_index, count * sizeof(int32_t));
    memmove(to->ids + to_index, from->ids + from_index, count * sizeof(record_id));
}

static void move_children(struct branch *to, unsigned to_slot, const struct branch *from, unsigned from_slot,
                          unsigned count)
{
    memmove(to->first_scores + to_slot, from->first_scores + from_slot, count * sizeof(double));
    memmove(to->counts + to_slot, from->counts + from_slot, count * sizeof(uint32_t));
    memmove(to->children + to_slot, from->children + from_slot, count * sizeof(void *));
    memmove(to->first_ids + to_slot, from->first_ids + from_slot, count * sizeof(record_id));
}

static unsigned child_width(const struct branch *parent, unsigned level, unsigned slot)
{
    return level == 0 ? parent->counts[slot] : ((struct branch *)parent->children[slot])->width;
}

/* Zero for a slot beyond either end. */
static unsigned child_room(const struct branch *parent, unsigned level, unsigned slot)
{
    if (slot >= parent->width)
        return 0;
    return (level == 0 ? ZTREE_LEAF_ITEMS : BRANCH_CHILDREN) - child_width(parent, level, slot);
}

/* Copies a child's first item into its parent. */
static void note_first(const struct ztree *tree, struct branch *parent, unsigned level, unsigned slot)
{
    if (parent->counts[slot] == 0)
        return;
    if (level == 0) {
        const struct leaf *leaf = parent->children[slot];
        parent->first_ids[slot] = leaf->ids[0];
        parent->first_scores[slot] = ztree_item(tree, leaf->ids[0]).score;
    } else {
        const struct branch *child = parent->children[slot];
        parent->first_ids[slot] = child->first_ids[0];
        parent->first_scores[slot] = child->first_scores[0];
    }
}

/* For when the first item of the path's leaf has changed. */
static void note_firsts(const struct ztree *tree, const struct path *path)
{
    for (unsigned level = 0; level < tree->height; level++) {
        note_first(tree, path->branches[level], level, path->slots[level]);
        if (path->slots[level] > 0)
            break;
    }
}

static void add_to_counts(struct ztree *tree, const struct path *path, int change)
{
    tree->count += (uint32_t)change;
    for (unsigned level = 0; level < tree->height; level++)
        path->branches[level]->counts[path->slots[level]] += (uint32_t)change;
}

static void move_contents(void *to, unsigned to_index, const void *from, unsigned from_index, unsigned count,
                          unsigned level)
{
    if (level == 0)
        move_items(to, to_index, from, from_index, count);
    else
        move_children(to, to_index, from, from_index, count);
}

/* Moves the border between the children at `slot` and `slot + 1`, so that the left one has `width`. */
static void move_border(const struct ztree *tree, struct branch *parent, unsigned level, unsigned slot,
                        unsigned width)
{
    void *left = parent->children[slot], *right = parent->children[slot + 1];
    unsigned left_width = child_width(parent, level, slot),
             right_width = child_width(parent, level, slot + 1);
    if (width > left_width) {
        unsigned moved = width - left_width;
        move_contents(left, left_width, right, 0, moved, level);
        move_contents(right, 0, right, moved, right_width - moved, level);
    } else {
        unsigned moved = left_width - width;
        move_contents(right, moved, right, 0, right_width, level);
        move_contents(right, 0, left, width, moved, level);
    }

    uint32_t left_count = width;
    if (level > 0) {
        struct branch *left_branch = left, *right_branch = right;
        left_branch->width = width;
        right_branch->width = left_width + right_width - width;
        left_count = 0;
        for (unsigned i = 0; i < width; i++)
            left_count += left_branch->counts[i];
    }
    parent->counts[slot + 1] += parent->counts[slot] - left_count;
    parent->counts[slot] = left_count;
    note_first(tree, parent, level, slot + 1);
}

static void share_evenly(const struct ztree *tree, struct branch *parent, unsigned level, unsigned slot)
{
    unsigned total = child_width(parent, level, slot) + child_width(parent, level, slot + 1);
    move_border(tree, parent, level, slot, total / 2);
}

static void add_empty_child(struct ztree *tree, struct branch *parent, unsigned level, unsigned slot)
{
    move_children(parent, slot + 1, parent, slot, parent->width - slot);
    parent->width++;
    parent->counts[slot] = 0;
    parent->children[slot] = level == 0 ? (void *)leaf_new(tree) : (void *)branch_new(tree);
}

static void add_root(struct ztree *tree)
{
    CHECK(tree->height < HEIGHT_MAX);
    struct branch *root = branch_new(tree);
    root->width = 1;
    root->children[0] = tree->root;
    root->counts[0] = tree->count;
    note_first(tree, root, tree->height, 0);
    tree->root = root;
    tree->height++;
}

/* Takes one step towards making room in the full node that is the path's child at `level`: the step may be
 * on a full ancestor instead. The path is stale afterwards. */
static void relieve(struct ztree *tree, const struct path *path, unsigned level)
{
    for (; level < tree->height; level++) {
        struct branch *parent = path->branches[level];
        unsigned slot = path->slots[level];
        unsigned left_room = child_room(parent, level, slot - 1);
        unsigned right_room = child_room(parent, level, slot + 1);
        if (left_room >= SHARE_ROOM_MIN || right_room >= SHARE_ROOM_MIN) {
            share_evenly(tree, parent, level, left_room > right_room ? slot - 1 : slot);
            return;
        }
        if (parent->width < BRANCH_CHILDREN) {
            add_empty_child(tree, parent, level, slot + 1);
            share_evenly(tree, parent, level, slot);
            return;
        }
    }
    add_root(tree);
}

static void set_item(struct leaf *leaf, unsigned index, record_id id, double score)
{
    leaf->prefixes[index] = score_prefix(score);
    leaf->ids[index] = id;
}

void ztree_insert(struct ztree *tree, struct record record)
{
    if (!tree->root)
        tree->root = leaf_new(tree);
    struct zset_bound bound = {ztree_record_item(record), BOUND_ITEM};
    struct path path;
    for (;;) {
        path_to_bound(&path, tree, &bound);
        if (path.count < ZTREE_LEAF_ITEMS)
            break;
        relieve(tree, &path, 0);
    }
    move_items(path.leaf, path.index + 1, path.leaf, path.index, path.count - path.index);
    set_item(path.leaf, path.index, record.id, bound.item.score);
    add_to_counts(tree, &path, 1);
    if (path.index == 0)
        note_firsts(tree, &path);
}

/* Leaves `path` on a new, empty leaf after the last one. */
static void add_last_leaf(struct ztree *tree, struct path *path)
{
    for (;;) {
        path_to_rank(path, tree, tree->count - 1);
        if (tree->height == 0)
            add_root(tree);
        else if (path->branches[0]->width == BRANCH_CHILDREN)
            relieve(tree, path, 1);
        else
            break;
    }
    add_empty_child(tree, path->branches[0], 0, ++path->slots[0]);
    path->leaf = path->branches[0]->children[path->slots[0]];
}

static void fill_leaf(struct leaf *leaf, const record_id *ids, const struct zset_item *items, size_t count)
{
    for (unsigned i = 0; i < count; i++)
        set_item(leaf, i, ids[i], items[i].score);
}

void ztree_append(struct ztree *tree, const record_id *ids, const struct zset_item *items, size_t count)
{
    if (!tree->root) {
        tree->root = leaf_new(tree);
        tree->count = (uint32_t)count;
        fill_leaf(tree->root, ids, items, count);
        return;
    }
    struct path path;
    add_last_leaf(tree, &path);
    fill_leaf(path.leaf, ids, items, count);
    add_to_counts(tree, &path, (int)count);
    note_firsts(tree, &path);
}

/* Removes a child if it is empty or its siblings can take its contents. Returns whether it did. */
static bool dissolve(struct ztree *tree, struct branch *parent, unsigned level, unsigned slot)
{
    unsigned width = child_width(parent, level, slot);
    if (width > 0) {
        unsigned left_room = child_room(parent, level, slot - 1);
        if (left_room + child_room(parent, level, slot + 1) < width + DISSOLVE_ROOM_MIN)
            return false;
        unsigned to_left = width < left_room ? width : left_room;
        if (to_left > 0)
            move_border(tree, parent, level, slot - 1, child_width(parent, level, slot - 1) + to_left);
        if (to_left < width)
            move_border(tree, parent, level, slot, 0);
    }
    node_free(tree, parent->children[slot], level == 0);
    parent->width--;
    move_children(parent, slot, parent, slot + 1, parent->width - slot);
    return true;
}

/* Removes `count` items from the path's place on, all in its leaf. */
static void erase(struct ztree *tree, const struct path *path, unsigned count)
{
    unsigned end = path->index + count;
    move_items(path->leaf, path->index, path->leaf, end, path->count - end);
    add_to_counts(tree, path, -(int)count);

    bool narrower = true;
    for (unsigned level = 0; level < tree->height && (narrower || path->index == 0); level++) {
        if (path->index == 0)
            note_first(tree, path->branches[level], level, path->slots[level]);
        narrower = narrower && dissolve(tree, path->branches[level], level, path->slots[level]);
    }

    /* A root has two children or more between changes, and one change removes at most one. */
    while (tree->height > 0 && ((struct branch *)tree->root)->width == 1) {
        struct branch *root = tree->root;
        tree->root = root->children[0];
        tree->height--;
        node_free(tree, root, false);
    }
}

void ztree_remove(struct ztree *tree, struct record record)
{
    struct path path;
    path_to_record(&path, tree, record);
    erase(tree, &path, 1);
}

size_t ztree_remove_run(struct ztree *tree, size_t rank, size_t count, record_id removed[ZTREE_LEAF_ITEMS])
{
    struct path path;
    path_to_rank(&path, tree, rank);
    if (count > path.count - path.index)
        count = path.count - path.index;
    memcpy(removed, path.leaf->ids + path.index, count * sizeof(record_id));
    erase(tree, &path, (unsigned)count);
    return count;
}

/* Whether an item with this score is sure to belong in the path's leaf. */
static bool leaf_spans(const struct ztree *tree, const struct path *path, double score)
{
    if (tree->height == 0)
        return true;
    if (score <= path->branches[0]->first_scores[path->slots[0]])
        return false;
    for (unsigned level = 0; level < tree->height; level++) {
        unsigned next = path->slots[level] + 1;
        if (next < path->branches[level]->width)
            return score < path->branches[level]->first_scores[next];
    }
    return true;
}

void ztree_rescore(struct ztree *tree, struct record record, double score)
{
    struct path path;
    path_to_record(&path, tree, record);
    if (!leaf_spans(tree, &path, score)) {
        erase(tree, &path, 1);
        ztree_record_set_score(record, score);
        ztree_insert(tree, record);
        return;
    }

    struct zset_bound bound = {{ztree_record_item(record).member, score}, BOUND_ITEM};
    unsigned from = path.index, to = path_count_below(&path, tree, &bound);
    if (to > from) {
        to--;
        move_items(path.leaf, from, path.leaf, from + 1, to - from);
    } else {
        move_items(path.leaf, to + 1, path.leaf, to, from - to);
    }
    ztree_record_set_score(record, score);
    set_item(path.leaf, to, record.id, score);
    if (from == 0)
        note_firsts(tree, &path);
}

/* Frees from the right, so that what is left is a tree to continue with. */
static bool release_node(void *node, unsigned height, size_t *budget)
{
    if (height > 0) {
        struct branch *branch = node;
        for (; branch->width > 0; branch->width--) {
            if (!release_node(branch->children[branch->width - 1], height - 1, budget))
                return false;
        }
    }
    if (*budget == 0)
        return false;
    --*budget;
    mem_free(node);
    return true;
}

bool ztree_release(struct ztree *tree, size_t *budget)
{
    if (tree->root && release_node(tree->root, tree->height, budget))
        tree->root = nullptr;
    return !tree->root;
}

size_t ztree_bytes(const struct ztree *tree)
{
    return tree->leaf_count * sizeof(struct leaf) + tree->branch_count * sizeof(struct branch);
}
