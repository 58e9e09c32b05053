#ifndef OFFRAMP_CLIENTS_CTL_APPLY_BUDGETS_H
#define OFFRAMP_CLIENTS_CTL_APPLY_BUDGETS_H

#include "clients/ctl/apply/round.h"

// The file's budget for a node, or else the node's own less any share of a total.
ApiBudget wanted_budget(const Site *site);

// Sets the node's budget, if it still has this ETag.
Ask budget_write(const Site *site, const ApiBudget *budget, const char *etag);

// Each of these writes only what differs. The first gives NULL if nothing does.
Change *change_node_budget(Site *site, const ApiBudget *budget);
void apply_node_budget(Site *site);
void apply_source_budget(Site *site, const char *source, const ApiBudget *budget);

#endif
