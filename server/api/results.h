// Reading the results log through the API: cursors, pages and feeds.
#ifndef OFFRAMP_SERVER_API_RESULTS_H
#define OFFRAMP_SERVER_API_RESULTS_H

#include "server/api/call.h"

enum { CURSOR_BYTES = 40 };

// The matching results one by one. It reads a few ahead, and holds nothing else for a reader that is slow.
typedef struct ResultFeed ResultFeed;

// With `wake`, it follows the log and by default starts at its end. Without, it covers what the log has now.
OfframpStatus result_feed_open(Node *node, const ApiResultsRequest *request, void (*wake)(void *context),
                               void *context, ResultFeed **opened);
void result_feed_close(ResultFeed *feed);

// Gives NULL if there is nothing now. An event lasts until the next call. The first has only a cursor, or a
// gap.
OfframpStatus result_feed_next(ResultFeed *feed, ApiResultEvent **event);

// Where a feed has got to, which may be well past its last event, and where one that does not follow will
// end.
void result_feed_position(const ResultFeed *feed, char cursor[CURSOR_BYTES]);
void result_feed_end(const ResultFeed *feed, char cursor[CURSOR_BYTES]);

// For the table of methods.
OfframpStatus list_results(ApiCall *call);
OfframpStatus follow_results(ApiCall *call);
OfframpStatus follow_results_next(ApiCall *call, Region *region, ProtobufCMessage **reply);
void follow_results_end(ApiCall *call);

#endif
