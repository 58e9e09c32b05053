// The nodes that a command is about. Each takes its own questions in order, and none waits for another.
#ifndef OFFRAMP_CLIENTS_CTL_FLEET_H
#define OFFRAMP_CLIENTS_CTL_FLEET_H

#include <sys/queue.h>

#include "clients/ctl/fleet_file.h"

typedef struct Fleet Fleet;
typedef struct Member Member;

// What its request points at must last until it is answered.
typedef struct Ask {
    ClientRequest request;
    const ProtobufCMessageDescriptor *type;        // Of the reply.
    Region *region;                                // For the reply. NULL for the fleet's.
    void (*then)(Member *member, struct Ask *ask); // It runs whatever the outcome, and may ask more.
    void *context;
    bool is_optional; // The node may refuse it, and has then not failed.

    void *reply; // NULL after a failure.
    const char *etag, *error;
    int http_status;
    STAILQ_ENTRY(Ask) link;
} Ask;

struct Member {
    Fleet *fleet;
    const Entry *entry;
    const char *name; // A discovered one's is "ENTRY/ADDRESS".
    ClientNode node;
    const char *error; // Its first failure.
    bool is_away;      // It gave no reply, so further questions fail at once and take no more time.
    bool is_unfound;   // It stands for an entry whose addresses could not be looked up.
    bool is_busy;      // It has questions open.
    STAILQ_HEAD(, Ask) asks;
    STAILQ_ENTRY(Member) link;
};

struct Fleet {
    Region region;
    Client *client;
    double timeout_ms;
    Member *members;
    int count;
    int calls;                     // In flight.
    STAILQ_HEAD(, Member) waiting; // For their turn.
};

#define FOR_EACH_MEMBER(member, fleet)                                                                       \
    for (Member * (member) = (fleet)->members; (member) < (fleet)->members + (fleet)->count; (member)++)

// The file and the client must outlive the fleet. Close it after a failure too.
OfframpStatus fleet_open(const FleetFile *file, const char *selector, Client *client, double timeout_ms,
                         Fleet *fleet);
void fleet_close(Fleet *fleet);

// Gives the fleet's copy of the question, which holds the outcome after client_finish.
Ask *member_ask(Member *member, const Ask *ask);

#endif
