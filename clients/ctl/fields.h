// Reading the parts of a YAML mapping. No failure repeats a value that may be a secret.
#ifndef OFFRAMP_CLIENTS_CTL_FIELDS_H
#define OFFRAMP_CLIENTS_CTL_FIELDS_H

#include "base/options.h"
#include "proto/api.h"
#include "proto/json.h"

// Sets the options that the mapping names. A row with only a name is a part that the caller reads itself. Any
// other name is refused, unless it is a field of `rest`, which may be NULL.
OfframpStatus fields_read(json_t *mapping, const Option *options, const ProtobufCMessageDescriptor *rest);

// A secret that is given in a variable, in a file or in place.
typedef struct {
    const char *variable, *file, *text;
} Secret;

// Fills in `text`, unless the secret is not given. `name` is the setting, without _env or _file.
OfframpStatus secret_read(Secret *secret, const char *name, const char *folder, Region *region);

// Gives NULL for a part that is absent or null.
OfframpStatus budget_from_yaml(json_t *yaml, Region *region, ApiBudget **budget);

// `own` lists the mapping's other names. The URL may be given as url_env or url_file.
OfframpStatus stream_settings_from_yaml(json_t *yaml, const Option *own, const char *folder, Region *region,
                                        ApiStreamSettings **settings);

// Makes a mapping of words such as "max_watts=6", "boost={labels: [person]}" and, for null, "path=".
OfframpStatus fields_from_words(char **words, int count, json_t *mapping);

#endif
