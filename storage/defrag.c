#include "storage/defrag.h"

#include "storage/base/alloc.h"

enum { MOVE_COST = 12, COPIED_BYTES_PER_UNIT = 64 };

void defrag_spend(struct defrag *defrag, size_t cost)
{
    defrag->budget -= cost < defrag->budget ? cost : defrag->budget;
}

size_t defrag_move_cost(size_t bytes)
{
    return MOVE_COST + bytes / COPIED_BYTES_PER_UNIT;
}

void *defrag_relocate(struct defrag *defrag, void *block)
{
    void *moved = defrag->packs ? block : mem_relocate(block);
    defrag_spend(defrag, moved == block ? 1 : defrag_move_cost(mem_size(moved)));
    defrag->moves += moved != block;
    return moved;
}
