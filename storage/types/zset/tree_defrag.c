/* Keeping the tree right while its records and nodes move. */
#include "storage/types/zset/node.h"

enum { SEARCH_COST = 24 };

struct moving {
    struct ztree *tree;
    struct defrag *defrag;
};

static void follow_member(void *context, struct record from, struct record to)
{
    const struct moving *moving = context;
    struct path path;
    path_to_record(&path, moving->tree, from);
    path.leaf->ids[path.index] = to.id;
    for (unsigned level = 0; level < moving->tree->height; level++) {
        record_id *first = &path.branches[level]->first_ids[path.slots[level]];
        *first = *first == from.id ? to.id : *first;
    }
    defrag_spend(moving->defrag, SEARCH_COST);
}

/* Relocates the nodes on the way to the leaf that holds *rank, and moves *rank past that leaf. */
static void relocate_path(struct ztree *tree, struct defrag *defrag, size_t *rank)
{
    struct path path;
    path_to_rank(&path, tree, *rank);
    *rank += path.count - path.index;
    void **link = &tree->root;
    for (unsigned level = tree->height; level-- > 0;) {
        struct branch *branch = *link = defrag_relocate(defrag, *link);
        link = &branch->children[path.slots[level]];
    }
    *link = defrag_relocate(defrag, *link);
}

bool ztree_defragment(struct ztree *tree, struct defrag *defrag, struct defrag_cursor *cursor)
{
    if (!table_defragment(&tree->table, defrag, cursor, follow_member, &(struct moving){tree, defrag}))
        return false;
    while (!defrag->packs && cursor->place < tree->count) {
        if (defrag->budget == 0)
            return false;
        relocate_path(tree, defrag, &cursor->place);
    }
    return true;
}
