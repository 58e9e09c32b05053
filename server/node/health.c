// What the probes say.
#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "server/node/state.h"

// A run is stuck once it has taken this many times its plan, and the node's stall time too.
#define STUCK_PLANS 20
// Requests for readiness that are further apart than this are not a balancer's.
#define LONGEST_PROBE_GAP_MS 15000.0
// HAProxy gives a server up after three failed checks, unless told otherwise.
#define PROBES_TO_LEAVE 4
// Under the 10 s that Docker waits.
#define LONGEST_LEAVING_MS 8000.0
// Two balancers that probe in turn make gaps that are too short, so the longest is only slowly forgotten.
#define GAP_MEMORY 0.9

static bool is_stuck(const Node *node, const Worker *worker, double now) {
    const Job *job = atomic_load(&worker->job);
    if (!job && !worker->audited)
        return false;
    const double planned_ms = job ? job->ticket.planned_ms : worker->audit_ms;
    return now - worker->started_at > node->options.stall_ms + STUCK_PLANS * planned_ms;
}

OfframpStatus node_check_health(Node *node) {
    int stuck = 0;
    pthread_mutex_lock(&node->lock);
    const double now = clock_ms();
    for (int i = 0; i < node->options.threads; i++)
        stuck += is_stuck(node, &node->workers[i], now);
    pthread_mutex_unlock(&node->lock);
    if (stuck)
        return FAIL(OFFRAMP_BUSY, "%d of %d workers have stopped making progress", stuck,
                    node->options.threads);
    if (result_log_behind_ms(node->results) > node->options.stall_ms)
        return FAIL(OFFRAMP_BUSY, "answers wait for the results log, which has stopped making progress");
    return OFFRAMP_OK;
}

OfframpStatus node_check_readiness(Node *node) {
    return node_is_leaving(node) ? FAIL(OFFRAMP_BUSY, "the node is stopping") : node_check_health(node);
}

void node_note_probe(Node *node) {
    pthread_mutex_lock(&node->lock);
    const double now = clock_ms(), gap_ms = now - node->probed_at;
    node->probe_gap_ms = gap_ms > LONGEST_PROBE_GAP_MS ? 0 : MAX(gap_ms, node->probe_gap_ms * GAP_MEMORY);
    node->probed_at = now;
    pthread_mutex_unlock(&node->lock);
}

double node_leave(Node *node) {
    atomic_store(&node->is_leaving, true);
    pthread_mutex_lock(&node->lock);
    const double gap_ms = node->probe_gap_ms, quiet_ms = clock_ms() - node->probed_at;
    pthread_mutex_unlock(&node->lock);
    return quiet_ms > 2 * gap_ms ? 0 : MIN(PROBES_TO_LEAVE * gap_ms, LONGEST_LEAVING_MS);
}

bool node_is_leaving(const Node *node) {
    return atomic_load(&node->is_leaving) || node_is_draining(node);
}
