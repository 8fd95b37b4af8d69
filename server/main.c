#include "server/command.h"
#include "server/config.h"
#include "server/lifecycle.h"
#include "storage/base/alloc.h"

int main(int argc, char **argv)
{
    mem_setup();
    command_table_setup();
    config_load(argc, argv);
    return server_run();
}
