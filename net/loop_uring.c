/* The io_uring backend: multishot receives into a ring of shared buffers, and one system call a turn that
 * both submits all sends and waits. It needs Linux 6.1. */
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "net/loop_backend.h"
#include "storage/base/alloc.h"

/* From Linux 6.15: without this, a thread asleep in the ring counts as waiting for a disk. */
#ifndef IORING_ENTER_NO_IOWAIT
#define IORING_ENTER_NO_IOWAIT (1U << 7)
#define IORING_FEAT_NO_IOWAIT (1U << 17)
#endif

enum {
    RING_ENTRIES = 512,
    RING_ENTRIES_MIN = 32,
    BUFFER_COUNT = 256,
    BUFFER_COUNT_MIN = 32,
    BUFFER_BYTES = 8000, /* Not a power of two, or all buffers would start in the same cache sets. */
    BUFFER_RING_BYTES = BUFFER_COUNT * sizeof(struct io_uring_buf),
    MAPPED_BYTES = BUFFER_RING_BYTES + BUFFER_COUNT * BUFFER_BYTES,
};

/* In the low bits of a request's user data, below the address of its connection or descriptor. */
enum request_kind { REQUEST_SIGNAL, REQUEST_RECEIVE, REQUEST_SEND, REQUEST_CANCEL, REQUEST_KIND_MASK = 3 };

struct uring_loop {
    struct loop loop;
    struct io_uring ring;
    struct io_uring_buf_ring *buffer_ring; /* The buffers follow it. */
    unsigned wanted_buffers;               /* One with a higher id is withheld after its next use. */
    bool is_withheld[BUFFER_COUNT];
    uint64_t receives;
    uint64_t receives_at_look; /* These two are for trim(). */
    uint64_t receives_at_trim;
    unsigned enter_flags;
    unsigned instant_sends; /* Queued sends that will complete during submission, and must not end a wait. */
};

/* The kernel reads these until the send completes. */
struct vectored_send {
    struct msghdr message;
    struct iovec vectors[];
};

static struct uring_loop *uring_of(const struct connection *connection)
{
    return (struct uring_loop *)connection->loop;
}

/* liburing's own wrappers cannot pass IORING_ENTER_NO_IOWAIT. */
static void enter(struct uring_loop *uring, unsigned wait_for, unsigned flags)
{
    struct io_uring_sq *queue = &uring->ring.sq;
    queue->sqe_head = queue->sqe_tail;
    io_uring_smp_store_release(queue->ktail, queue->sqe_tail);
    uring->instant_sends = 0;
    int result = io_uring_enter((unsigned)uring->ring.enter_ring_fd, io_uring_sq_ready(&uring->ring),
                                wait_for, flags | uring->enter_flags, nullptr);
    CHECK(result >= 0 || result == -EINTR || result == -EAGAIN || result == -EBUSY || result == -ENOMEM);
}

static void submit(struct loop *loop)
{
    struct uring_loop *uring = (struct uring_loop *)loop;
    if (io_uring_sq_ready(&uring->ring) > 0)
        enter(uring, 0, 0);
}

static struct io_uring_sqe *new_request(struct uring_loop *uring)
{
    struct io_uring_sqe *request;
    while (unlikely(!(request = io_uring_get_sqe(&uring->ring))))
        submit(&uring->loop);
    return request;
}

static void tag_request(struct io_uring_sqe *request, void *subject, enum request_kind kind)
{
    io_uring_sqe_set_data(request, (char *)subject + kind);
}

static void watch_signal(struct uring_loop *uring, int *fd)
{
    struct io_uring_sqe *request = new_request(uring);
    io_uring_prep_poll_multishot(request, *fd, POLLIN);
    tag_request(request, fd, REQUEST_SIGNAL);
}

static char *buffer_at(const struct uring_loop *uring, unsigned id)
{
    return (char *)uring->buffer_ring + BUFFER_RING_BYTES + (size_t)id * BUFFER_BYTES;
}

