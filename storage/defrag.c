#include "storage/defrag.h"

#include "storage/base/alloc.h"

enum { MOVE_COST = 16, COPIED_BYTES_PER_UNIT = 64 };

void defrag_spend(struct defrag *defrag, size_t cost)
{
    defrag->budget -= cost < defrag->budget ? cost : defrag->budget;
}

void *defrag_relocate(struct defrag *defrag, void *block)
{
    void *moved = defrag->packs ? block : mem_relocate(block);
    defrag_spend(defrag, moved == block ? 1 : MOVE_COST + mem_size(moved) / COPIED_BYTES_PER_UNIT);
    defrag->moves += moved != block;
    return moved;
}
