#include "net/tls_context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "storage/base/check.h"
#include "storage/base/log.h"
#include "storage/base/slice.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SSL_CTX *contexts[2]; /* By role. */

const char *tls_take_error(void)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(error))
        return strerror(ERR_GET_REASON(error));
    const char *reason = ERR_reason_error_string(error);
    return reason ? reason : "unknown error";
}

static bool fail(const char *what, const char *value)
{
    log_write(LOG_WARNING, "TLS: cannot use the %s '%s': %s", what, value, tls_take_error());
    return false;
}

static bool choose_protocols(SSL_CTX *context, const char *list)
{
    static const struct {
        const char *name;
        uint64_t disabling_option;
    } protocols[] = {{"tlsv1", SSL_OP_NO_TLSv1},
                     {"tlsv1.1", SSL_OP_NO_TLSv1_1},
                     {"tlsv1.2", SSL_OP_NO_TLSv1_2},
                     {"tlsv1.3", SSL_OP_NO_TLSv1_3}};
    uint64_t disabled = SSL_OP_NO_SSL_MASK;
    for (const char *at = *list ? list : "TLSv1.2 TLSv1.3"; *at; at += strspn(at, " ")) {
        struct slice word = {at, strcspn(at, " ")};
        size_t i = 0;
        while (i < COUNT_OF(protocols) && !slice_is(word, protocols[i].name))
            i++;
        if (i == COUNT_OF(protocols)) {
            log_write(LOG_WARNING, "TLS: tls-protocols takes only TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3");
            return false;
        }
        disabled &= ~protocols[i].disabling_option;
        at += word.len;
    }
    SSL_CTX_set_options(context, disabled);
    return true;
}

static bool load_identity(SSL_CTX *context, const struct tls_identity *identity)
{
    /* Even an empty password is passed, or OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, identity->key_password);
    if (SSL_CTX_use_certificate_chain_file(context, identity->cert_file) != 1)
        return fail("certificate", identity->cert_file);
    if (SSL_CTX_use_PrivateKey_file(context, identity->key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail("private key", identity->key_file);
    SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
    return true;
}

static bool set_up_common(SSL_CTX *context, const struct tls_options *options,
                          const struct tls_identity *identity)
{
    /* Without renegotiation, writing never has to wait for input. */
    SSL_CTX_set_options(context, SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    if (*options->ca_cert_file && SSL_CTX_load_verify_file(context, options->ca_cert_file) != 1)
        return fail("CA certificates", options->ca_cert_file);
    if (*options->ca_cert_dir && SSL_CTX_load_verify_dir(context, options->ca_cert_dir) != 1)
        return fail("CA folder", options->ca_cert_dir);
    if (*options->ciphers && SSL_CTX_set_cipher_list(context, options->ciphers) != 1)
        return fail("ciphers", options->ciphers);
    if (*options->ciphersuites && SSL_CTX_set_ciphersuites(context, options->ciphersuites) != 1)
        return fail("cipher suites", options->ciphersuites);
    return choose_protocols(context, options->protocols) && load_identity(context, identity);
}

static bool load_dh_parameters(SSL_CTX *context, const char *path)
{
    if (!*path)
        return SSL_CTX_set_dh_auto(context, 1) == 1;
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *parameters = file ? PEM_read_bio_Parameters(file, nullptr) : nullptr;
    BIO_free(file);
    if (parameters && SSL_CTX_set0_tmp_dh_pkey(context, parameters) == 1)
        return true;
    EVP_PKEY_free(parameters);
    return fail("DH parameters", path);
}

static bool set_up_accepting(SSL_CTX *context, const struct tls_options *options)
{
    static const int verify_modes[] = {
        [TLS_AUTH_NO] = SSL_VERIFY_NONE,
        [TLS_AUTH_YES] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
        [TLS_AUTH_OPTIONAL] = SSL_VERIFY_PEER,
    };
    SSL_CTX_set_verify(context, verify_modes[options->auth_clients], nullptr);
    if (options->prefer_server_ciphers)
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);

    static const unsigned char session_scope[] = "sherd";
    SSL_CTX_set_session_id_context(context, session_scope, sizeof session_scope - 1);
    SSL_CTX_sess_set_cache_size(context, options->session_cache_size);
    SSL_CTX_set_timeout(context, options->session_cache_timeout);
    if (!options->session_caching) {
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
        SSL_CTX_set_num_tickets(context, 0);
    }
    return set_up_common(context, options, &options->server) &&
           load_dh_parameters(context, options->dh_params_file);
}

/* As in Redis, the peer's certificate must come from the CA, but its name is not checked. */
static bool set_up_connecting(SSL_CTX *context, const struct tls_options *options)
{
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    return set_up_common(context, options, *options->client.cert_file ? &options->client : &options->server);
}

static const char *missing_option(const struct tls_options *options)
{
    if (!*options->server.cert_file)
        return "tls-cert-file";
    if (!*options->server.key_file)
        return "tls-key-file";
    bool verifies_peers = options->auth_clients != TLS_AUTH_NO || options->replication;
    if (verifies_peers && !*options->ca_cert_file && !*options->ca_cert_dir)
        return "tls-ca-cert-file or tls-ca-cert-dir, for tls-auth-clients or tls-replication,";
    return nullptr;
}

bool tls_context_load(const struct tls_options *options)
{
    const char *missing = missing_option(options);
    if (missing) {
        log_write(LOG_WARNING, "TLS: %s must be set", missing);
        return false;
    }
    ERR_clear_error();
    SSL_CTX *made[] = {[TLS_ACCEPTING] = SSL_CTX_new(TLS_server_method()),
                       [TLS_CONNECTING] = SSL_CTX_new(TLS_client_method())};
    CHECK(made[TLS_ACCEPTING] && made[TLS_CONNECTING]);
    bool loaded =
        set_up_accepting(made[TLS_ACCEPTING], options) && set_up_connecting(made[TLS_CONNECTING], options);

    pthread_mutex_lock(&lock);
    for (size_t role = 0; role < COUNT_OF(made); role++) {
        /* Each session holds a reference to its context. */
        SSL_CTX_free(loaded ? contexts[role] : made[role]);
        if (loaded)
            contexts[role] = made[role];
    }
    pthread_mutex_unlock(&lock);
    return loaded;
}

SSL *tls_context_session(enum tls_role role)
{
    pthread_mutex_lock(&lock);
    SSL *session = SSL_new(contexts[role]);
    pthread_mutex_unlock(&lock);
    CHECK(session);
    if (role == TLS_ACCEPTING)
        SSL_set_accept_state(session);
    else
        SSL_set_connect_state(session);
    return session;
}
