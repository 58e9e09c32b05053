// The subcommands of `offrampctl`. Each sets the session's exit status, or fails before it calls any node.
#ifndef OFFRAMP_CLIENTS_CTL_COMMANDS_H
#define OFFRAMP_CLIENTS_CTL_COMMANDS_H

#include "clients/ctl/session.h"

typedef OfframpStatus Command(Session *session);

Command run_apply, run_boost, run_budget, run_keys, run_models, run_results, run_status, run_streams;

#endif
