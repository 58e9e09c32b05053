// One frame on its way to a peer and back.
#ifndef OFFRAMP_SERVER_PEERS_PARCEL_H
#define OFFRAMP_SERVER_PEERS_PARCEL_H

#include <sys/queue.h>

#include "pipeline/model.h"
#include "proto/api.h"
#include "server/node/names.h"

typedef struct Parcel {
    // The node sets these. The request's accuracies are on the scale of its own model.
    ApiDetectRequest request;
    const PipelineModel *model;
    size_t expected_bytes;
    bool states_accuracy; // Somebody set one, so only a peer that measures it alike will do.
    double local_quality; // What it would get at home. NAN if it would be refused.
    double give_up_at;
    int width, height; // Of the image, which the node adds to the request once the parcel has its address.
    Region *region;
    // Called once, on the peers' thread. With no result, the frame is the node's again.
    void (*done)(struct Parcel *parcel, ApiResult *result);
    void *context;

    // Addressing sets these.
    struct Peer *peer;
    char peer_name[PLAIN_NAME_BYTES + 1];
    int size;              // The long side that the peer scales frames to.
    bool is_comparable;    // The peer's accuracies are on the same scale.
    double usual_accuracy; // On the peer's scale, or NAN.
    STAILQ_ENTRY(Parcel) link;
} Parcel;

#endif
