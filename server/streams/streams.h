// The cameras and videos that a node watches by itself. Each is a source of the same name.
//
// All but streams_create and streams_free may be called from any thread. Replies live in the caller's region.
#ifndef OFFRAMP_SERVER_STREAMS_STREAMS_H
#define OFFRAMP_SERVER_STREAMS_STREAMS_H

#include "server/node/node.h"

// In the store, a stream is a StreamSettings message under its name.
#define STREAM_KIND "stream"

OfframpStatus streams_create(Streams **created);

// Starts the streams that the node's store holds.
OfframpStatus streams_start(Streams *streams, Node *node);

// Returns when none gives the node frames any more. They stay in the store. Both accept NULL.
void streams_stop(Streams *streams);
void streams_free(Streams *streams);

// Adds or replaces a stream. One that is playing with these very settings is left alone.
OfframpStatus streams_put(Streams *streams, const ApiStreamUpdate *update, Region *region, ApiStream **reply);

// Gives its last state.
OfframpStatus streams_delete(Streams *streams, const char *name, Region *region, ApiStream **reply);

OfframpStatus streams_get(Streams *streams, const char *name, Region *region, ApiStream **reply);
OfframpStatus streams_list(Streams *streams, Region *region, ApiStreams **reply);
OfframpStatus streams_get_frame(Streams *streams, const ApiStreamFrameRequest *request, Region *region,
                                ApiStreamFrame **reply);

// In Prometheus's text format.
void streams_write_metrics(Streams *streams, FILE *to);

#endif
