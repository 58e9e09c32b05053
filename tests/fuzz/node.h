// A real node for the targets that take requests. It runs no frame and changes no setting.
#ifndef OFFRAMP_TESTS_FUZZ_NODE_H
#define OFFRAMP_TESTS_FUZZ_NODE_H

#include "server/node/node.h"

// It is opened on first use, and lasts as long as the process.
Node *fuzz_node(void);

#endif
