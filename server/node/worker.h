// The thread of one core.
#ifndef OFFRAMP_SERVER_NODE_WORKER_H
#define OFFRAMP_SERVER_NODE_WORKER_H

// Takes a Worker, and serves the jobs that it is handed until the node closes.
void *worker_run(void *argument);

#endif
