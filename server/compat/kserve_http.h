// KServe's routes under /v2.
#ifndef OFFRAMP_SERVER_COMPAT_KSERVE_HTTP_H
#define OFFRAMP_SERVER_COMPAT_KSERVE_HTTP_H

#include "server/http/exchange.h"

extern const Dialect kserve_dialect;

#endif
