/* Which CPUs the threads run on: `server-cpulist` for the homes, and `bio-cpulist` for all the others. */
#pragma once

/* The settings' `apply` functions. They only check the lists. */
const char *pinning_check_server_cpus(void);
const char *pinning_check_background_cpus(void);

/* How many usable CPUs `server-cpulist` names; zero if it is empty or has none. */
unsigned pinning_server_cpu_count(void);

/* Call on the main thread, before it starts any other. */
void pinning_setup(void);

/* Call on a home's thread before it allocates anything, so that its memory is on its own NUMA node. */
void pinning_place_home(unsigned index);
