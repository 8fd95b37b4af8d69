#include "perf/driver/load.h"

#include <err.h>
#include <math.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "perf/driver/replies.h"
#include "perf/driver/wire.h"

enum { INPUT_BYTES = 1 << 18, LINE_BYTES = 512, SILENCE_SECONDS = 10, EVENTS_PER_WAIT = 256 };

struct connection {
    struct wire wire;
    const struct group *group;
    struct hole_values values;
    int next_command;
    size_t replies_due;
    double due_at;  /* with a rate: when its commands should have been sent... */
    double free_at; /* ...and when the last reply to them came */
    struct reply_scanner scanner;
    char partial_line[LINE_BYTES];
    size_t partial_length;
    char *output;
    size_t output_length, output_sent;
    bool wants_to_write;
};

struct driver {
    const struct load *load;
    int poller;
    SSL_CTX *tls;
    uint64_t turns_started, turn_limit;
    size_t replies_due;
    struct load_result result;
    char input[INPUT_BYTES]; /* shared by all connections, so that it stays in the cache */
};

static double read_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static double server_cpu_seconds(const struct load *load)
{
    if (load->server_pid == 0)
        return 0;
    clockid_t clock;
    if (clock_getcpuclockid(load->server_pid, &clock) != 0)
        errx(1, "the server has exited");
    /* The clock of another process lags by up to a tick while it runs, so let the server fall asleep. */
    usleep(500);
    return read_seconds(clock);
}

static void watch(struct driver *driver, struct connection *connection, int operation)
{
    struct epoll_event event = {EPOLLIN | (connection->wants_to_write ? EPOLLOUT : 0), {.ptr = connection}};
    if (epoll_ctl(driver->poller, operation, connection->wire.fd, &event) != 0)
        err(1, "epoll_ctl");
}

static void append(struct driver *driver, struct connection *connection, const struct pattern *pattern)
{
    pattern_fill(pattern, &connection->values, connection->output + connection->output_length);
    connection->output_length += pattern->length;
    connection->replies_due++;
    driver->replies_due++;
}

static void flush(struct driver *driver, struct connection *connection)
{
    size_t unsent = connection->output_length - connection->output_sent;
    if (unsent == 0)
        return;
    const char *bytes = connection->output + connection->output_sent;
    connection->output_sent += wire_send(connection->wire, bytes, unsent);

    bool unfinished = connection->output_sent < connection->output_length;
    if (!unfinished)
        connection->output_sent = connection->output_length = 0;
    if (unfinished != connection->wants_to_write) {
        connection->wants_to_write = unfinished;
        watch(driver, connection, EPOLL_CTL_MOD);
    }
}

static void queue_batch(struct driver *driver, struct connection *connection)
{
    const struct command_list *run = &connection->group->run;
    for (int i = 0; run->count > 0 && i < connection->group->depth; i++) {
        if (connection->next_command == 0) {
            if (driver->turns_started == driver->turn_limit)
                return;
            pattern_start_turn(&connection->values, driver->turns_started++);
        }
        append(driver, connection, &run->patterns[connection->next_command]);
        if (++connection->next_command == run->count)
            connection->next_command = 0;
    }
}

static void receive(struct driver *driver, struct connection *connection)
{
    size_t length = connection->partial_length;
    memcpy(driver->input, connection->partial_line, length);
    double arrived_at = 0;
    char *to = driver->input + length;
    length += connection->due_at
                  ? wire_receive_stamped(connection->wire, to, INPUT_BYTES - length, &arrived_at)
                  : wire_receive(connection->wire, to, INPUT_BYTES - length);

    size_t count = 0;
    size_t used = replies_scan(&connection->scanner, driver->input, length, &count);
    connection->partial_length = length - used;
    if (connection->partial_length > LINE_BYTES)
        errx(1, "the server sent an overlong line");
    memcpy(connection->partial_line, driver->input + used, connection->partial_length);

    size_t answers = count < connection->replies_due ? count : connection->replies_due;
    connection->replies_due -= answers;
    driver->replies_due -= answers;
    driver->result.commands += answers;
    driver->result.messages += count - answers;
    if (arrived_at && answers > 0 && connection->replies_due == 0) {
        latencies_add(&driver->result.latencies, arrived_at - connection->due_at);
        connection->free_at = arrived_at;
    }
}

/* Returns false if none came within so many seconds. */
static bool serve_events_within(struct driver *driver, double seconds, bool keep_sending)
{
    struct epoll_event events[EVENTS_PER_WAIT];
    struct timespec timeout = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    int count = epoll_pwait2(driver->poller, events, EVENTS_PER_WAIT, &timeout, nullptr);
    for (int i = 0; i < count; i++) {
        struct connection *connection = events[i].data.ptr;
        receive(driver, connection);
        if (keep_sending && connection->replies_due == 0)
            queue_batch(driver, connection);
        flush(driver, connection);
    }
    return count != 0;
}

