// A node: models, a queue, workers and budgets. Every transport calls these functions and only translates.
//
// All but node_open and node_close may be called from any thread. Replies live in the caller's region.
#ifndef OFFRAMP_SERVER_NODE_NODE_H
#define OFFRAMP_SERVER_NODE_NODE_H

#include <stdio.h>

#include "pipeline/frame.h"
#include "pipeline/model.h"
#include "pipeline/reuse.h"
#include "proto/api.h"
#include "server/access/access.h"
#include "server/mqtt/publisher.h"
#include "server/node/meter.h"
#include "server/peers/peers.h"

#define DEFAULT_MODEL "default"
// In the store, the default must have an entry of this kind, as must any other model to start with.
#define MODEL_KIND "model"

typedef struct Node Node;
typedef struct Streams Streams;

typedef struct {
    const char *name;
    int threads;
    size_t frame_bytes;    // For request bodies and decoding together.
    const char *state_dir; // NULL to keep nothing across a restart.
    SettingsStore *store;
    // Opens one of the models to start with. It may be called again, on any thread.
    OfframpStatus (*open_model)(void *context, const char *name, PipelineModel **model);
    void *model_context;
    const Access *access;
    Streams *streams;
    Peers *peers;
    MeterOptions meter;
    double stall_ms;       // Work that makes no progress for this long fails the probes.
    int64_t results_bytes; // Negative for the default.
    MqttOptions mqtt;
} NodeOptions;

// Returns once the path that most frames get has run. What the options point at must outlast it.
OfframpStatus node_open(const NodeOptions *options, Node **opened);

// The first step of stopping: it fails readiness and serves on. Returns how long a balancer needs to notice,
// going by node_note_probe, which is 0 if nothing probes.
double node_leave(Node *node);
bool node_is_leaving(const Node *node);
void node_note_probe(Node *node);

// Each fails with the cause.
OfframpStatus node_check_health(Node *node);
OfframpStatus node_check_readiness(Node *node);

// Refuses new frames, and returns when those that it had are done. Any that need too long are cancelled.
void node_drain(Node *node);
bool node_is_draining(const Node *node);

const NodeOptions *node_options(const Node *node);
SettingsStore *node_store(const Node *node);
ResultLog *node_results(const Node *node);
Streams *node_streams(const Node *node);
Peers *node_peers(const Node *node);
const Access *node_access(const Node *node);

// No transport may be using it.
void node_close(Node *node);

// ---- Frames

// A transport reserves a body's bytes as they come, and releases them when it frees the body.
OfframpStatus node_reserve_bytes(Node *node, size_t bytes);
void node_release_bytes(Node *node, size_t bytes);

// Fails for a body that is still coming long after it began, while other frames are refused for lack of
// memory.
OfframpStatus node_check_slow_body(const Node *node, double began_at);

// One frame. Until `done` is called, it and all that it points at belong to the node.
typedef struct DetectCall {
    const ApiDetectRequest *request;
    const Frame *decoded; // A stream's, in place of the request's image. It takes a model of any task.
    double period_ms;     // How often that stream has a frame.
    Reuse *reuse;         // What its earlier frames showed, or NULL.
    OfframpTask task;
    double arrived_at; // On clock_ms, when the request began.
    double aim_ms;     // If set, the time to aim for, with a client that takes a refusal for an empty scene.
    Region *region;
    // Called once, on any thread, and perhaps before node_detect has returned. A result is in the log by
    // then.
    void (*done)(struct DetectCall *call);
    // Whether the client has gone. A worker asks before the frame is decoded, and often while it runs.
    bool (*is_abandoned)(struct DetectCall *call);

    OfframpStatus status; // OFFRAMP_BUSY if it was shed, and OFFRAMP_CANCELLED for a missed deadline.
    const char *message;
    double retry_after_ms;
    ApiResult *result;
} DetectCall;

// Returns whether the frame was queued. If it was not, the outcome is filled in and `done` is not called.
bool node_detect(Node *node, DetectCall *call);

// Charges a source for CPU time spent on its frames outside the workers. Returns how long the average
// ceilings need to make room for `coming_cpu_ms` more, which is infinite if a battery is empty.
double node_charge_source(Node *node, const char *source, double spent_cpu_ms, double coming_cpu_ms);

// ---- Budgets. A NULL source means the node.

// In the store, a budget is a Budget message under its source's name. The node's own name is empty.
#define BUDGET_KIND "budget"

OfframpStatus node_get_budget(Node *node, const char *source, Region *region, ApiBudget **budget);

// Gives the budget that now holds. On failure the old one stays.
OfframpStatus node_update_budget(Node *node, const ApiBudgetUpdate *update, Region *region,
                                 ApiBudget **budget);

// Gives the request with its default filled in.
OfframpStatus node_boost(Node *node, ApiBoostRequest *request);

// ---- Models

// A NULL name means the default.
OfframpStatus node_get_model(Node *node, const char *name, Region *region, ApiModel **reply);
OfframpStatus node_list_models(Node *node, Region *region, ApiModels **list);

// Gives a label as one of the models spells it, or fails with the labels that they have.
OfframpStatus node_find_label(Node *node, const char *label, Region *region, const char **spelling);

// Each returns once the change is stored and in force, and changes nothing on failure.
OfframpStatus node_put_model(Node *node, const ApiModelUpload *upload, Region *region, ApiModel **reply);
OfframpStatus node_delete_model(Node *node, const char *name);

// Deletes the files that a crash or a new --model has left. Call it once the store has been kept.
void node_remove_unused_uploads(Node *node);

// ---- Reports

// `name` may be NULL.
OfframpStatus node_tradeoffs(Node *node, const char *name, Region *region, ApiTradeoffs **tradeoffs);
OfframpStatus node_offers(Node *node, Region *region, ApiOffers **reply);
OfframpStatus node_status(Node *node, Region *region, ApiStatus **reply);

// In Prometheus's text format.
void node_write_metrics(Node *node, FILE *to);

#endif
