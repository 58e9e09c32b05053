// Starting and stopping.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "server/node/state.h"
#include "server/node/worker.h"

// Frames that are not done this long after a stop begins are cancelled.
#define DRAIN_MS 5000.0

// A temporary file may well be in memory.
enum { RESULTS_BYTES = 1000000000, TEMPORARY_RESULTS_BYTES = 50000000 };

static OfframpStatus start_thread(pthread_t *thread, bool *started, void *(*run)(void *), void *argument) {
    const int error = pthread_create(thread, NULL, run, argument);
    *started = error == 0;
    return error ? FAIL(OFFRAMP_SYSTEM, "cannot start a thread: %s", strerror(error)) : OFFRAMP_OK;
}

static OfframpStatus start_accounts(Node *node) {
    const NodeOptions *options = &node->options;
    TRY(meter_open(&node->meter, &options->meter, clock_ms()));
    const EnergyMark start = {clock_ms(), clock_read_ms(CLOCK_PROCESS_CPUTIME_ID), 0};
    node->energy = (Energy){{.watts_per_core = options->meter.watts_per_core}, start, start};
    node->opened = node_read_clocks(&node->energy);
    // Frames that wait get half the memory, and the rest is for decoding and for bodies on their way in.
    scheduler_init(&node->scheduler, options->threads, options->frame_bytes / 2, &node->opened);
    node->own.rules = NO_RULES;
    usage_restart(&node->own.usage, node->opened.now);
    return OFFRAMP_OK;
}

static OfframpStatus make_workers(Node *node) {
    node->workers = calloc((size_t)node->options.threads, sizeof *node->workers);
    if (!node->workers)
        return FAIL_NO_MEMORY();
    for (Worker *worker = node->workers; worker < node->workers + node->options.threads; worker++) {
        worker->node = node;
        sem_init(&worker->wake, 0, 0);
        worker->place = (int)(worker - node->workers);
    }
    return offramp_pool_create(node->options.threads, &node->pool);
}

static OfframpStatus open_results(Node *node) {
    const NodeOptions *options = &node->options;
    const int64_t usual_bytes = options->state_dir ? RESULTS_BYTES : TEMPORARY_RESULTS_BYTES;
    TRY(result_log_open(options->state_dir, options->results_bytes < 0 ? usual_bytes : options->results_bytes,
                        &node->results));
    return mqtt_publisher_start(&options->mqtt, options->name, node->results, &node->mqtt);
}

static OfframpStatus start(Node *node) {
    node->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (node->alarm < 0)
        return FAIL(OFFRAMP_SYSTEM, "cannot make a timer: %s", strerror(errno));
    TRY(start_accounts(node));
    TRY(open_results(node));
    TRY(make_workers(node));
    TRY(models_restore(node));
    TRY(budgets_restore(node));
    for (Worker *worker = node->workers; worker < node->workers + node->options.threads; worker++) {
        TRY(start_thread(&worker->thread, &worker->has_thread, worker_run, worker));
        pthread_setname_np(worker->thread, "worker");
    }
    TRY(start_thread(&node->alarm_thread, &node->has_alarm_thread, alarm_run, node));
    return start_thread(&node->keeper_thread, &node->has_keeper_thread, keeper_run, node);
}

OfframpStatus node_open(const NodeOptions *options, Node **opened) {
    Node *node = calloc(1, sizeof *node);
    if (!node)
        return FAIL_NO_MEMORY();
    node->options = *options;
    node->alarm_at = INFINITY;
    node->probed_at = -INFINITY;
    atomic_init(&node->starved_at, -INFINITY);
    pthread_mutex_init(&node->lock, NULL);
    pthread_mutex_init(&node->settings_lock, NULL);
    pthread_mutex_init(&node->swap_lock, NULL);
    pthread_cond_init(&node->drained, NULL);
    pthread_cond_init(&node->model_released, NULL);
    sem_init(&node->keeper_stop, 0, 0);
    STAILQ_INIT(&node->ended);
    const OfframpStatus status = start(node);
    if (status == OFFRAMP_OK)
        *opened = node;
    else
        node_close(node);
    return status;
}

void node_drain(Node *node) {
    const struct timespec limit = timespec_of_ms(clock_ms() + DRAIN_MS);
    pthread_mutex_lock(&node->lock);
    atomic_store(&node->is_draining, true);
    while (node_has_frames(node) &&
           pthread_cond_clockwait(&node->drained, &node->lock, CLOCK_MONOTONIC, &limit) != ETIMEDOUT)
        continue;
    atomic_store(&node->is_cancelling, true);
    alarm_set(node, clock_ms());
    while (node_has_frames(node))
        pthread_cond_wait(&node->drained, &node->lock);
    pthread_mutex_unlock(&node->lock);
    result_log_finish(node->results);
}

bool node_is_draining(const Node *node) {
    return atomic_load(&node->is_draining);
}

const NodeOptions *node_options(const Node *node) {
    return &node->options;
}

SettingsStore *node_store(const Node *node) {
    return node->options.store;
}

ResultLog *node_results(const Node *node) {
    return node->results;
}

Streams *node_streams(const Node *node) {
    return node->options.streams;
}

Peers *node_peers(const Node *node) {
    return node->options.peers;
}

const Access *node_access(const Node *node) {
    return node->options.access;
}

static void stop_threads(Node *node) {
    atomic_store(&node->is_draining, true);
    atomic_store(&node->is_closing, true);
    for (int i = 0; node->workers && i < node->options.threads; i++) {
        if (node->workers[i].has_thread) {
            sem_post(&node->workers[i].wake);
            pthread_join(node->workers[i].thread, NULL);
        }
    }
    if (node->has_keeper_thread) {
        sem_post(&node->keeper_stop);
        pthread_join(node->keeper_thread, NULL);
    }
    if (node->has_alarm_thread) {
        pthread_mutex_lock(&node->lock);
        alarm_set(node, clock_ms());
        pthread_mutex_unlock(&node->lock);
        pthread_join(node->alarm_thread, NULL);
    }
}

void node_close(Node *node) {
    if (!node)
        return;
    stop_threads(node);
    mqtt_publisher_stop(node->mqtt);
    result_log_close(node->results);
    for (int slot = 0; slot < MAX_MODELS; slot++)
        model_seat(node, slot, NULL);
    models_free_retired(node);
    free(node->workers);
    offramp_pool_free(node->pool);
    for (int i = 0; i < node->source_count; i++) {
        rules_free(&node->sources[i]->rules);
        free(node->sources[i]);
    }
    rules_free(&node->own.rules);
    meter_close(&node->meter);
    if (node->alarm >= 0)
        close(node->alarm);
    free(node);
}
