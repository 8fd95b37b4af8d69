/* A B+tree of small items of one size, each of which starts with its key, a struct stream_id. It indexes a
 * stream's blocks and holds the pending lists. Every operation takes logarithmic time, and the usual ones,
 * adding at the end and removing from the front, move no other item.
 *
 * A pointer to an item is valid until the tree next gains or loses one. */
#pragma once

#include "storage/defrag.h"
#include "storage/types/stream/id.h"
#include "storage/types/stream/tally.h"

struct id_tree {
    struct id_node *root;
    size_t count;
    struct tally *tally; /* Counts its nodes, unless nullptr. */
    uint16_t item_size;
    uint8_t height; /* Levels above the leaves. */
};

/* Allocates nothing. */
void id_tree_init(struct id_tree *tree, size_t item_size, struct tally *tally);

/* Frees a node per unit of *budget, and returns true once the tree is as id_tree_init() left it.
 * Until then it is fit only for further calls to this. */
bool id_tree_release(struct id_tree *tree, size_t *budget);

/* Frees the whole tree at once. */
void id_tree_clear(struct id_tree *tree);

/* Finds the item, or adds one in which only the id is set. `added` may be nullptr. */
void *id_tree_put(struct id_tree *tree, struct stream_id id, bool *added);

/* Returns false if there is no such item. Otherwise copies it to `removed`, unless that is nullptr. */
bool id_tree_remove(struct id_tree *tree, struct stream_id id, void *removed);

/* Each of these returns nullptr if there is no such item. */
void *id_tree_find(const struct id_tree *tree, struct stream_id id);
void *id_tree_from(const struct id_tree *tree, struct stream_id id); /* The first that is not below `id`. */
void *id_tree_last(const struct id_tree *tree);

static inline void *id_tree_first(const struct id_tree *tree)
{
    return id_tree_from(tree, STREAM_ID_MIN);
}

static inline void *id_tree_after(const struct id_tree *tree, struct stream_id id)
{
    return stream_id_increment(&id) ? id_tree_from(tree, id) : nullptr;
}

/* A walk in order of id, which searches once for each leaf:
 *
 *     for (struct id_walk walk = id_walk_from(tree, start); walk.item; id_walk_step(&walk))
 *
 * It is valid until the tree next gains or loses an item. */
struct id_walk {
    const struct id_tree *tree;
    void *item; /* nullptr at the end. */
    const void *last_in_leaf;
};

struct id_walk id_walk_from(const struct id_tree *tree, struct stream_id id);
struct id_walk id_walk_after(const struct id_tree *tree, struct stream_id id);

static inline struct stream_id id_walk_id(const struct id_walk *walk)
{
    return *(const struct stream_id *)walk->item;
}

static inline void id_walk_step(struct id_walk *walk)
{
    if (walk->item == walk->last_in_leaf)
        *walk = id_walk_after(walk->tree, id_walk_id(walk));
    else
        walk->item = (char *)walk->item + walk->tree->item_size;
}

/* Offers what an item points to for relocation. It must not add or remove items. */
typedef void id_item_relocator(void *context, void *item);

/* Relocates nodes from *place on, which starts at zero, and passes their items to `relocate_item` unless that
 * is nullptr. Returns false if the budget ran out first. */
bool id_tree_relocate(struct id_tree *tree, struct defrag *defrag, size_t *place,
                      id_item_relocator *relocate_item, void *context);
