// The headers of a gRPC request, and the status that ends it.
#ifndef OFFRAMP_SERVER_GRPC_METADATA_H
#define OFFRAMP_SERVER_GRPC_METADATA_H

#include <nghttp2/nghttp2.h>
#include <stdbool.h>

#include "server/api/errors.h"

enum { PATH_BYTES = 128, AUTHORIZATION_BYTES = 1024, CONDITION_BYTES = 256, STATUS_MESSAGE_BYTES = 2048 };

// A zeroed one has seen no header.
typedef struct {
    char path[PATH_BYTES], authorization[AUTHORIZATION_BYTES];
    char if_match[CONDITION_BYTES], if_none_match[CONDITION_BYTES]; // Empty if they were not sent.
    bool is_post, is_grpc, has_origin, is_forwarded;
    double timeout_ms; // 0 if there is none, and negative if it cannot be read.
} Metadata;

void metadata_add(Metadata *metadata, const char *name, const char *value);

typedef struct {
    char code[4];
    char etag[32];                      // Or empty.
    char message[STATUS_MESSAGE_BYTES]; // Percent-encoded.
} CallStatus;

void call_status_set(CallStatus *status, GrpcCode code, const char *message);

// Each fills `headers` and says how many there are. A reply with no messages has both kinds in one block.
enum { MOST_HEADERS = 6 };
size_t metadata_headers(const char *http_status, nghttp2_nv *headers);
size_t metadata_trailers(const CallStatus *status, nghttp2_nv *headers);

#endif
