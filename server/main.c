#include "server/admin/process.h"
#include "server/command.h"
#include "server/config.h"
#include "server/lifecycle.h"
#include "server/observe/observe.h"
#include "storage/base/alloc.h"

int main(int argc, char **argv)
{
    mem_setup();
    command_table_setup();
    config_load(argc, argv);
    process_start();
    observe_setup();
    int status = server_run();
    process_end();
    return status;
}
