// The methods for settings that have an ETag: budgets, streams and peers.
#ifndef OFFRAMP_SERVER_API_SETTINGS_H
#define OFFRAMP_SERVER_API_SETTINGS_H

#include "server/api/call.h"

OfframpStatus get_budget(ApiCall *call);
OfframpStatus update_budget(ApiCall *call);

OfframpStatus get_stream(ApiCall *call);
OfframpStatus put_stream(ApiCall *call);
OfframpStatus delete_stream(ApiCall *call);

OfframpStatus get_peers(ApiCall *call);
OfframpStatus put_peers(ApiCall *call);

#endif
