#include "server/api/methods.h"

#include "base/fail.h"
#include "base/numbers.h"
#include "server/api/errors.h"
#include "server/api/results.h"
#include "server/api/settings.h"
#include "server/streams/streams.h"

static OfframpStatus detect(ApiCall *call) {
    return api_call_frame(call, call->request, OFFRAMP_DETECTOR);
}

static OfframpStatus classify(ApiCall *call) {
    return api_call_frame(call, call->request, OFFRAMP_CLASSIFIER);
}

// A frame that fails must not end its stream, so its error is a reply too.
static OfframpStatus wrap_outcome(ApiCall *call) {
    DetectCall *frame = &call->frame;
    ApiFrameReply *reply = call->reply = API_NEW(frame->region, frame_reply);
    if (!reply)
        return FAIL_NO_MEMORY();
    reply->frame_id = frame->request ? frame->request->frame_id : NULL;
    reply->result = frame->result;
    if (frame->status == OFFRAMP_OK)
        return OFFRAMP_OK;
    reply->error = API_NEW(frame->region, error);
    if (!reply->error)
        return FAIL_NO_MEMORY();
    reply->error->code = (char *)api_report_error(call->node, frame->status, frame->message)->name;
    reply->error->message = (char *)frame->message;
    if (frame->status == OFFRAMP_BUSY)
        API_SET(reply, retry_after_ms, (float)frame->retry_after_ms);
    frame->status = OFFRAMP_OK;
    return OFFRAMP_OK;
}

static OfframpStatus boost(ApiCall *call) {
    call->reply = call->request;
    return node_boost(call->node, call->request);
}

static OfframpStatus get_tradeoffs(ApiCall *call) {
    const ApiTradeoffsRequest *request = call->request;
    return node_tradeoffs(call->node, request->model, call->frame.region, (ApiTradeoffs **)&call->reply);
}

static OfframpStatus get_offers(ApiCall *call) {
    return node_offers(call->node, call->frame.region, (ApiOffers **)&call->reply);
}

static OfframpStatus get_status(ApiCall *call) {
    return node_status(call->node, call->frame.region, (ApiStatus **)&call->reply);
}

static OfframpStatus list_models(ApiCall *call) {
    return node_list_models(call->node, call->frame.region, (ApiModels **)&call->reply);
}

static OfframpStatus get_model(ApiCall *call) {
    const ApiModelRequest *request = call->request;
    return node_get_model(call->node, request->name, call->frame.region, (ApiModel **)&call->reply);
}

static OfframpStatus put_model(ApiCall *call) {
    return node_put_model(call->node, call->request, call->frame.region, (ApiModel **)&call->reply);
}

static OfframpStatus delete_model(ApiCall *call) {
    const ApiModelRequest *request = call->request;
    call->reply = API_NEW(call->frame.region, empty);
    return call->reply ? node_delete_model(call->node, request->name) : FAIL_NO_MEMORY();
}

static OfframpStatus list_keys(ApiCall *call) {
    return keys_list(node_access(call->node)->keys, call->frame.region, (ApiKeys **)&call->reply);
}

static OfframpStatus create_key(ApiCall *call) {
    return keys_create(node_access(call->node)->keys, call->request, call->frame.region,
                       (ApiKey **)&call->reply);
}

static OfframpStatus revoke_key(ApiCall *call) {
    const ApiKeyRequest *request = call->request;
    return keys_revoke(node_access(call->node)->keys, request->name, call->frame.region,
                       (ApiKey **)&call->reply);
}

static OfframpStatus list_streams(ApiCall *call) {
    return streams_list(node_streams(call->node), call->frame.region, (ApiStreams **)&call->reply);
}

static OfframpStatus get_stream_frame(ApiCall *call) {
    return streams_get_frame(node_streams(call->node), call->request, call->frame.region,
                             (ApiStreamFrame **)&call->reply);
}

#define HTTP(method, url) .verb = (method), .path = (url)
#define TAKES_IMAGE .body = "image", .most_bytes = API_FRAME_BYTES
#define CHANGES_SETTING .is_slow = true, .refuses_query = true, .has_etag = true
// A budget that was meant for a source must not land on the node, so it takes no query.
#define GET_BUDGET "GetBudget", ROLE_READ, get_budget, .refuses_query = true, .has_etag = true
#define UPDATE_BUDGET "UpdateBudget", ROLE_ADMIN, update_budget, CHANGES_SETTING

