// What the node's own files share. One lock covers all of it, except where a field says otherwise.
#ifndef OFFRAMP_SERVER_NODE_STATE_H
#define OFFRAMP_SERVER_NODE_STATE_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "controller/scheduler.h"
#include "server/node/costs.h"
#include "server/node/energy.h"
#include "server/node/metrics.h"
#include "server/node/node.h"
#include "server/node/rules.h"
#include "server/node/served_model.h"
#include "server/node/usage.h"

#define DEFAULT_SOURCE "default"

enum { MAX_MODELS = 16, MAX_SOURCES = 256, MAX_SOURCE_BUDGETS = 192 };

// The node, or one source.
typedef struct {
    char name[SOURCE_NAME_BYTES + 1]; // Empty for the node.
    Source *source;                   // NULL for the node.
    Rules rules;
    Usage usage;
    double battery_saved_joules; // What the store last heard was spent.
    double audits_due;
    int holds; // While a frame or a request holds it, another source cannot take its place.
    double used_at;
    Source source_storage;
} Scope;

// A frame, from admission until its call is done. It lives in the call's region.
typedef struct Job {
    Ticket ticket; // First, so that the scheduler's tickets are jobs.
    Node *node;
    DetectCall *call;
    Scope *scope;
    ServedModel *model;
    Frame frame;
    double received_unix_ms;
    float min_score;
    int max_detections;
    int tiled_side; // A Tiling's.
    float gmacs[TRADEOFFS_MAX_ROWS];
    STAILQ_ENTRY(Job) ended_link;
    ResultEntry entry;
    bool is_away; // With a peer, and not with the scheduler.
    Parcel parcel;
} Job;

typedef struct {
    Node *node;
    int place; // Among the workers, and in each model.
    pthread_t thread;
    bool has_thread;
    sem_t wake;
    _Atomic(Job *) job;
    Scope *audited; // Whose answer it is checking, if it is.
    double audit_ms;
    double started_at; // Its latest frame.
    // What the scheduler wants of the run, which reads them between steps with no lock.
    atomic_bool may_pool, must_yield;
} Worker;

struct Node {
    // These do not change while it runs.
    NodeOptions options;
    OfframpPool *pool;
    Worker *workers;
    ResultLog *results;
    MqttPublisher *mqtt; // NULL with no broker.
    Meter meter;         // Only the keeper reads its sensor.
    Moment opened;

    atomic_size_t frame_bytes;
    _Atomic double starved_at; // When a frame last found no memory.
    atomic_bool is_leaving, is_draining, is_cancelling, is_closing;

    // Taken first of all, and held while a model is loaded and swapped.
    pthread_mutex_t swap_lock;
    // Taken before `lock`, and held while a setting is checked, stored and applied.
    pthread_mutex_t settings_lock;

    pthread_mutex_t lock;
    pthread_cond_t drained, model_released;
    // The default is the first. A change holds all three locks, so any one is enough to read the table.
    ServedModel *models[MAX_MODELS];
    SLIST_HEAD(, ServedModel) retired;
    Scheduler scheduler;
    int away_count; // Frames that peers have.
    Energy energy;
    bool sensor_is_silent;
    Scope own;
    Scope *sources[MAX_SOURCES];
    int source_count;
    STAILQ_HEAD(, Job) ended; // Their calls are told once the lock is free.
    int slot_to_time;         // How far the first worker has come in timing paths. Only that worker uses it.
    Metrics metrics;
    double probed_at, probe_gap_ms;

    int alarm; // A timerfd, for frames that expire or that a ceiling holds back.
    double alarm_at;
    sem_t keeper_stop;
    pthread_t alarm_thread, keeper_thread;
    bool has_alarm_thread, has_keeper_thread;
};

static inline bool node_has_frames(const Node *node) {
    return node->scheduler.waiting_count + node->scheduler.running_count + node->away_count > 0;
}

// ---- dispatch.c

Moment node_read_clocks(const Energy *energy);

// Locking brings the scheduler up to the moment. Unlocking acts on whatever has changed: it drops the frames
// that have expired, hands others to free workers, and tells the calls that have ended.
void node_lock(Node *node);
void node_unlock(Node *node);

// The thread that does the same when only time has changed, and how to make it look now.
void *alarm_run(void *argument);
void alarm_set(Node *node, double at);

// ---- scopes.c

// A NULL name means the node. Finding gives NULL for a source that is not known.
Scope *scope_find(Node *node, const char *name);

// The node is at 0, and the sources follow.
Scope *scope_at(Node *node, int place);

// Finds or adds a scope, and counts a hold on it for the caller to take off.
OfframpStatus scope_hold(Node *node, const char *name, Scope **held);

// Counts something for a source and for the node. The node's CPU time and joules come from its clocks.
void scope_count(Node *node, Scope *scope, Tally tally);

// ---- models.c

// A NULL name means the default.
OfframpStatus model_find(const Node *node, const char *name, ServedModel **found);
void model_release(Node *node, ServedModel *model);

// Puts a model, or NULL, in a slot, and retires the one that was there.
void model_seat(Node *node, int slot, ServedModel *model);

// Frees those that nothing holds. It takes the lock.
void models_free_retired(Node *node);

// ---- labels.c

OfframpStatus model_check_labels(const ServedModel *model, char *const *labels, int count);

// Fails with OFFRAMP_CONFLICT if a stream that would use the model asks for a label that it lacks. The
// settings lock is held.
OfframpStatus model_check_streams(Node *node, const ServedModel *model);

// ---- swaps.c

OfframpStatus models_restore(Node *node);

// ---- frames.c and answers.c

// Each ends a job, which the scheduler must have let go of. Failing takes the thread's latest message.
void job_fail(Node *node, Job *job, OfframpStatus status, DropCause cause);
void job_answer(Node *node, Job *job, const PipelineAnswer *answer, const Work *work, ApiResult *result);
void job_answer_from_peer(Node *node, Job *job, const PipelineAnswer *answer, ApiResult *result);

// Says in a result which frame it is for, and where it came in. It needs no lock.
OfframpStatus job_address_result(const Node *node, const Job *job, ApiResult *result);

DropCause drop_cause_of(OfframpStatus status);

// ---- budgets.c

OfframpStatus budgets_restore(Node *node);

// A swap's two steps, under one hold of the settings lock. The first fails with OFFRAMP_CONFLICT if a budget
// would break; a NULL model is a removal. `rules` has zeroed room for the node and then each source.
OfframpStatus budgets_read_for(Node *node, int slot, const ServedModel *model, Rules *rules);
void budgets_move_to(Node *node, const ServedModel *model, Rules *rules);

// ---- batteries.c

OfframpStatus batteries_restore(Node *node);
OfframpStatus battery_save(Node *node, const char *name, const Budget *budget, double spent);

// Stores each battery of which more than this share has been spent since it was last stored.
void batteries_save(Node *node, double least_share);

// ---- keeper.c

// The thread that reads the sensor and stores what batteries have spent.
void *keeper_run(void *argument);

#endif
