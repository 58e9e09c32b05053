// A label that no model can give would match nothing for ever, so it is refused wherever it is named.
#include <jansson.h>
#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/nearest.h"
#include "server/node/state.h"
#include "server/streams/streams.h"

static const char *label_matching(const Node *node, const char *label,
                                  int (*compare)(const char *, const char *)) {
    for (int slot = 0; slot < MAX_MODELS; slot++) {
        const OfframpModelInfo *info = node->models[slot] ? node->models[slot]->pipeline->info : NULL;
        for (int i = 0; info && i < info->label_count; i++)
            if (compare(info->labels[i], label) == 0)
                return info->labels[i];
    }
    return NULL;
}

static OfframpStatus refuse_label(Node *node, const char *label, Region *region) {
    ApiModels *list;
    TRY(node_list_models(node, region, &list));
    size_t most = 0;
    for (size_t i = 0; i < list->n_models; i++)
        most += list->models[i]->n_labels;
    const char **labels = REGION_NEW(region, const char *, most);
    json_auto_t *seen = json_object();
    if (!labels || !seen)
        return FAIL_NO_MEMORY();
    int count = 0;
    for (ApiModel **model = list->models; model < list->models + list->n_models; model++)
        for (char **name = (*model)->labels; name < (*model)->labels + (*model)->n_labels; name++)
            if (!json_object_get(seen, *name) && json_object_set_new(seen, *name, json_true()) == 0)
                labels[count++] = *name;
    fail_set_message("no model of this node has the label \"%.64s\"; the labels are", label);
    fail_list_names(label, labels, count);
    return OFFRAMP_IMPOSSIBLE;
}

OfframpStatus node_find_label(Node *node, const char *label, Region *region, const char **spelling) {
    pthread_mutex_lock(&node->lock);
    const char *found = label_matching(node, label, strcmp);
    found = found ? found : label_matching(node, label, strcasecmp);
    *spelling = found ? region_string(region, found) : NULL;
    pthread_mutex_unlock(&node->lock);
    if (!found)
        return refuse_label(node, label, region);
    return *spelling ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus model_check_labels(const ServedModel *model, char *const *labels, int count) {
    const OfframpModelInfo *info = model->pipeline->info;
    for (int i = 0; i < count; i++)
        TRY(check_label(info->labels, info->label_count, labels[i]));
    return OFFRAMP_OK;
}

static OfframpStatus check_stream(Node *node, const ServedModel *model, const ApiStream *stream) {
    pthread_mutex_lock(&node->lock);
    const Scope *scope = scope_find(node, stream->name);
    const int slot = scope ? scope->rules.budget.model : 0;
    pthread_mutex_unlock(&node->lock);
    if (slot != model->repertoire.slot ||
        model_check_labels(model, stream->labels, (int)stream->n_labels) == OFFRAMP_OK)
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_CONFLICT, "that would break stream %s, so change its labels first: %s", stream->name,
                offramp_error());
}

OfframpStatus model_check_streams(Node *node, const ServedModel *model) {
    Region region = {0};
    ApiStreams *list;
    OfframpStatus status = streams_list(node_streams(node), &region, &list);
    for (size_t i = 0; status == OFFRAMP_OK && i < list->n_streams; i++)
        status = check_stream(node, model, list->streams[i]);
    region_free(&region);
    return status;
}