static void offer_buffer(struct uring_loop *uring, unsigned id)
{
    io_uring_buf_ring_add(uring->buffer_ring, buffer_at(uring, id), BUFFER_BYTES, (unsigned short)id,
                          BUFFER_COUNT - 1, 0);
    io_uring_buf_ring_advance(uring->buffer_ring, 1);
}

/* Its first and last pages are shared with its neighbours, and go back only with both. */
static void withhold_buffer(struct uring_loop *uring, unsigned id)
{
    uring->is_withheld[id] = true;
    unsigned first = id, end = id + 1;
    while (first > 0 && uring->is_withheld[first - 1])
        first--;
    while (end < BUFFER_COUNT && uring->is_withheld[end])
        end++;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *from = buffer_at(uring, first), *to = buffer_at(uring, end);
    from += -(uintptr_t)from % page_bytes;
    to -= (uintptr_t)to % page_bytes;
    if (from < to)
        madvise(from, (size_t)(to - from), MADV_DONTNEED);
}

static void limit_buffers(struct loop *loop, size_t bytes)
{
    struct uring_loop *uring = (struct uring_loop *)loop;
    size_t count = bytes / BUFFER_BYTES < BUFFER_COUNT ? bytes / BUFFER_BYTES : BUFFER_COUNT;
    count = count > BUFFER_COUNT_MIN ? count : BUFFER_COUNT_MIN;
    for (unsigned id = uring->wanted_buffers; id < count; id++) {
        if (uring->is_withheld[id])
            offer_buffer(uring, id);
        uring->is_withheld[id] = false;
    }
    uring->wanted_buffers = (unsigned)count;
}

/* Rings count against the limit on locked memory, which may be tiny. */
static int make_ring(struct io_uring *ring)
{
    int result = -ENOMEM;
    for (unsigned entries = RING_ENTRIES; result == -ENOMEM && entries >= RING_ENTRIES_MIN; entries /= 4) {
        struct io_uring_params parameters = {
            .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL |
                     IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_CQSIZE,
            .cq_entries = entries * 4,
        };
        result = io_uring_queue_init_params(entries, ring, &parameters);
    }
    return result;
}

static void close_uring(struct loop *loop)
{
    struct uring_loop *uring = (struct uring_loop *)loop;
    io_uring_queue_exit(&uring->ring);
    munmap(uring->buffer_ring, MAPPED_BYTES);
}

