// What things on a node may be called.
#ifndef OFFRAMP_SERVER_NODE_NAMES_H
#define OFFRAMP_SERVER_NODE_NAMES_H

#include "base/status.h"

enum { SOURCE_NAME_BYTES = 128, PLAIN_NAME_BYTES = 64 };

// Any line of text. NULL passes, since it means the node.
OfframpStatus check_source_name(const char *name);

// A name that needs no escaping in a URL. `what` is such as "a model".
OfframpStatus check_plain_name(const char *what, const char *name);

#endif
