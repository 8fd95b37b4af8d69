/* A load generator that spends so little on each command that one core of it can saturate one of sherd. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf/driver/load.h"

static const char usage[] =
    "usage: load-driver --port N [--tls] [--pid N] [--seconds N] [--turns N] [--finish-turns]\n"
    "                   [--rate N] [--seed N] [--keys N] [--items N] [--bytes N] GROUP...\n"
    "a GROUP is: --connections N [--depth N] [--once COMMAND]... [--run COMMAND]...";

static const struct option options[] = {
    {"port", required_argument, nullptr, 'p'},   {"seconds", required_argument, nullptr, 's'},
    {"turns", required_argument, nullptr, 't'},  {"keys", required_argument, nullptr, 'k'},
    {"bytes", required_argument, nullptr, 'b'},  {"connections", required_argument, nullptr, 'c'},
    {"depth", required_argument, nullptr, 'd'},  {"once", required_argument, nullptr, 'o'},
    {"run", required_argument, nullptr, 'r'},    {"items", required_argument, nullptr, 'i'},
    {"pid", required_argument, nullptr, 'P'},    {"seed", required_argument, nullptr, 'S'},
    {"rate", required_argument, nullptr, 'R'},   {"tls", no_argument, nullptr, 'T'},
    {"finish-turns", no_argument, nullptr, 'f'}, {},
};

static double parse_number(const char *text, double least, double most)
{
    char *end;
    double number = strtod(text, &end);
    if (*end || !(number >= least && number <= most))
        errx(2, "'%s' is not a number from %g to %g", text, least, most);
    return number;
}

static struct group *last_group(struct load *load)
{
    if (load->group_count == 0)
        errx(2, "%s", usage);
    return &load->groups[load->group_count - 1];
}

static void add_group(struct load *load, int connections)
{
    if (load->group_count == LOAD_MAX_GROUPS)
        errx(2, "too many groups");
    load->groups[load->group_count++] = (struct group){.connections = connections, .depth = 1};
}

static void add_command(struct command_list *list, const char *text, const struct data_sizes *sizes)
{
    if (list->count == LOAD_MAX_COMMANDS)
        errx(2, "too many commands in one group");
    pattern_compile(&list->patterns[list->count++], text, sizes);
}

static void parse_arguments(struct load *load, int argc, char **argv)
{
    for (int option; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        switch (option) {
        case 'p':
            load->port = parse_number(optarg, 1, UINT16_MAX);
            break;
        case 's':
            load->seconds = parse_number(optarg, 0.01, 3600);
            break;
        case 't':
            load->turns = parse_number(optarg, 1, UINT32_MAX);
            break;
        case 'k':
            load->sizes.keys = parse_number(optarg, 1, UINT32_MAX);
            break;
        case 'i':
            load->sizes.items = parse_number(optarg, 1, UINT32_MAX);
            break;
        case 'P':
            load->server_pid = parse_number(optarg, 1, INT32_MAX);
            break;
        case 'S':
            load->seed = parse_number(optarg, 0, UINT32_MAX);
            break;
        case 'R':
            load->rate = parse_number(optarg, 1, 1e9);
            break;
        case 'T':
            load->tls = true;
            break;
        case 'f':
            load->finish_turns = true;
            break;
        case 'b':
            load->sizes.value_bytes = parse_number(optarg, 0, 1 << 26);
            break;
        case 'c':
            add_group(load, parse_number(optarg, 1, 2000));
            break;
        case 'd':
            last_group(load)->depth = parse_number(optarg, 1, 10000);
            break;
        case 'o':
            add_command(&last_group(load)->once, optarg, &load->sizes);
            break;
        case 'r':
            add_command(&last_group(load)->run, optarg, &load->sizes);
            break;
        default:
            errx(2, "%s", usage);
        }
    }
    if (optind < argc || load->port == 0 || load->group_count == 0)
        errx(2, "%s", usage);
}

int main(int argc, char **argv)
{
    static struct load load = {
        .sizes = {.keys = 1000000, .items = 1, .value_bytes = 32}, .turns = UINT64_MAX, .seconds = 5};
    parse_arguments(&load, argc, argv);

    struct load_result result = load_run(&load);
    printf("{\"commands\": %" PRIu64 ", \"messages\": %" PRIu64 ", \"misses\": %" PRIu64 ", ",
           result.commands, result.messages, result.misses);
    const double percents[] = {50, 99, 99.9};
    for (size_t i = 0; load.rate && i < sizeof percents / sizeof *percents; i++)
        printf("\"p%g_seconds\": %.9f, ", percents[i], latencies_percentile(&result.latencies, percents[i]));
    free(result.latencies.seconds);
    printf("\"seconds\": %f, \"server_cpu_seconds\": %.9f}\n", result.seconds, result.server_cpu_seconds);
    return 0;
}
