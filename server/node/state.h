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
#include "server/node/usage.h"

#define MODEL_NAME "default"
#define DEFAULT_SOURCE "default"

enum { MAX_SOURCES = 256, MAX_SOURCE_BUDGETS = 192 };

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
    DetectCall *call;
    Scope *scope;
    Frame frame;
    double received_unix_ms;
    float min_score;
    int max_detections;
    float gmacs[TRADEOFFS_MAX_ROWS];
    STAILQ_ENTRY(Job) ended_link;
    ResultEntry entry;
} Job;

typedef struct {
    Node *node;
    PipelineWorker *pipeline; // Only its thread uses this.
    pthread_t thread;
    bool has_thread;
    sem_t wake;
    _Atomic(Job *) job;
    Scope *audited; // Whose answer it is checking, if it is.
    double audit_ms;
    // What the scheduler wants of the run, which reads them between steps with no lock.
    atomic_bool may_pool, must_yield;
} Worker;

struct Node {
    // These do not change while it runs.
    const PipelineModel *model;
    NodeOptions options;
    int largest_size; // Of any path.
    CostTable *costs;
    OfframpPool *pool;
    Worker *workers;
    ResultLog *results;
    MqttPublisher *mqtt; // NULL with no broker.
    Meter meter; // Only the keeper reads its sensor.
    Moment opened;

    atomic_size_t frame_bytes;
    atomic_bool is_draining, is_cancelling, is_closing;

    // Taken before `lock`, and held while a setting is checked, stored and applied.
    pthread_mutex_t settings_lock;

    pthread_mutex_t lock;
    pthread_cond_t drained;
    Scheduler scheduler;
    Energy energy;
    bool sensor_is_silent;
    Scope own;
    Scope *sources[MAX_SOURCES];
    int source_count;
    STAILQ_HEAD(, Job) ended; // Their calls are told once the lock is free.
    int rows_left_to_time; // A bound on the first worker's timing of paths. Only that worker uses it.
    Metrics metrics;

    int alarm; // A timerfd, for frames that expire or that a ceiling holds back.
    double alarm_at;
    sem_t keeper_stop;
    pthread_t alarm_thread, keeper_thread;
    bool has_alarm_thread, has_keeper_thread;
};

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

// Finds or adds a scope, and counts a hold on it for the caller to take off.
OfframpStatus scope_hold(Node *node, const char *name, Scope **held);

// Counts something for a source and for the node. The node's CPU time and joules come from its clocks.
void scope_count(Node *node, Scope *scope, Tally tally);

// ---- frames.c

OfframpStatus check_model_name(const char *name);

// Each ends a job, which the scheduler must have let go of. Failing takes the thread's latest message.
void job_fail(Node *node, Job *job, OfframpStatus status, DropCause cause);
void job_answer(Node *node, Job *job, const PipelineAnswer *answer, const Work *work, ApiResult *result);

DropCause drop_cause_of(OfframpStatus status);

// ---- budgets.c

OfframpStatus budgets_restore(Node *node);

// Stores each battery of which more than this share has been spent since it was last stored.
void budgets_save_batteries(Node *node, double least_share);

// ---- keeper.c

// The thread that reads the sensor and stores what batteries have spent.
void *keeper_run(void *argument);

#endif
