// How every call reports failure: a status, and a message kept for the calling thread.
#ifndef OFFRAMP_BASE_STATUS_H
#define OFFRAMP_BASE_STATUS_H

typedef enum {
    OFFRAMP_OK = 0,
    OFFRAMP_INVALID,     // The input is damaged or makes no sense.
    OFFRAMP_UNSUPPORTED, // The input is sound, but Offramp cannot handle it.
    OFFRAMP_TOO_LARGE,   // The input is past a stated limit.
    OFFRAMP_IMPOSSIBLE,  // The request is sound, but this model or machine cannot meet it.
    OFFRAMP_NOT_FOUND,
    OFFRAMP_BUSY,
    OFFRAMP_CANCELLED,
    OFFRAMP_NO_MEMORY,
    OFFRAMP_SYSTEM,          // A file, socket or thread failed.
    OFFRAMP_UNAUTHENTICATED, // A node wants a key that it knows.
    OFFRAMP_FORBIDDEN,
    OFFRAMP_CONFLICT, // The change is sound, but would break another setting.
    OFFRAMP_STALE,    // The setting has changed since the caller read it.
} OfframpStatus;

// The cause of this thread's latest failure. It is valid until the thread's next call into Offramp.
__attribute__((visibility("default"))) const char *offramp_error(void);

#endif
