#include "profiler/crew.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"

typedef struct {
    const CrewJob *job;
    pthread_mutex_t lock; // Guards what follows, and the calls to `finish`.
    pthread_cond_t advanced;
    int started, finished;
    OfframpStatus status;
    char *failure; // The message is the failing thread's own.
} Crew;

typedef struct {
    Crew *crew;
    int index;
    pthread_t thread;
} Hand;

static void note_status(Crew *crew, OfframpStatus status) {
    if (status != OFFRAMP_OK && crew->status == OFFRAMP_OK) {
        crew->status = status;
        crew->failure = strdup(offramp_error());
    }
    pthread_cond_broadcast(&crew->advanced);
}

static void *work(void *context) {
    const Hand *hand = context;
    Crew *crew = hand->crew;
    const CrewJob *job = crew->job;
    PipelineWorker *worker = NULL;
    OfframpStatus status = pipeline_worker_create(job->model, &worker);
    pthread_mutex_lock(&crew->lock);
    note_status(crew, status);
    while (crew->status == OFFRAMP_OK && crew->started < job->item_count) {
        const int item = crew->started++;
        pthread_mutex_unlock(&crew->lock);
        status = job->work(job->context, hand->index, item, worker);
        pthread_mutex_lock(&crew->lock);
        while (job->in_order && crew->finished < item && crew->status == OFFRAMP_OK)
            pthread_cond_wait(&crew->advanced, &crew->lock);
        if (crew->status == OFFRAMP_OK)
            note_status(crew, job->finish(job->context, hand->index, item, status));
        crew->finished++;
    }
    pthread_mutex_unlock(&crew->lock);
    pipeline_worker_free(worker);
    return NULL;
}

OfframpStatus crew_run(const CrewJob *job) {
    Hand *hands = calloc(job->hand_count, sizeof *hands);
    if (!hands)
        return FAIL_NO_MEMORY();
    Crew crew = {job, .lock = PTHREAD_MUTEX_INITIALIZER, .advanced = PTHREAD_COND_INITIALIZER};
    for (int i = 1; i < job->hand_count; i++)
        hands[i] = (Hand){&crew, .index = i};
    // If a thread cannot start, the others take its share.
    int threads = 1;
    while (threads < job->hand_count &&
           pthread_create(&hands[threads].thread, NULL, work, &hands[threads]) == 0)
        threads++;
    work(&(Hand){.crew = &crew});
    for (int i = 1; i < threads; i++)
        pthread_join(hands[i].thread, NULL);
    free(hands);
    if (crew.status != OFFRAMP_OK)
        fail_set_message("%s", crew.failure ? crew.failure : "out of memory");
    free(crew.failure);
    return crew.status;
}
