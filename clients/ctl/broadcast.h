// Sending one request to every node, and printing the replies.
#ifndef OFFRAMP_CLIENTS_CTL_BROADCAST_H
#define OFFRAMP_CLIENTS_CTL_BROADCAST_H

#include "clients/ctl/session.h"

typedef struct {
    const char *title;
    const char
        *path;    // Into the reply, such as "usage.watts". In a list it takes a name: "usage.budgets.path".
    int decimals; // 0 to show a number as it is.
} Column;

typedef struct {
    Ask ask;
    const char *rows;      // The reply's list, if each of its items is a row.
    const Column *columns; // They end with a zeroed one. NULL for a row for each of the reply's fields.
} Broadcast;

OfframpStatus broadcast(Session *session, const Broadcast *what);

#endif
