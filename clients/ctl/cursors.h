// The file that says how far each node's results have been printed: a JSON object of cursors by name.
#ifndef OFFRAMP_CLIENTS_CTL_CURSORS_H
#define OFFRAMP_CLIENTS_CTL_CURSORS_H

#include "proto/json.h"

// A new reference. A file that is absent or empty has no cursors.
OfframpStatus cursors_load(const char *path, json_t **cursors);

// After a crash the file is whole, as it was before or after.
OfframpStatus cursors_save(const char *path, const json_t *cursors);

#endif
