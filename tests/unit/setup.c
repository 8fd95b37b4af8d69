/* Gives the tests the allocators that the server has. */
#include "storage/base/alloc.h"

[[gnu::constructor]] static void set_up_memory(void)
{
    mem_setup();
}
