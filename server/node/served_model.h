// One of a node's models, with all that running it takes.
#ifndef OFFRAMP_SERVER_NODE_SERVED_MODEL_H
#define OFFRAMP_SERVER_NODE_SERVED_MODEL_H

#include "controller/scheduler.h"
#include "proto/api.h"
#include "server/node/costs.h"
#include "server/node/names.h"

typedef struct ServedModel {
    // These do not change once it serves.
    char name[PLAIN_NAME_BYTES + 1];
    char upload[32]; // Its file in the state folder. Empty if the node was started with it.
    double loaded_unix_ms;
    PipelineModel *pipeline;
    CostTable *costs;
    int largest_size;        // Of any path.
    PipelineWorker **places; // One for each of the node's workers, and then NULL.

    // The node's lock covers the rest.
    Repertoire repertoire;
    int holds; // By frames and chores. A model that has been replaced is freed after the last.
    int rows_left_to_time;
    int64_t answers[TRADEOFFS_MAX_ROWS];
    SLIST_ENTRY(ServedModel) retired_link;
} ServedModel;

// It takes the pipeline's model, also on failure.
OfframpStatus served_model_create(const char *name, PipelineModel *pipeline, int workers, Pace *pace,
                                  ServedModel **created);
void served_model_free(ServedModel *model);

// The reply holds nothing of the model's.
OfframpStatus served_model_describe(const ServedModel *model, Region *region, ApiModel **described);

// Replaces a text that may be NULL with a copy, so that it outlasts its model. False if there is no memory.
bool keep_text(Region *region, char **text);

#endif
