// The node's table of models. A name keeps its slot when its model is replaced.
#include <malloc.h>
#include <string.h>

#include "base/fail.h"
#include "server/node/state.h"

OfframpStatus model_find(const Node *node, const char *name, ServedModel **found) {
    for (int slot = 0; slot < MAX_MODELS; slot++) {
        *found = node->models[slot];
        if (*found && strcmp((*found)->name, name ? name : DEFAULT_MODEL) == 0)
            return OFFRAMP_OK;
    }
    *found = NULL;
    fail_set_message("there is no model \"%.64s\"; this node has", name ? name : DEFAULT_MODEL);
    for (int slot = 0; slot < MAX_MODELS; slot++)
        if (node->models[slot])
            fail_set_message("%s%s \"%s\"", offramp_error(), slot ? "," : "", node->models[slot]->name);
    return OFFRAMP_NOT_FOUND;
}

void model_release(Node *node, ServedModel *model) {
    if (--model->holds == 0 && model->repertoire.is_retired)
        pthread_cond_broadcast(&node->model_released);
}

void model_seat(Node *node, int slot, ServedModel *model) {
    ServedModel *old = node->models[slot];
    node->models[slot] = model;
    if (old) {
        old->repertoire.is_retired = true;
        SLIST_INSERT_HEAD(&node->retired, old, retired_link);
    }
}

static ServedModel *take_unused(Node *node) {
    ServedModel *model;
    pthread_mutex_lock(&node->lock);
    SLIST_FOREACH(model, &node->retired, retired_link)
    if (model->holds == 0)
        break;
    if (model)
        SLIST_REMOVE(&node->retired, model, ServedModel, retired_link);
    pthread_mutex_unlock(&node->lock);
    return model;
}

void models_free_retired(Node *node) {
    for (ServedModel *model; (model = take_unused(node));) {
        served_model_free(model);
        // Each upload has its own thread, so the heap would keep a model's worth in one arena after another.
        malloc_trim(0);
    }
}

OfframpStatus node_get_model(Node *node, const char *name, Region *region, ApiModel **reply) {
    ServedModel *model;
    pthread_mutex_lock(&node->lock);
    OfframpStatus status = model_find(node, name, &model);
    if (status == OFFRAMP_OK)
        status = served_model_describe(model, region, reply);
    pthread_mutex_unlock(&node->lock);
    return status;
}

OfframpStatus node_list_models(Node *node, Region *region, ApiModels **list) {
    ApiModels *reply = *list = API_NEW(region, models);
    if (!reply || !(reply->models = REGION_NEW(region, ApiModel *, MAX_MODELS)))
        return FAIL_NO_MEMORY();
    OfframpStatus status = OFFRAMP_OK;
    pthread_mutex_lock(&node->lock);
    for (int slot = 0; status == OFFRAMP_OK && slot < MAX_MODELS; slot++)
        if (node->models[slot])
            status = served_model_describe(node->models[slot], region, &reply->models[reply->n_models++]);
    pthread_mutex_unlock(&node->lock);
    return status;
}
