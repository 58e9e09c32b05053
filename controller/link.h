// What a node has measured of a peer, and whether a frame should go to it.
#ifndef OFFRAMP_CONTROLLER_LINK_H
#define OFFRAMP_CONTROLLER_LINK_H

#include <stdbool.h>
#include <stddef.h>

// A zeroed Link is down.
typedef struct {
    bool is_up;
    double trip_ms, trip_bytes; // A frame's round trip, less its time at the peer, and the frames' size.
    double stay_ms;             // Its time at the peer.
    double loss;                // The share of its usual accuracy that the peer gives up under its load.
    double paused_until;
    int in_flight;
    double quiet_since; // Its last reply, or the first frame after that.
} Link;

// A small request had its reply. With no frames to say otherwise, the link drifts towards what this suggests.
void link_note_probe(Link *link, double ms);

void link_note_sent(Link *link, double now);

// One of these ends each frame that was sent.
void link_note_answer(Link *link, double now, size_t bytes, double trip_ms, double stay_ms, double loss);
void link_note_refusal(Link *link, double now); // The peer is too busy.
void link_note_silence(Link *link, double waited_ms);
void link_note_return(Link *link); // For a cause that says nothing of the peer.

// The time that the peer can be given for a frame that must be back within `patience_ms`. It is negative if
// the peer should get no frame now.
double link_allowance_ms(const Link *link, double now, size_t bytes, double patience_ms);

#endif
