#ifndef OFFRAMP_CLIENTS_C_REPLY_H
#define OFFRAMP_CLIENTS_C_REPLY_H

#include "clients/c/client.h"

// What a whole reply's HTTP status and body say of the call.
OfframpStatus reply_outcome(const ClientReply *reply);

#endif
