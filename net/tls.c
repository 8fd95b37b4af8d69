#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "storage/base/alloc.h"

/* OpenSSL's own memory BIOs would copy every byte once more, and keep their buffers while idle. */
static BIO_METHOD *memory_method;

static int read_fed(BIO *bio, char *to, size_t capacity, size_t *len)
{
    struct slice *fed = &((struct tls *)BIO_get_data(bio))->fed;
    BIO_clear_retry_flags(bio);
    *len = fed->len < capacity ? fed->len : capacity;
    if (*len == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(to, fed->data, *len);
    *fed = (struct slice){fed->data + *len, fed->len - *len};
    return 1;
}

static int write_sealed(BIO *bio, const char *bytes, size_t len, size_t *written)
{
    buffer_append(&((struct tls *)BIO_get_data(bio))->sealed, (struct slice){bytes, len});
    *written = len;
    return 1;
}

static long control(BIO *, int request, [[maybe_unused]] long number, [[maybe_unused]] void *pointer)
{
    return request == BIO_CTRL_FLUSH;
}

static void make_memory_method(void)
{
    memory_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "sherd connection");
    CHECK(memory_method);
    BIO_meth_set_read_ex(memory_method, read_fed);
    BIO_meth_set_write_ex(memory_method, write_sealed);
    BIO_meth_set_ctrl(memory_method, control);
}

struct tls *tls_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_memory_method);

    struct tls *tls = mem_zalloc(sizeof *tls);
    tls->session = tls_context_session(TLS_ACCEPTING);
    BIO *bio = BIO_new(memory_method);
    CHECK(bio);
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->session, bio, bio);
    return tls;
}

void tls_free(struct tls *tls)
{
    SSL_free(tls->session);
    buffer_free(&tls->sealed);
    output_free(&tls->plain);
    mem_free(tls);
}

size_t tls_read(struct tls *tls, char plain[TLS_RECORD_BYTES])
{
    /* A record is always taken whole, so OpenSSL has nothing more to give until it is fed again. */
    if (tls->failure || (tls->established && tls->fed.len == 0))
        return 0;
    size_t len = 0;
    /* Clearing costs about as much as decrypting a small record, even with nothing to clear. */
    if (unlikely(ERR_peek_error()))
        ERR_clear_error();
    if (!SSL_read_ex(tls->session, plain, TLS_RECORD_BYTES, &len)) {
        int error = SSL_get_error(tls->session, 0);
        if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_ZERO_RETURN)
            tls->failure = tls_take_error();
        tls->fed = (struct slice){};
    }
    tls->established |= !tls->failure && SSL_is_init_finished(tls->session);
    return len;
}

bool tls_peer_has_closed(const struct tls *tls)
{
    return SSL_get_shutdown(tls->session) & SSL_RECEIVED_SHUTDOWN;
}

void tls_write(struct tls *tls, struct slice plain)
{
    size_t written;
    if (!tls->failure && !SSL_write_ex(tls->session, plain.data, plain.len, &written))
        tls->failure = tls_take_error();
}

void tls_close(struct tls *tls)
{
    if (tls->established && !tls->failure)
        SSL_shutdown(tls->session);
}

bool tls_peer_name(const struct tls *tls, struct buffer *name)
{
    const X509 *certificate = SSL_get0_peer_certificate(tls->session);
    if (!certificate || SSL_get_verify_result(tls->session) != X509_V_OK)
        return false;
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0)
        return false;
    unsigned char *text;
    int len = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    if (len < 0)
        return false;
    buffer_append(name, (struct slice){(const char *)text, (size_t)len});
    OPENSSL_free(text);
    return true;
}