static void serve_events(struct driver *driver, bool keep_sending)
{
    if (!serve_events_within(driver, SILENCE_SECONDS, keep_sending))
        errx(1, "the server stopped answering");
}

static size_t total_length(const struct command_list *list)
{
    size_t length = 0;
    for (int i = 0; i < list->count; i++)
        length += list->patterns[i].length;
    return length;
}

static void open_connection(struct driver *driver, struct connection *connection)
{
    connection->wire = wire_open(driver->load->port, driver->tls);
    watch(driver, connection, EPOLL_CTL_ADD);

    const struct group *group = connection->group;
    connection->output = malloc(1 + total_length(&group->once) + group->depth * total_length(&group->run));
    if (!connection->output)
        err(1, "malloc");
    for (int i = 0; i < group->once.count; i++)
        append(driver, connection, &group->once.patterns[i]);
    flush(driver, connection);
}

static struct connection *open_connections(struct driver *driver, int *count)
{
    const struct load *load = driver->load;
    size_t total = 0;
    for (int i = 0; i < load->group_count; i++)
        total += load->groups[i].connections;
    struct connection *connections = total > 0 ? calloc(total, sizeof *connections) : nullptr;
    if (!connections)
        errx(1, "cannot make %zu connections", total);

    for (const struct group *group = load->groups; group < load->groups + load->group_count; group++) {
        for (int i = 0; i < group->connections; i++) {
            int number = (*count)++;
            struct connection *connection = &connections[number];
            connection->group = group;
            connection->values = (struct hole_values){load->sizes, .conn = number, .conn_count = total};
            /* Fixed seeds give every server the same data and the same commands. */
            connection->values.random_state = (load->seed * total + number + 1) * 0x9e3779b97f4a7c15u;
            open_connection(driver, connection);
        }
    }
    return connections;
}

static void run_flat_out(struct driver *driver, struct connection *connections, int count)
{
    const struct load *load = driver->load;
    double start = read_seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++) {
        queue_batch(driver, &connections[i]);
        flush(driver, &connections[i]);
    }
    while (driver->replies_due > 0 && (load->finish_turns || driver->result.seconds < load->seconds)) {
        serve_events(driver, true);
        driver->result.seconds = read_seconds(CLOCK_MONOTONIC) - start;
        if (driver->result.seconds >= load->seconds)
            driver->turn_limit = driver->turns_started;
    }
}

/* The connections send in turn. One that is still waiting for replies makes all that follow late, and that
 * delay counts in their latencies. The driver's own delays do not, and after a long one it does not catch up
 * in a burst. */
static void run_paced(struct driver *driver, struct connection *connections, int count)
{
    const double made_up_seconds_max = 100e-6;
    prctl(PR_SET_TIMERSLACK, 1);
    for (int i = 0; i < count; i++)
        wire_start_stamping(connections[i].wire);
    double start = read_seconds(CLOCK_REALTIME), held_up = 0, skipped = 0;
    for (int next = 0; driver->result.seconds < driver->load->seconds; next = (next + 1) % count) {
        struct connection *connection = &connections[next];
        double due_at = start + skipped + driver->result.seconds;
        for (double left = 1; left > 0;) {
            left = due_at - read_seconds(CLOCK_REALTIME);
            serve_events_within(driver, fmax(left, 0), false);
        }
        double ready_at = read_seconds(CLOCK_REALTIME);
        while (connection->replies_due > 0)
            serve_events(driver, false);
        queue_batch(driver, connection);

        double now = read_seconds(CLOCK_REALTIME);
        held_up = fmin(now - due_at, held_up + fmax(connection->free_at - ready_at, 0));
        connection->due_at = now - held_up;
        flush(driver, connection);
        skipped += fmax(connection->due_at - due_at - made_up_seconds_max, 0);
        driver->result.seconds += connection->group->depth / driver->load->rate;
    }
    while (driver->replies_due > 0)
        serve_events(driver, false);
    driver->result.seconds += skipped;
}

struct load_result load_run(const struct load *load)
{
    struct driver driver = {.load = load, .poller = epoll_create1(0), .turn_limit = load->turns};
    if (load->tls && !(driver.tls = SSL_CTX_new(TLS_client_method())))
        errx(1, "cannot set up TLS");
    int count = 0;
    struct connection *connections = open_connections(&driver, &count);
    while (driver.replies_due > 0)
        serve_events(&driver, false);

    driver.result = (struct load_result){};
    double cpu_before = server_cpu_seconds(load);
    if (load->rate)
        run_paced(&driver, connections, count);
    else
        run_flat_out(&driver, connections, count);
    driver.result.server_cpu_seconds = server_cpu_seconds(load) - cpu_before;

    for (int i = 0; i < count; i++) {
        driver.result.misses += connections[i].scanner.misses;
        wire_close(connections[i].wire);
        free(connections[i].output);
    }
    free(connections);
    SSL_CTX_free(driver.tls);
    close(driver.poller);
    return driver.result;
}
