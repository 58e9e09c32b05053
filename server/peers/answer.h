// Taking a peer's word for a frame. Its model may have more labels, in another order.
#ifndef OFFRAMP_SERVER_PEERS_ANSWER_H
#define OFFRAMP_SERVER_PEERS_ANSWER_H

#include "clients/c/client.h"
#include "server/peers/parcel.h"

// The place of a label in any case of letters, or -1. `likely` is tried first.
int label_place(const char *const *labels, int count, const char *label, int likely);

// Gives a result in the parcel's region, with only the classes of the parcel's model, under that model's ids.
OfframpStatus answer_read(const Parcel *parcel, const ClientReply *reply, ApiResult **read);

#endif
