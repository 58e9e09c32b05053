// DeepStack's and CodeProject.AI's routes, which Frigate, Home Assistant and Blue Iris call.
#ifndef OFFRAMP_SERVER_COMPAT_DEEPSTACK_H
#define OFFRAMP_SERVER_COMPAT_DEEPSTACK_H

#include "server/http/exchange.h"

extern const Dialect deepstack_dialect;

#endif
