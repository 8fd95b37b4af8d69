#include "server/config/tls.h"

#include "server/config.h"

static bool has_started;

static bool load_if_used(void)
{
    return (!config.tls_port && !config.tls.replication) || tls_context_load(&config.tls);
}

bool tls_settings_start(void)
{
    has_started = true;
    return load_if_used();
}

const char *tls_settings_apply(void)
{
    return !has_started || load_if_used() ? NULL : "Unable to update TLS configuration. Check server logs.";
}
