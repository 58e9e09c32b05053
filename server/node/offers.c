// What this node tells another that may pass it frames.
#include "base/fail.h"
#include "server/node/state.h"

// It adds nothing for a model that the node's budget allows no path.
static OfframpStatus add_offer(Node *node, ServedModel *model, Region *region, ApiOffers *list) {
    Reason reason;
    const int row = scheduler_plan(&node->scheduler, &model->repertoire, &reason);
    if (row == NO_ROW)
        return OFFRAMP_OK;
    ApiModel *described;
    TRY(served_model_describe(model, region, &described));
    ApiOffer *offer = list->offers[list->n_offers++] = API_NEW(region, offer);
    if (!offer)
        return FAIL_NO_MEMORY();
    const Tradeoffs *z = &model->pipeline->z;
    offer->model = described->name;
    offer->task = described->task;
    offer->labels = described->labels;
    offer->n_labels = described->n_labels;
    offer->size = z->rows[row].path.size;
    offer->ms = (float)timings_mean_ms(&model->repertoire.timings, row);
    if (!tradeoffs_know_accuracy(z))
        return OFFRAMP_OK;
    API_SET(offer, accuracy, (float)z->rows[row].accuracy);
    offer->metric = region_string(region, z->metric);
    offer->data = region_string(region, z->data);
    return offer->metric && offer->data ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus node_offers(Node *node, Region *region, ApiOffers **reply) {
    TRY(node_check_readiness(node));
    ApiOffers *list = *reply = API_NEW(region, offers);
    if (!list || !(list->offers = REGION_NEW(region, ApiOffer *, MAX_MODELS)))
        return FAIL_NO_MEMORY();
    OfframpStatus status = OFFRAMP_OK;
    node_lock(node);
    for (int slot = 0; status == OFFRAMP_OK && slot < MAX_MODELS; slot++)
        if (node->models[slot])
            status = add_offer(node, node->models[slot], region, list);
    node_unlock(node);
    return status;
}