static bool open_uring(struct loop *loop)
{
    struct uring_loop *uring = (struct uring_loop *)loop;
    int result = make_ring(&uring->ring);
    if (result < 0) {
        errno = -result;
        return false;
    }
    uring->buffer_ring =
        mmap(nullptr, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct io_uring_buf_reg buffers = {.ring_addr = (uintptr_t)uring->buffer_ring,
                                       .ring_entries = BUFFER_COUNT};
    result =
        uring->buffer_ring == MAP_FAILED ? -ENOMEM : io_uring_register_buf_ring(&uring->ring, &buffers, 0);
    /* A seccomp profile may refuse this call alone. */
    if (result >= 0)
        result = io_uring_enter((unsigned)uring->ring.ring_fd, 0, 0, 0, nullptr);
    if (result < 0) {
        close_uring(loop);
        errno = -result;
        return false;
    }
    uring->wanted_buffers = BUFFER_COUNT;
    for (unsigned id = 0; id < BUFFER_COUNT; id++)
        offer_buffer(uring, id);

    if (io_uring_register_ring_fd(&uring->ring) == 1)
        uring->enter_flags |= IORING_ENTER_REGISTERED_RING;
    if (uring->ring.features & IORING_FEAT_NO_IOWAIT)
        uring->enter_flags |= IORING_ENTER_NO_IOWAIT;
    watch_signal(uring, &loop->wake_fd);
    watch_signal(uring, &loop->alarm_fd);
    return true;
}

static void prepare_shared_receive(struct io_uring_sqe *request, const struct connection *connection)
{
    /* On a Unix socket, a multishot receive can miss an end of input that arrives with data. */
    if (connection->is_unix)
        io_uring_prep_recv(request, connection->fd, nullptr, 0, 0);
    else
        io_uring_prep_recv_multishot(request, connection->fd, nullptr, 0, 0);
    request->flags |= IOSQE_BUFFER_SELECT;
    request->buf_group = 0;
}

static void start_receiving(struct connection *connection)
{
    struct io_uring_sqe *request = new_request(uring_of(connection));
    connection->receive_mode = connection->direct_reads ? RECEIVE_DIRECTLY : RECEIVE_SHARED;
    if (connection->receive_mode == RECEIVE_DIRECTLY)
        io_uring_prep_poll_add(request, connection->fd, POLLIN);
    else
        prepare_shared_receive(request, connection);
    tag_request(request, connection, REQUEST_RECEIVE);
    connection->receiving = true;
}

static void start_send(struct connection *connection, int flags)
{
    struct iovec vectors[SEND_VECTORS_MAX];
    size_t count = (size_t)connection_gather(connection, vectors, SEND_VECTORS_MAX);
    struct io_uring_sqe *request = new_request(uring_of(connection));
    if (likely(count == 1)) {
        size_t len = vectors[0].iov_len < INT32_MAX ? vectors[0].iov_len : INT32_MAX;
        io_uring_prep_send(request, connection->fd, vectors[0].iov_base, len, flags | MSG_NOSIGNAL);
    } else {
        struct vectored_send *send = mem_alloc(sizeof *send + count * sizeof *vectors);
        send->message = (struct msghdr){.msg_iov = send->vectors, .msg_iovlen = count};
        memcpy(send->vectors, vectors, count * sizeof *vectors);
        connection->vectored = send;
        io_uring_prep_sendmsg(request, connection->fd, &send->message, (unsigned)flags | MSG_NOSIGNAL);
    }
    tag_request(request, connection, REQUEST_SEND);
    connection->send_pending = true;
}

static void send_output(struct connection *connection)
{
    start_send(connection, MSG_DONTWAIT);
    uring_of(connection)->instant_sends++;
}

static void cancel(struct connection *connection, enum request_kind kind)
{
    struct io_uring_sqe *request = new_request(uring_of(connection));
    io_uring_prep_cancel(request, (char *)connection + kind, 0);
    tag_request(request, connection->loop, REQUEST_CANCEL);
}

/* The last of its requests to end has it released. Shutting the socket down would end them too, but then a
 * peer that is still writing would not be reset, and would hang. */
static bool forget(struct connection *connection)
{
    if (connection->receiving)
        cancel(connection, REQUEST_RECEIVE);
    if (connection->send_pending)
        cancel(connection, REQUEST_SEND);
    return !connection->receiving && !connection->send_pending;
}

static void wait_for_events(struct loop *loop, bool block)
{
    struct uring_loop *uring = (struct uring_loop *)loop;
    enter(uring, block ? uring->instant_sends + 1 : 0, IORING_ENTER_GETEVENTS);
}

/* The kernel raises a flag when it has work for this thread, so looking takes no system call. */
static bool poll_for_events(struct loop *loop)
{
    struct io_uring *ring = &((struct uring_loop *)loop)->ring;
    if (io_uring_sq_ready(ring) > 0 ||
        IO_URING_READ_ONCE(*ring->sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW))
        wait_for_events(loop, false);
    return io_uring_cq_ready(ring) > 0;
}

static void on_receive(struct uring_loop *uring, struct connection *connection, int result, unsigned flags)
{
    if (likely(flags & IORING_CQE_F_BUFFER)) {
        unsigned id = flags >> IORING_CQE_BUFFER_SHIFT;
        if (result > 0)
            loop_on_input(connection, (struct slice){buffer_at(uring, id), (size_t)result});
        if (likely(id < uring->wanted_buffers))
            offer_buffer(uring, id);
        else
            withhold_buffer(uring, id);
    }
    if (likely(flags & IORING_CQE_F_MORE)) {
        if (unlikely(connection->direct_reads) && connection->receive_mode == RECEIVE_SHARED) {
            cancel(connection, REQUEST_RECEIVE);
            connection->receive_mode = RECEIVE_CANCELLED;
        }
        return;
    }
    if (connection->receive_mode == RECEIVE_DIRECTLY && result > 0 && !connection->closing) {
        ssize_t len = loop_read_directly(connection);
        result = len < 0 ? -errno : (int)len;
    }
    connection->receiving = false;
    if (connection->closing)
        loop_queue_output(connection);
    else if (result > 0 || result == -ENOBUFS || result == -EINTR || result == -EAGAIN ||
             result == -ECANCELED)
        start_receiving(connection);
    else
        loop_on_end(connection, result < 0);
}

static void on_send(struct connection *connection, int result)
{
    connection->send_pending = false;
    mem_free(connection->vectored);
    connection->vectored = nullptr;
    if (likely(result > 0))
        loop_on_sent(connection, (size_t)result);
    else if (result != -EAGAIN && result != -EINTR)
        loop_on_end(connection, true);

    if (unlikely(connection->closing))
        loop_queue_output(connection);
    else if (connection_unsent(connection) > 0 && !connection->broken)
        start_send(connection, 0);
}

static unsigned dispatch(struct loop *loop)
{
    struct uring_loop *uring = (struct uring_loop *)loop;
    unsigned inputs = 0;
    unsigned seen = 0;
    unsigned head;
    struct io_uring_cqe *completion;
    io_uring_for_each_cqe(&uring->ring, head, completion)
    {
        enum request_kind kind = completion->user_data & REQUEST_KIND_MASK;
        void *subject = (char *)io_uring_cqe_get_data(completion) - kind;
        seen++;
        if (kind == REQUEST_RECEIVE) {
            on_receive(uring, subject, completion->res, completion->flags);
            inputs++;
        } else if (kind == REQUEST_SEND) {
            on_send(subject, completion->res);
        } else if (kind == REQUEST_SIGNAL) {
            loop_on_signal(loop, *(int *)subject);
            if (!(completion->flags & IORING_CQE_F_MORE))
                watch_signal(uring, subject);
        }
    }
    io_uring_cq_advance(&uring->ring, seen);
    uring->receives += inputs;
    return inputs;
}

/* The kernel fills buffers only while this thread is in io_uring_enter(), so with no completion waiting, none
 * holds data. */
static void trim(struct loop *loop)
{
    const unsigned few_receives = BUFFER_COUNT / 4;
    struct uring_loop *uring = (struct uring_loop *)loop;
    bool is_quiet = uring->receives - uring->receives_at_look < few_receives;
    uring->receives_at_look = uring->receives;
    if (!is_quiet || uring->receives - uring->receives_at_trim < few_receives ||
        io_uring_cq_ready(&uring->ring) > 0 ||
        IO_URING_READ_ONCE(*uring->ring.sq.kflags) & IORING_SQ_CQ_OVERFLOW)
        return;
    uring->receives_at_trim = uring->receives;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t ring_bytes = (BUFFER_RING_BYTES + page_bytes - 1) / page_bytes * page_bytes;
    madvise((char *)uring->buffer_ring + ring_bytes, MAPPED_BYTES - ring_bytes, MADV_DONTNEED);
}

const struct loop_operations uring_operations = {
    .size = sizeof(struct uring_loop),
    .open = open_uring,
    .close = close_uring,
    .start_receiving = start_receiving,
    .send = send_output,
    .forget = forget,
    .submit = submit,
    .wait = wait_for_events,
    .poll = poll_for_events,
    .dispatch = dispatch,
    .limit_buffers = limit_buffers,
    .trim = trim,
};
