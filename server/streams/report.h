// What the API shows of a stream.
#ifndef OFFRAMP_SERVER_STREAMS_REPORT_H
#define OFFRAMP_SERVER_STREAMS_REPORT_H

#include "server/streams/stream.h"

// Both leave nothing in the region that points at the stream.
OfframpStatus report_stream(Stream *stream, Region *region, ApiStream *report);

// The last answered frame in RGB, no longer than `long_side`, and its result.
OfframpStatus report_sighting(Stream *stream, int long_side, Region *region, OfframpImage *image,
                              ApiResult **result);

// Draws the result's boxes on the image, unless it is NULL.
OfframpStatus report_jpeg(const OfframpImage *image, const ApiResult *result, Region *region,
                          ProtobufCBinaryData *jpeg);

#endif
