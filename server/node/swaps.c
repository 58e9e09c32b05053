// Adding, replacing and removing models, and bringing them back at a restart.
//
// In the store, an uploaded model is {"upload": FILE}. Any other entry is one that the node was started with.
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "server/node/chores.h"
#include "server/store/folder.h"

#define UPLOAD_PREFIX "uploaded-model."
// A swap waits this long for the old model's last frames. After that, the keeper frees it.
#define PARTING_MS 2000.0

static OfframpStatus find_slot(const Node *node, const char *name, int *slot) {
    ServedModel *old;
    *slot = model_find(node, name, &old) == OFFRAMP_OK ? old->repertoire.slot : 0;
    if (old || strcmp(name, DEFAULT_MODEL) == 0)
        return OFFRAMP_OK;
    for (*slot = 1; *slot < MAX_MODELS; ++*slot)
        if (!node->models[*slot])
            return OFFRAMP_OK;
    return FAIL(OFFRAMP_IMPOSSIBLE, "the node has %d models, which is the limit; remove one first",
                MAX_MODELS);
}

// With a NULL path, it is the model that the node was started with under this name.
static OfframpStatus load(Node *node, const char *name, const char *path, ServedModel **model) {
    int slot;
    PipelineModel *pipeline;
    TRY(check_plain_name("a model", name));
    TRY(find_slot(node, name, &slot));
    TRY(path ? pipeline_model_open(path, &(OfframpModelOptions){.self_contained = true}, &pipeline)
             : node->options.open_model(node->options.model_context, name, &pipeline));
    TRY(served_model_create(name, pipeline, node->options.threads, &node->scheduler.pace, model));
    (*model)->repertoire.slot = slot;
    snprintf((*model)->upload, sizeof(*model)->upload, "%s", path ? strrchr(path, '/') + 1 : "");
    return OFFRAMP_OK;
}

static OfframpStatus store(Node *node, const char *name, const ServedModel *model) {
    char entry[64] = "{}";
    if (model && *model->upload)
        snprintf(entry, sizeof entry, "{\"upload\":\"%s\"}", model->upload);
    return settings_store_put(node_store(node), MODEL_KIND, name, model ? entry : NULL);
}

// A NULL model empties the slot. Frames that have been admitted finish on the model that they came for.
static OfframpStatus swap(Node *node, const char *name, int slot, ServedModel *model) {
    Rules rules[MAX_SOURCES + 1] = {0};
    pthread_mutex_lock(&node->settings_lock);
    node_lock(node);
    OfframpStatus status = budgets_read_for(node, slot, model, rules);
    node_unlock(node);
    if (status == OFFRAMP_OK && model)
        status = model_check_streams(node, model);
    if (status == OFFRAMP_OK)
        status = store(node, name, model);
    if (status == OFFRAMP_OK) {
        node_lock(node);
        model_seat(node, slot, model);
        budgets_move_to(node, model, rules);
        node_unlock(node);
    }
    pthread_mutex_unlock(&node->settings_lock);
    for (int i = 0; i <= MAX_SOURCES; i++)
        rules_free(&rules[i]);
    return status;
}

static bool retired_model_is_held(const Node *node) {
    const ServedModel *model;
    SLIST_FOREACH(model, &node->retired, retired_link)
    if (model->holds > 0)
        return true;
    return false;
}

// So that swaps in a row hold two models' memory at most.
static void tidy_up(Node *node) {
    const struct timespec limit = timespec_of_ms(clock_ms() + PARTING_MS);
    pthread_mutex_lock(&node->lock);
    while (retired_model_is_held(node) &&
           pthread_cond_clockwait(&node->model_released, &node->lock, CLOCK_MONOTONIC, &limit) != ETIMEDOUT)
        continue;
    pthread_mutex_unlock(&node->lock);
    models_free_retired(node);
    node_remove_unused_uploads(node);
}

