#include "server/pinning.h"

#include <ctype.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "server/config.h"
#include "storage/base/check.h"
#include "storage/base/log.h"

#define BAD_LIST "expected CPU numbers and ranges, such as 0,2 or 0-7:2"

static cpu_set_t process_cpus;
static cpu_set_t server_cpus;

static bool read_number(const char **text, unsigned long *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoul(*text, (char **)text, 10);
    return *number < CPU_SETSIZE;
}

/* Reads "3", "0-7" or, for every second one, "0-7:2". */
static bool read_range(const char **text, cpu_set_t *cpus)
{
    unsigned long first;
    unsigned long step = 1;
    if (!read_number(text, &first))
        return false;
    unsigned long last = first;
    if (**text == '-') {
        ++*text;
        if (!read_number(text, &last) || last < first)
            return false;
    }
    if (**text == ':') {
        ++*text;
        if (!read_number(text, &step) || step == 0)
            return false;
    }
    for (unsigned long cpu = first; cpu <= last; cpu += step)
        CPU_SET(cpu, cpus);
    return true;
}

static bool read_list(const char *text, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    while (*text) {
        if (!read_range(&text, cpus) || (*text && *text++ != ','))
            return false;
    }
    return true;
}

const char *pinning_check_server_cpus(void)
{
    return read_list(config.server_cpulist, &(cpu_set_t){}) ? nullptr : BAD_LIST;
}

const char *pinning_check_background_cpus(void)
{
    return read_list(config.bio_cpulist, &(cpu_set_t){}) ? nullptr : BAD_LIST;
}

/* A list from another machine, or from outside a container, may name CPUs that this process cannot use. */
static cpu_set_t usable_cpus(const char *list)
{
    cpu_set_t cpus;
    if (!read_list(list, &cpus) || sched_getaffinity(0, sizeof process_cpus, &process_cpus) != 0)
        CPU_ZERO(&cpus);
    CPU_AND(&cpus, &cpus, &process_cpus);
    return cpus;
}

unsigned pinning_server_cpu_count(void)
{
    cpu_set_t cpus = usable_cpus(config.server_cpulist);
    return (unsigned)CPU_COUNT(&cpus);
}

static cpu_set_t choose_cpus(const char *setting, const char *list)
{
    cpu_set_t cpus = usable_cpus(list);
    if (list[0] && CPU_COUNT(&cpus) == 0)
        log_write(LOG_WARNING, "%s names no CPU that this process may use, so it is not applied", setting);
    return cpus;
}

void pinning_setup(void)
{
    server_cpus = choose_cpus("server-cpulist", config.server_cpulist);
    cpu_set_t background_cpus = choose_cpus("bio-cpulist", config.bio_cpulist);
    if (CPU_COUNT(&server_cpus) == 0 && CPU_COUNT(&background_cpus) == 0)
        return;

    /* Otherwise a thread that a home starts would inherit that home's one CPU. */
    pthread_attr_t attributes;
    CHECK(pthread_getattr_default_np(&attributes) == 0);
    pthread_attr_setaffinity_np(&attributes, sizeof(cpu_set_t),
                                CPU_COUNT(&background_cpus) ? &background_cpus : &process_cpus);
    CHECK(pthread_setattr_default_np(&attributes) == 0);
    pthread_attr_destroy(&attributes);
}

void pinning_place_home(unsigned index)
{
    cpu_set_t cpus = process_cpus;
    unsigned count = (unsigned)CPU_COUNT(&server_cpus);
    for (unsigned cpu = 0, place = 0; count && cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &server_cpus) && place++ == index % count) {
            CPU_ZERO(&cpus);
            CPU_SET(cpu, &cpus);
        }
    }
    if (count || config.bio_cpulist[0])
        sched_setaffinity(0, sizeof cpus, &cpus);
}
