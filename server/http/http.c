#include "server/http/http.h"

#include <microhttpd.h>

#include "net/listeners.h"
#include "server/config.h"
#include "server/http/info_text.h"
#include "server/http/metrics.h"
#include "server/http/report.h"
#include "storage/base/log.h"

/* One peer cannot take all the connections and so keep the probes out. */
enum { CONNECTIONS_PER_PEER_MAX = 16, IDLE_SECONDS = 10 };

static struct listeners listeners;
static struct MHD_Daemon *daemons[LISTENERS_MAX];
static int daemon_count;

/* A page turns INFO's text into a body, and returns the status. */

static unsigned write_metrics(struct slice info, struct buffer *body)
{
    metrics_write(info, body);
    return MHD_HTTP_OK;
}

static unsigned write_liveness([[maybe_unused]] struct slice info, struct buffer *body)
{
    buffer_append(body, SLICE("live\n"));
    return MHD_HTTP_OK;
}

/* A replica that has lost its primary stays ready, or every replica would leave service with the primary. */
static unsigned write_readiness(struct slice info, struct buffer *body)
{
    bool loading = info_text_has(info, "loading", "1");
    bool syncing = info_text_has(info, "master_sync_in_progress", "1") ||
                   info_text_has(info, "master_link_down_since_seconds", "-1");
    buffer_printf(body, "%s\n", syncing ? "syncing" : loading ? "loading" : "ready");
    return loading || syncing ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static const struct page {
    const char *path;
    enum report_kind report;
    unsigned (*write)(struct slice info, struct buffer *body);
} pages[] = {
    {"/metrics", REPORT_EVERYTHING, write_metrics},
    {"/livez", REPORT_STATE, write_liveness},
    {"/readyz", REPORT_STATE, write_readiness},
};

static unsigned write_page(const char *method, const char *path, struct buffer *body)
{
    const struct page *page = pages;
    while (page < pages + COUNT_OF(pages) && strcmp(page->path, path) != 0)
        page++;
    if (page == pages + COUNT_OF(pages)) {
        buffer_append(body, SLICE("try /metrics, /livez or /readyz\n"));
        return MHD_HTTP_NOT_FOUND;
    }
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return MHD_HTTP_METHOD_NOT_ALLOWED;

    struct buffer info = {};
    unsigned status = MHD_HTTP_SERVICE_UNAVAILABLE;
    if (report_fetch(page->report, config.http_timeout_ms, &info))
        status = page->write(buffer_slice(&info), body);
    else
        buffer_append(body, SLICE("a shard did not answer in time\n"));
    buffer_free(&info);
    return status;
}

/* Answering before any body has been read also closes the connection afterwards. */
static enum MHD_Result answer(void *, struct MHD_Connection *connection, const char *path, const char *method,
                              [[maybe_unused]] const char *version, [[maybe_unused]] const char *upload,
                              [[maybe_unused]] size_t *upload_len, // NOLINT(readability-non-const-parameter)
                              void **)
{
    struct buffer body = {};
    unsigned status = write_page(method, path, &body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, body.data, MHD_RESPMEM_MUST_COPY);
    buffer_free(&body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* A thread for each connection, since a page waits for the shards. The daemon takes over the socket. */
static struct MHD_Daemon *start_daemon(int listener)
{
    return MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
                            nullptr, nullptr, answer, nullptr, MHD_OPTION_LISTEN_SOCKET, listener,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)HTTP_CONNECTIONS_MAX,
                            MHD_OPTION_PER_IP_CONNECTION_LIMIT, (unsigned)CONNECTIONS_PER_PEER_MAX,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
}

bool http_listen(void)
{
    const char *addresses = *config.http_bind ? config.http_bind : config.bind;
    return !config.http_port ||
           listeners_open_tcp(&listeners, addresses, (int)config.http_port, (int)config.tcp_backlog);
}

void http_start(void)
{
    for (int i = 0; i < listeners.count; i++) {
        daemons[daemon_count] = start_daemon(listeners.fds[i]);
        if (daemons[daemon_count])
            daemon_count++;
        else
            log_write(LOG_WARNING, "Cannot start the HTTP server");
    }
}

void http_stop(void)
{
    while (daemon_count > 0)
        MHD_stop_daemon(daemons[--daemon_count]);
}
