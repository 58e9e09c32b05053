// Choosing a node for each camera, so that the fullest node is as empty as may be.
#ifndef OFFRAMP_CONTROLLER_PLACEMENT_H
#define OFFRAMP_CONTROLLER_PLACEMENT_H

#include <stdbool.h>

enum { NO_HOST = -1 };

typedef struct {
    double cores;      // That it may use.
    double frame_ms;   // Of CPU time, at its floor.
    double used_cores; // By its other frames. place_cameras adds those of the cameras.
    int places;        // For cameras. place_cameras takes away those that it fills.
} Host;

typedef struct {
    double fps, decode_cores;
    const bool *allowed; // By host.
    const int *holders;  // The hosts that play it now. There are two when a failed one has come back.
    int holder_count;
    int host;    // The result. NO_HOST if none that is allowed has a place.
    bool is_new; // Whether that is not one of its holders.
} Feed;

// Over 1, a host cannot answer every frame.
static inline double host_load(const Host *host) {
    return host->used_cores / host->cores;
}

// A move loses some frames, so a camera leaves its host only if that is busy and another is much less so.
// Give the dearest cameras first.
void place_cameras(Host *hosts, int host_count, Feed *cameras, int camera_count);

#endif
