#include "server/pipeline/errand.h"

#include "server/pipeline/home.h"

struct errand {
    struct letter letter;
    errand_handler *run;
    void *context;
    sem_t *done;
};

static struct mailbox errands;
/* Set after posting, and cleared before collecting. */
static atomic_bool pending;
static pthread_mutex_t collecting = PTHREAD_MUTEX_INITIALIZER;

static void post(errand_handler *run, void *context, sem_t *done)
{
    struct errand *errand = mem_alloc(sizeof *errand);
    *errand = (struct errand){.run = run, .context = context, .done = done};
    mailbox_post(&errands, &errand->letter);
    pending = true;
    doorbell_ring(&homes.all[0]->doorbell);
}

void errand_post(errand_handler *run, void *context)
{
    post(run, context, nullptr);
}

void errand_run(errand_handler *run, void *context)
{
    sem_t done;
    sem_init(&done, 0, 0);
    post(run, context, &done);
    while (sem_wait(&done) != 0)
        continue;
    sem_destroy(&done);
}

bool errands_are_pending(void)
{
    return pending;
}

static void run_errand(struct call *call)
{
    struct errand *errand = call->subject;
    errand->run(call, errand->context);
    if (errand->done)
        sem_post(errand->done);
    mem_free(errand);
}

void errands_add(struct batch *batch)
{
    static const struct command errand_chore = {"errand", run_errand};
    if (likely(!pending))
        return;
    pthread_mutex_lock(&collecting);
    pending = false;
    for (struct letter *letter = mailbox_collect(&errands); letter; letter = letter_next(letter)) {
        batch_add_chore(batch, &errand_chore, letter, shard_set_all(shard_count))->flags |= TASK_FREEZES;
        batch->freezes = true;
        plan_keep_in_order(&batch->plan);
    }
    pthread_mutex_unlock(&collecting);
}
