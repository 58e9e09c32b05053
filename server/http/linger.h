// Closing a socket whose peer is still sending resets it, and the peer then never reads why it was refused.
#ifndef OFFRAMP_SERVER_HTTP_LINGER_H
#define OFFRAMP_SERVER_HTTP_LINGER_H

// Keeps reading, and dropping, what comes to a socket that is about to be closed, for a few seconds at most.
void linger_on(int socket);

#endif