// The verbs of one path are neighbours.
static const ApiMethod methods[] = {
    {"Detect", ROLE_DETECT, detect, HTTP("POST", "/v1/detect"), TAKES_IMAGE},
    {"Classify", ROLE_DETECT, classify, HTTP("POST", "/v1/classify"), TAKES_IMAGE},
    {"DetectStream", ROLE_DETECT, detect, .finish = wrap_outcome, .is_two_way = true, TAKES_IMAGE},
    {GET_BUDGET, HTTP("GET", "/v1/budget")},
    {UPDATE_BUDGET, HTTP("PUT", "/v1/budget"), .body = "budget"},
    {UPDATE_BUDGET, HTTP("PATCH", "/v1/budget"), .body = "budget"},
    {UPDATE_BUDGET, HTTP("DELETE", "/v1/budget")},
    {GET_BUDGET, HTTP("GET", "/v1/sources/{source}/budget")},
    {UPDATE_BUDGET, HTTP("PUT", "/v1/sources/{source}/budget"), .body = "budget"},
    {UPDATE_BUDGET, HTTP("PATCH", "/v1/sources/{source}/budget"), .body = "budget"},
    {UPDATE_BUDGET, HTTP("DELETE", "/v1/sources/{source}/budget")},
    {"StartBoost", ROLE_ADMIN, boost, HTTP("POST", "/v1/boost"), .body = "*"},
    {"GetTradeoffs", ROLE_READ, get_tradeoffs, HTTP("GET", "/v1/tradeoffs")},
    {"GetStatus", ROLE_READ, get_status, HTTP("GET", "/v1/status")},
    {"ListResults", ROLE_READ, list_results, HTTP("GET", "/v1/results"), .is_slow = true},
    {"FollowResults", ROLE_READ, follow_results, .next = follow_results_next, .end = follow_results_end},
    {"ListStreams", ROLE_READ, list_streams, HTTP("GET", "/v1/streams")},
    {"GetStream", ROLE_READ, get_stream, HTTP("GET", "/v1/streams/{name}"), .has_etag = true},
    {"PutStream", ROLE_ADMIN, put_stream, HTTP("PUT", "/v1/streams/{name}"), .body = "settings",
     CHANGES_SETTING},
    {"DeleteStream", ROLE_ADMIN, delete_stream, HTTP("DELETE", "/v1/streams/{name}"), CHANGES_SETTING},
    {"GetStreamFrame", ROLE_READ, get_stream_frame, .is_slow = true},
    {"GetPeers", ROLE_READ, get_peers, HTTP("GET", "/v1/peers"), .has_etag = true},
    {"PutPeers", ROLE_ADMIN, put_peers, HTTP("PUT", "/v1/peers"), .body = "*", CHANGES_SETTING},
    {"GetOffers", ROLE_DETECT, get_offers, HTTP("GET", "/v1/offers")},
    {"ListModels", ROLE_READ, list_models, HTTP("GET", "/v1/models")},
    {"GetModel", ROLE_READ, get_model, HTTP("GET", "/v1/models/{name}")},
    {"PutModel", ROLE_ADMIN, put_model, HTTP("PUT", "/v1/models/{name}"), .body = "file",
     .most_bytes = 128 << 20, .most_spooled_bytes = (size_t)2 << 30, .is_slow = true, .refuses_query = true},
    {"DeleteModel", ROLE_ADMIN, delete_model, HTTP("DELETE", "/v1/models/{name}"), .is_slow = true,
     .refuses_query = true},
    {"ListKeys", ROLE_ADMIN, list_keys, HTTP("GET", "/v1/keys")},
    {"CreateKey", ROLE_ADMIN, create_key, HTTP("POST", "/v1/keys"), .body = "*", .is_slow = true,
     .refuses_query = true},
    {"RevokeKey", ROLE_ADMIN, revoke_key, HTTP("DELETE", "/v1/keys/{name}"), .is_slow = true,
     .refuses_query = true},
};

const ApiService offramp_service = {&offramp__v1__offramp__descriptor, methods, COUNT_OF(methods)};
