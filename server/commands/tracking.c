/* The subcommands of CLIENT that control client-side caching. */
#include "server/args.h"
#include "server/client.h"
#include "server/tracking/broadcast.h"
#include "storage/base/alloc.h"

/* Each prefix is compared with every other, and with every changed key. */
enum { PREFIXES_MAX = 10000 };

struct tracking_request {
    struct tracker_options options;
    struct slice *prefixes;
    size_t prefix_count;
    size_t prefix_capacity;
};

static bool parse_redirect(struct call *call, struct slice text, struct tracker_options *options)
{
    if (options->redirect)
        return arg_refuse(call, "ERR A client can only redirect to a single other client");
    int64_t id;
    if (!arg_integer(call, text, &id, nullptr))
        return false;
    options->redirect = client_with_id((uint64_t)id);
    return options->redirect || arg_refuse(call, "ERR The client ID you want redirect to does not exist");
}

static bool parse_request(struct call *call, struct tracking_request *request)
{
    for (int i = 3; i < call->argc; i++) {
        struct slice option = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (slice_is(option, "redirect") && has_value) {
            if (!parse_redirect(call, call->argv[++i], &request->options))
                return false;
        } else if (slice_is(option, "prefix") && has_value) {
            ARRAY_RESERVE(request->prefixes, request->prefix_capacity, request->prefix_count + 1);
            request->prefixes[request->prefix_count++] = call->argv[++i];
        } else if (slice_is(option, "bcast")) {
            request->options.broadcast = true;
        } else if (slice_is(option, "optin")) {
            request->options.opt_in = true;
        } else if (slice_is(option, "optout")) {
            request->options.opt_out = true;
        } else if (slice_is(option, "noloop")) {
            request->options.no_loop = true;
        } else {
            return arg_refuse(call, ERR_SYNTAX);
        }
    }
    return true;
}

static bool check_modes(struct call *call, const struct tracking_request *request)
{
    const struct tracker_options *wanted = &request->options;
    const struct tracker_options *current = call->client->tracker ? &call->client->tracker->options : nullptr;

    if (!wanted->broadcast && request->prefix_count > 0)
        return arg_refuse(call, "ERR PREFIX option requires BCAST mode to be enabled");
    if (current && current->broadcast != wanted->broadcast) {
        return arg_refuse(call, "ERR You can't switch BCAST mode on/off before disabling tracking for this "
                                "client, and then re-enabling it with a different mode.");
    }
    if (wanted->broadcast && (wanted->opt_in || wanted->opt_out))
        return arg_refuse(call, "ERR OPTIN and OPTOUT are not compatible with BCAST");
    if (wanted->opt_in && wanted->opt_out)
        return arg_refuse(call, "ERR You can't specify both OPTIN mode and OPTOUT mode");
    if (current && ((wanted->opt_in && current->opt_out) || (wanted->opt_out && current->opt_in))) {
        return arg_refuse(call, "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this "
                                "client, and then re-enabling it with a different mode.");
    }
    return true;
}

static bool check_no_overlap(struct call *call, struct slice prefix, const struct slice *others, size_t count,
                             const char *description)
{
    for (size_t i = 0; i < count; i++) {
        if (slice_starts_with(prefix, others[i]) || slice_starts_with(others[i], prefix)) {
            reply_errorf(call->reply,
                         "ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. "
                         "Prefixes for a single client must not overlap.",
                         SLICE_ARGS(prefix), description, SLICE_ARGS(others[i]));
            return false;
        }
    }
    return true;
}

static bool check_prefixes(struct call *call, const struct tracking_request *request)
{
    const struct tracker *tracker = call->client->tracker;
    size_t existing = tracker ? tracker->prefix_count : 0;
    if (existing + request->prefix_count > PREFIXES_MAX) {
        reply_errorf(call->reply, "ERR a client can track at most %d prefixes", PREFIXES_MAX);
        return false;
    }
    for (size_t i = 0; i < request->prefix_count; i++) {
        const struct slice *prefix = &request->prefixes[i];
        if (tracker && !check_no_overlap(call, *prefix, tracker->prefixes, existing, "an existing"))
            return false;
        if (!check_no_overlap(call, *prefix, prefix + 1, request->prefix_count - i - 1, "another provided"))
            return false;
    }
    return true;
}

