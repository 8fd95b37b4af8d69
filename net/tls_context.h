/* The certificates and options that new TLS sessions use. Any thread may call these functions. */
#pragma once

#include <stdint.h>

enum tls_client_auth { TLS_AUTH_NO, TLS_AUTH_YES, TLS_AUTH_OPTIONAL };

/* An empty text means that the option is not set. */
struct tls_identity {
    char *cert_file;
    char *key_file;
    char *key_password;
};

struct tls_options {
    struct tls_identity server;
    struct tls_identity client; /* For outgoing connections; without a certificate, `server` is used. */
    char *ca_cert_file;
    char *ca_cert_dir;
    char *dh_params_file;
    char *protocols;
    char *ciphers;
    char *ciphersuites;
    int64_t auth_clients; /* enum tls_client_auth */
    bool prefer_server_ciphers;
    bool session_caching;
    int64_t session_cache_size;
    int64_t session_cache_timeout;
    bool replication; /* Outgoing connections are made. */
};

/* Reads the files. Open sessions keep what they began with. On failure it logs why and changes nothing. */
bool tls_context_load(const struct tls_options *options);

enum tls_role { TLS_ACCEPTING, TLS_CONNECTING };

/* A new OpenSSL session. tls_context_load() must have succeeded once. */
struct ssl_st *tls_context_session(enum tls_role role);

/* Takes this thread's errors from OpenSSL, and describes the first. */
const char *tls_take_error(void);