static OfframpStatus bring_in(Node *node, const char *name, const char *path) {
    ServedModel *model;
    TRY(load(node, name, path, &model));
    OfframpStatus status = chore_rehearse(node, model);
    if (status == OFFRAMP_OK)
        status = swap(node, name, model->repertoire.slot, model);
    if (status != OFFRAMP_OK)
        served_model_free(model);
    return status;
}

static OfframpStatus put(Node *node, const ApiModelUpload *upload, Region *region, ApiModel **reply) {
    char path[PATH_MAX];
    TRY(check_plain_name("a model", upload->name));
    if (upload->file.len == 0)
        return FAIL(OFFRAMP_INVALID, "the upload is empty; send an ONNX file");
    TRY(folder_save_file(node->options.state_dir, UPLOAD_PREFIX, upload->file.data, upload->file.len, path));
    const OfframpStatus status = bring_in(node, upload->name, path);
    if (!node->options.state_dir)
        unlink(path);
    if (status != OFFRAMP_OK && strncmp(offramp_error(), path, strlen(path)) == 0)
        fail_set_message("the upload%s", offramp_error() + strlen(path));
    TRY(status);
    LOG_INFO("model %s has been uploaded, and serves", upload->name);
    return node_get_model(node, upload->name, region, reply);
}

OfframpStatus node_put_model(Node *node, const ApiModelUpload *upload, Region *region, ApiModel **reply) {
    pthread_mutex_lock(&node->swap_lock);
    const OfframpStatus status = put(node, upload, region, reply);
    tidy_up(node);
    pthread_mutex_unlock(&node->swap_lock);
    return status;
}

static OfframpStatus take_out(Node *node, const char *name) {
    ServedModel *model;
    TRY(check_plain_name("a model", name));
    TRY(model_find(node, name, &model));
    if (strcmp(name, DEFAULT_MODEL) != 0)
        return swap(node, name, model->repertoire.slot, NULL);
    if (!*model->upload)
        return FAIL(OFFRAMP_CONFLICT, "the default model can be replaced, but not removed");
    return bring_in(node, name, NULL);
}

OfframpStatus node_delete_model(Node *node, const char *name) {
    pthread_mutex_lock(&node->swap_lock);
    const OfframpStatus status = take_out(node, name);
    tidy_up(node);
    pthread_mutex_unlock(&node->swap_lock);
    return status;
}

void node_remove_unused_uploads(Node *node) {
    DIR *folder = node->options.state_dir ? opendir(node->options.state_dir) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        bool is_unused = strncmp(entry->d_name, UPLOAD_PREFIX, strlen(UPLOAD_PREFIX)) == 0;
        for (int slot = 0; is_unused && slot < MAX_MODELS; slot++)
            is_unused = !node->models[slot] || strcmp(node->models[slot]->upload, entry->d_name) != 0;
        if (is_unused)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

static OfframpStatus restore(void *context, const char *name, const char *text) {
    Node *node = context;
    json_auto_t *entry = json_loads(text, 0, NULL);
    const char *upload = json_string_value(json_object_get(entry, "upload"));
    char path[PATH_MAX];
    if (upload)
        snprintf(path, sizeof path, "%s/%s", node->options.state_dir, upload);
    if (upload && access(path, F_OK) != 0) {
        LOG_WARNING("the upload of model %s is forgotten, because %s is gone", name, path);
        const bool is_default = strcmp(name, DEFAULT_MODEL) == 0;
        TRY(settings_store_put(node_store(node), MODEL_KIND, name, is_default ? "{}" : NULL));
        if (!is_default)
            return OFFRAMP_OK;
        upload = NULL;
    }
    ServedModel *model;
    const OfframpStatus status = load(node, name, upload ? path : NULL, &model);
    if (status != OFFRAMP_OK)
        return upload ? FAIL(status, "%s; delete that file to start without it", offramp_error()) : status;
    model_seat(node, model->repertoire.slot, model);
    if (upload)
        LOG_INFO("model %s is the one that was uploaded", name);
    return chore_warm_up(node, model);
}

OfframpStatus models_restore(Node *node) {
    return settings_store_each(node_store(node), MODEL_KIND, restore, node);
}