static bool switch_tracking(struct call *call, const struct tracking_request *request)
{
    if (slice_is(call->argv[2], "off")) {
        tracking_stop(call->client);
        return true;
    }
    if (!slice_is(call->argv[2], "on"))
        return arg_refuse(call, ERR_SYNTAX);
    if (!check_modes(call, request) || !check_prefixes(call, request))
        return false;

    tracker_start(call->client, request->options);
    if (request->options.broadcast && request->prefix_count == 0)
        broadcast_join(call->client->tracker, SLICE(""));
    for (size_t i = 0; i < request->prefix_count; i++)
        broadcast_join(call->client->tracker, request->prefixes[i]);
    return true;
}

static void cmd_client_tracking(struct call *call)
{
    /* What a transaction has changed so far goes to those who were listening then. */
    tracking_broadcast(call);

    struct tracking_request request = {};
    if (parse_request(call, &request) && switch_tracking(call, &request))
        reply_ok(call->reply);
    mem_free(request.prefixes);
}

static const char *caching_error(const struct tracker *tracker, struct slice choice)
{
    if (!tracker) {
        return "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or "
               "OPTOUT mode enabled";
    }
    if (slice_is(choice, "yes") && !tracker->options.opt_in)
        return "ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.";
    if (slice_is(choice, "no") && !tracker->options.opt_out)
        return "ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.";
    return slice_is(choice, "yes") || slice_is(choice, "no") ? nullptr : ERR_SYNTAX;
}

static void cmd_client_caching(struct call *call)
{
    struct tracker *tracker = call->client->tracker;
    const char *error = caching_error(tracker, call->argv[2]);
    if (error) {
        reply_error(call->reply, error);
        return;
    }
    if (call->flags & CALL_IN_TRANSACTION)
        tracker->excepts_current = true;
    else
        tracker->excepts_next = true;
    reply_ok(call->reply);
}

static void cmd_client_getredir(struct call *call)
{
    reply_integer(call->reply, tracking_status(call->client).redirect);
}

static void cmd_client_trackinginfo(struct call *call)
{
    static const struct tracker no_tracker;
    const struct tracker *tracker = call->client->tracker ? call->client->tracker : &no_tracker;
    struct tracking_status status = tracking_status(call->client);
    const struct {
        const char *name;
        bool set;
    } flags[] = {
        {status.on ? "on" : "off", true},
        {"bcast", status.broadcast},
        {"optin", tracker->options.opt_in},
        {"caching-yes", tracker->options.opt_in && tracker->excepts_next},
        {"optout", tracker->options.opt_out},
        {"caching-no", tracker->options.opt_out && tracker->excepts_next},
        {"noloop", tracker->options.no_loop},
        {"broken_redirect", status.broken_redirect},
    };

    reply_map(call->reply, 3);
    reply_text(call->reply, "flags");
    struct output_mark opened = reply_open(call->reply);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].set) {
            reply_text(call->reply, flags[i].name);
            count++;
        }
    }
    reply_close_set(call->reply, opened, count);

    reply_text(call->reply, "redirect");
    reply_integer(call->reply, status.redirect);

    reply_text(call->reply, "prefixes");
    reply_array(call->reply, tracker->prefix_count);
    for (size_t i = 0; i < tracker->prefix_count; i++)
        reply_bulk(call->reply, tracker->prefixes[i]);
}

enum { FLAGS = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE };

static const struct command tracking_commands[] = {
    {"client|tracking", cmd_client_tracking, .arity = -3, .flags = FLAGS | CMD_FREEZE, .acl = ACL_CONNECTION,
     .since = "6.0.0",
     .syntax = "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] "
               "[OPTOUT] [NOLOOP]",
     .summary = "Turns invalidation messages for client-side caching on or off.",
     .differs = "BCAST groups keys per command and shard, not per turn of the event loop. A client's own "
                "flush is announced after its reply. A client has at most 10,000 prefixes."},
    {"client|caching", cmd_client_caching, .arity = 3, .flags = FLAGS, .acl = ACL_CONNECTION,
     .since = "6.0.0", .syntax = "<YES | NO>",
     .summary = "Says whether the keys that the next command reads are tracked."},
    {"client|getredir", cmd_client_getredir, .arity = 2, .flags = FLAGS, .acl = ACL_CONNECTION,
     .since = "6.0.0", .summary = "Gives the id of the client that receives this one's invalidations."},
    {"client|trackinginfo", cmd_client_trackinginfo, .arity = 2, .flags = FLAGS, .acl = ACL_CONNECTION,
     .since = "6.2.0", .summary = "Describes the connection's tracking mode, redirection and prefixes."},
};
COMMAND_FAMILY("connection", tracking_commands)
