// A stream's URL: what it may be, and what may be shown of it.
#ifndef OFFRAMP_SERVER_STREAMS_URL_H
#define OFFRAMP_SERVER_STREAMS_URL_H

#include "video/video.h"

typedef struct {
    VideoProtocol protocol;
    const char *location; // For the video library alone.
    const char *shown;    // With "***" wherever a secret may be.
} StreamUrl;

// The strings live in the region. A failure repeats nothing of the URL.
OfframpStatus url_read(const char *text, bool trusts_any_certificate, Region *region, StreamUrl *url);

#endif
